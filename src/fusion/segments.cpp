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
    gather_facts();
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
    std::int64_t serial = 0, bytes = 0;
    /// A hash of the op.
    std::uint64_t op = 0;
    /// Null unless it is a view.
    const Layout* layout = nullptr;
    /// Where its inputs lie among `edges_`.
    std::int32_t first_edge = 0, end_edge = 0;
    Time made = kNever, last_use = kNever;
    bool is_root = false, is_moving = false, is_held = false;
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

    /// Of equal bytes, a stacked state is better than its parts.
    auto cost() const { return std::tuple(bytes, temporaries, hash); }
  };

  std::span<const std::int32_t> inputs_of(const Facts& own) const {
    return {edges_.data() + own.first_edge, edges_.data() + own.end_edge};
  }

  /// The nodes of a long graph are not in cache, so this is the only pass that reads them all.
  void gather_facts() {
    constexpr std::int32_t kAhead = 8;
    edges_.reserve(2 * facts_.size());
    for (std::int32_t place = 0; place < walk_.size(); ++place) {
      const graph::Node& later = *walk_[std::min(place + kAhead, walk_.size() - 1)].node;
      __builtin_prefetch(&later);
      __builtin_prefetch(&later.handles);
      const graph::Visit& visit = walk_[place];
      const graph::Node& node = *visit.node;
      Facts& own = facts_[place];
      own.serial = node.serial;
      own.bytes = node.bytes();
      own.is_held = node.handles.load(std::memory_order_relaxed) > 0;
      own.first_edge = static_cast<std::int32_t>(edges_.size());
      for (const std::int32_t input : visit.inputs()) edges_.push_back(input);
      own.end_edge = static_cast<std::int32_t>(edges_.size());
      decide_if_stays_pending(visit, own);
      if (visit.kind == Kind::kBuffer) continue;
      // A formula's distance from another is the same in each process, and so are the kernels.
      const std::uint64_t formula =
          node.formula == nullptr ? 0 : address_of(node.formula) - address_of(&graph::kCopy);
      own.op = mixed(to_bits(visit.kind) + (formula << 4), to_bits(node.size) << 24);
      if (node.is_join() && own.bytes >= kLargeJoin) shortest_ = kShortestWithJoins;
      if (visit.kind != Kind::kView) continue;
      own.layout = node.layout.get();
      __builtin_prefetch(own.layout);
    }
  }

  void put_in_order() {
    constexpr std::int64_t kMostSpread = 4;
    std::int64_t first = std::numeric_limits<std::int64_t>::max(), last = 0;
    const auto serial_of = [&](std::int32_t place) { return facts_[place].serial; };
    for (std::int32_t place = 0; place < walk_.size(); ++place) {
      if (walk_[place].kind == Kind::kBuffer) continue;
      first = std::min(first, serial_of(place));
      last = std::max(last, serial_of(place));
    }
    // A loop's serials are close together, but for those of what was made before it.
    const std::int64_t recent = std::max(first, last - kMostSpread * walk_.size());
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
  /// operands, such as the differences of all pairs. That may not even fit in memory. So does what
  /// an evaluation has left for history to compute again, such as the float32 form of a half value.
  void decide_if_stays_pending(const graph::Visit& visit, Facts& own) const {
    const Kind kind = visit.kind;
    constexpr std::int64_t kLeastLarge = std::int64_t{16} << 20, kLeastGrowth = 8;
    constexpr std::int16_t kDeepest = 16;
    own.stays_pending = kind == Kind::kView || kind == Kind::kConstant || kind == Kind::kIota;
    const bool is_left_over = !own.is_held && visit.node->elements_computed > 0;
    if (kind == Kind::kView || (is_pointwise(kind) && (own.bytes >= kLeastLarge || is_left_over))) {
      for (const std::int32_t input : inputs_of(own)) {
        own.depth = std::max(own.depth, static_cast<std::int16_t>(facts_[input].depth + 1));
        own.source_bytes = std::max(own.source_bytes, facts_[input].source_bytes);
      }
      own.stays_pending |=
          own.depth <= kDeepest && (is_left_over || own.source_bytes < own.bytes / kLeastGrowth);
    }
    if (own.stays_pending) return;
    own.depth = 0;
    own.source_bytes = own.bytes;
  }

  void find_last_uses() {
    for (const std::int32_t place : std::views::reverse(order_)) {
      const Facts& own = facts_[place];
      const Time use = own.stays_pending ? std::max(own.last_use, own.made) : own.made;
      for (const std::int32_t input : inputs_of(own))
        facts_[input].last_use = std::max(facts_[input].last_use, use);
    }
  }

  void weigh_cuts() {
    cuts_.resize(order_.size());
    double bytes = 0;
    std::int32_t temporaries = 0;
    std::uint64_t hash = 0;
    for (const std::int32_t place : order_) {
      const Kind kind = walk_[place].kind;
      const Facts& own = facts_[place];
      // Until its time comes, a cut holds what is last used then.
      Cut& cut = cuts_[own.made];
      bytes -= cut.bytes;
      temporaries -= cut.temporaries;
      if (!own.stays_pending && own.last_use > own.made) {
        const bool is_within_call = kind == Kind::kDestination || kind == Kind::kPrimitive;
        const std::int32_t weight = is_within_call ? kMostLiveTemporaries + 1 : own.is_held ? 0 : 1;
        bytes += static_cast<double>(own.bytes);
        temporaries += weight;
        cuts_[own.last_use].bytes += static_cast<double>(own.bytes);
        cuts_[own.last_use].temporaries += weight;
      }
      hash = (hash << 4) + own.op;
      cut = {bytes, temporaries, hash};
    }
  }

  /// Those of a shape that has many offsets, none of which comes again in a later step.
  void find_moving_views() {
    std::vector<View> views;
    views.reserve(order_.size());
    for (const std::int32_t place : order_) {
      const Facts& own = facts_[place];
      if (own.layout == nullptr) continue;
      const Layout& layout = *own.layout;
      std::uint64_t form = mixed(own.op, to_bits(facts_[inputs_of(own)[0]].bytes));
      for (const std::int64_t stride : layout.strides) form = mixed(form, to_bits(stride));
      views.push_back({form, layout.offset, own.made});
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
          cut.cost() >= least.cost())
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
      const bool is_collected = left_pending_ > 0 && !own.stays_pending && own.is_held &&
                                static_cast<double>(own.bytes) <= cuts_[cut].bytes;
      if (own.is_root || is_collected || (!own.stays_pending && own.last_use > cut))
        result.roots.emplace_back(node);
    }
    return result;
  }

  const graph::Walk& walk_;
  Time left_pending_, shortest_ = kShortestSegment;
  /// By place in the walk.
  std::vector<Facts> facts_;
  std::vector<std::int32_t> edges_;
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
