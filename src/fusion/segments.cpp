#include "fusion/segments.hpp"

#include <algorithm>
#include <bitset>
#include <limits>
#include <ranges>
#include <tuple>
#include <utility>

namespace frit::fusion {
namespace {

using graph::Kind;

/// Pending nodes are numbered in the order in which they were made. A cut follows such a *time*.
using Time = std::int32_t;
constexpr Time kNever = -1;

/// It leaves room to fuse a few short steps, and spreads the cost of an evaluation.
constexpr Time kShortestSegment = 128;
/// Steps that read large joins do not fuse with each other, and only split each other's kernels.
constexpr Time kShortestWithJoins = 16;
constexpr std::int64_t kLargeJoin = std::int64_t{64} << 10;
/// A cut through more temporaries is not between steps. A backward pass has only such cuts.
constexpr std::int32_t kMostLiveTemporaries = 32;

/// A stencil has no more for one shape of view.
constexpr std::ptrdiff_t kMostFixedOffsets = 16;

std::uint64_t mixed(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 32;
}

std::uintptr_t address_of(const graph::Formula* formula) {
  return reinterpret_cast<std::uintptr_t>(formula);
}

struct View {
  /// A hash of all but the offset.
  std::uint64_t form;
  std::int64_t offset;
  Time made;
};

/// A quick test, which most loops fail: whether new views keep coming after the first few.
bool have_many_offsets(std::span<const View> views) {
  std::bitset<4096> seen;
  std::ptrdiff_t late = 0;
  for (std::size_t i = 0; i < views.size(); ++i) {
    auto bit = seen[mixed(views[i].form, to_bits(views[i].offset)) % seen.size()];
    late += !bit && i >= std::min<std::size_t>(views.size() / 4, 64) ? 1 : 0;
    bit = true;
  }
  return 2 * late > kMostFixedOffsets;
}

class Segmenter {
 public:
  Segmenter(const graph::Walk& walk, std::span<graph::Node* const> roots, Time left_pending)
      : walk_(walk), left_pending_(left_pending), facts_(static_cast<std::size_t>(walk.size())) {
    for (const graph::Node* root : roots) {
      if (!root->is_computed()) facts_[root->walk_index].is_root = true;
    }
    put_in_order();
    find_last_uses();
    weigh_cuts();
    find_moving_views();
  }

  std::vector<Segment> run() const {
    std::vector<Segment> segments;
    const Time end = static_cast<Time>(order_.size());
    const Time last = end - std::max(left_pending_, 1);
    for (Time start = 0;;) {
      const Time cut = next_cut(start, end);
      if (cut == kNever || cut >= last) {
        if (left_pending_ == 0) segments.push_back(segment(start, end - 1));
        return start == 0 ? std::vector<Segment>() : segments;
      }
      segments.push_back(segment(start, cut));
      start = cut + 1;
    }
  }

 private:
  struct Facts {
    Time made = kNever, last_use = kNever;
    bool is_root = false, is_moving = false;
    /// No cut stores it: its users keep its inputs live instead.
    bool stays_pending = false;
    /// If so, how many ops lead down to memory, and the most bytes that one of them reads there.
    std::int16_t depth = 0;
    std::int64_t source_bytes = 0;
  };

  struct Cut {
    double bytes = 0;
    std::int32_t temporaries = 0;
    /// Of the last 16 ops. It settles ties in the same way in each step.
    std::uint64_t hash = 0;
  };

  void put_in_order() {
    constexpr std::int64_t kMostSpread = 4;
    std::int64_t first = std::numeric_limits<std::int64_t>::max(), last = 0;
    for (std::int32_t place = 0; place < walk_.size(); ++place) {
      const graph::Visit& visit = walk_[place];
      decide_if_stays_pending(visit, facts_[place]);
      if (visit.kind == Kind::kBuffer) continue;
      if (visit.node->is_join() && visit.node->bytes() >= kLargeJoin)
        shortest_ = kShortestWithJoins;
      first = std::min(first, visit.node->serial);
      last = std::max(last, visit.node->serial);
    }
    // A loop's serials are close together, but for those of what was made before it.
    const std::int64_t recent = std::max(first, last - kMostSpread * walk_.size());
    const auto serial_of = [&](std::int32_t place) { return walk_[place].node->serial; };
    std::vector<std::int32_t> by_serial(static_cast<std::size_t>(last - recent + 1), -1);
    for (std::int32_t place = 0; place < walk_.size(); ++place) {
      if (walk_[place].kind == Kind::kBuffer) continue;
      const std::int64_t slot = serial_of(place) - recent;
      slot >= 0 && by_serial[slot] < 0 ? void(by_serial[slot] = place) : order_.push_back(place);
    }
    const auto others = std::ssize(order_);
    std::ranges::sort(order_, {}, serial_of);
    order_.insert(order_.end(), by_serial.begin(), std::ranges::remove(by_serial, -1).begin());
    std::ranges::inplace_merge(order_, order_.begin() + others, {}, serial_of);
    for (Time time = 0; time < std::ssize(order_); ++time) facts_[order_[time]].made = time;
  }

  /// Views and constants do, and so does a little work on a broadcast that is far larger than its
  /// operands, such as the differences of all pairs. That may not even fit in memory.
  void decide_if_stays_pending(const graph::Visit& visit, Facts& own) const {
    constexpr std::int64_t kLeastLarge = std::int64_t{16} << 20, kLeastGrowth = 8;
    constexpr std::int16_t kDeepest = 16;
    const std::int64_t bytes = visit.node->bytes();
    own.stays_pending =
        visit.kind == Kind::kView || visit.kind == Kind::kConstant || visit.kind == Kind::kIota;
    if (visit.kind == Kind::kView || (is_pointwise(visit.kind) && bytes >= kLeastLarge)) {
      for (const std::int32_t input : visit.inputs()) {
        own.depth = std::max(own.depth, static_cast<std::int16_t>(facts_[input].depth + 1));
        own.source_bytes = std::max(own.source_bytes, facts_[input].source_bytes);
      }
      own.stays_pending |= own.depth <= kDeepest && own.source_bytes < bytes / kLeastGrowth;
    }
    if (own.stays_pending) return;
    own.depth = 0;
    own.source_bytes = bytes;
  }

  void find_last_uses() {
    for (const std::int32_t place : std::views::reverse(order_)) {
      const Facts& own = facts_[place];
      const Time use = own.stays_pending ? std::max(own.last_use, own.made) : own.made;
      for (const std::int32_t input : walk_[place].inputs())
        facts_[input].last_use = std::max(facts_[input].last_use, use);
    }
  }

  void weigh_cuts() {
    cuts_.resize(order_.size());
    Cut live;
    for (const std::int32_t place : order_) {
      const graph::Node& node = *walk_[place].node;
      const Kind kind = walk_[place].kind;
      const Facts& own = facts_[place];
      // Until its time comes, a cut holds what is last used then.
      Cut& cut = cuts_[own.made];
      live.bytes -= cut.bytes;
      live.temporaries -= cut.temporaries;
      if (!own.stays_pending && own.last_use > own.made) {
        const bool is_within_call = kind == Kind::kDestination || kind == Kind::kPrimitive;
        const bool is_held = node.handles.load(std::memory_order_relaxed) > 0;
        for (Cut* each : {&live, &cuts_[own.last_use]}) {
          each->bytes += static_cast<double>(node.bytes());
          each->temporaries += is_within_call ? kMostLiveTemporaries + 1 : is_held ? 0 : 1;
        }
      }
      // A formula's distance from another is the same in each process, and so are the kernels.
      const std::uint64_t formula =
          node.formula == nullptr ? 0 : address_of(node.formula) - address_of(&graph::kCopy);
      live.hash =
          (live.hash << 4) + mixed(to_bits(kind) + (formula << 4), to_bits(node.size) << 24);
      cut = live;
    }
  }

  /// Those of a shape that has many offsets, none of which comes again in a later step.
  void find_moving_views() {
    std::vector<View> views;
    views.reserve(order_.size());
    for (const std::int32_t place : order_) {
      if (walk_[place].kind != Kind::kView) continue;
      const graph::Node& node = *walk_[place].node;
      std::uint64_t form = mixed(to_bits(node.size), to_bits(node.inputs()[0]->size));
      for (const std::int64_t stride : node.layout->strides) form = mixed(form, to_bits(stride));
      views.push_back({form, node.layout->offset, facts_[place].made});
    }
    if (!have_many_offsets(views)) return;
    std::ranges::sort(views, {},
                      [](const View& v) { return std::tuple(v.form, v.offset, v.made); });
    for (auto first = views.begin(); first != views.end();) {
      const auto last = std::ranges::find_if(
          first, views.end(), [&](const View& view) { return view.form != first->form; });
      mark_if_moving({first, last});
      first = last;
    }
  }

  /// The views have one form, and are sorted. An offset may come back in a later outer step.
  void mark_if_moving(std::span<const View> views) {
    std::vector<Time> passing;
    std::ptrdiff_t offsets = 0;
    const View* counted = nullptr;
    for (std::size_t first = 0, end = 1; first < views.size(); first = end++) {
      while (end < views.size() && views[end].offset == views[first].offset &&
             views[end].made - views[end - 1].made <= kLongestSegment)
        ++end;
      if (views[end - 1].made - views[first].made > kLongestSegment) continue;
      if (counted == nullptr || counted->offset != views[first].offset) ++offsets;
      counted = &views[first];
      for (const View& each : views.subspan(first, end - first)) passing.push_back(each.made);
    }
    if (offsets <= kMostFixedOffsets) return;
    has_moving_views_ = true;
    for (const Time made : passing) facts_[order_[made]].is_moving = true;
  }

  /// The best among these times, if any will do.
  Time best_cut(Time first, Time end) const {
    Time best = kNever;
    Cut least{.bytes = std::numeric_limits<double>::infinity()};
    for (Time time = first; time < end; ++time) {
      const Cut& cut = cuts_[time];
      if (cut.bytes > least.bytes || cut.temporaries > kMostLiveTemporaries ||
          (cut.bytes == least.bytes && cut.hash >= least.hash))
        continue;
      best = time;
      least = cut;
    }
    return best;
  }

  /// A cut between the base of a moving view and the view, for the first that needs one.
  Time cut_before_moving_view(Time start, Time end) const {
    for (Time time = start; has_moving_views_ && time < end; ++time) {
      std::int32_t base = order_[time];
      if (!facts_[base].is_moving) continue;
      while (walk_[base].kind == Kind::kView) base = walk_[base].input(0);
      if (facts_[base].made < start || facts_[base].stays_pending) continue;
      if (const Time cut = best_cut(facts_[base].made, time); cut != kNever) return cut;
    }
    return kNever;
  }

  Time next_cut(Time start, Time end) const {
    Time cut = cut_before_moving_view(start, std::min(start + kLongestSegment, end));
    for (Time first = start; cut == kNever && end - first > kLongestSegment;
         first += kLongestSegment - shortest_)
      cut = best_cut(first + shortest_, first + kLongestSegment);
    return cut;
  }

  Segment segment(Time start, Time cut) const {
    Segment result;
    for (Time time = start; time <= cut; ++time) {
      const Facts& own = facts_[order_[time]];
      graph::Node* node = walk_[order_[time]].node;
      if (own.is_moving) result.moving_views.emplace_back(node);
      // What is still held long after it was made is being collected, as in a list of states.
      const bool is_collected = left_pending_ > 0 && !own.stays_pending &&
                                node->handles.load(std::memory_order_relaxed) > 0 &&
                                static_cast<double>(node->bytes()) <= cuts_[cut].bytes;
      if (own.is_root || is_collected || (!own.stays_pending && own.last_use > cut))
        result.roots.emplace_back(node);
    }
    return result;
  }

  const graph::Walk& walk_;
  Time left_pending_, shortest_ = kShortestSegment;
  /// By place in the walk.
  std::vector<Facts> facts_;
  /// By time: the node's place, and the cut after it.
  std::vector<std::int32_t> order_;
  std::vector<Cut> cuts_;
  bool has_moving_views_ = false;
};

}  // namespace

std::vector<Segment> find_segments(const graph::Walk& walk, std::span<graph::Node* const> roots,
                                   Time left_pending) {
  return Segmenter(walk, roots, left_pending).run();
}

}  // namespace frit::fusion
