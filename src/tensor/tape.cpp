#include "tensor/tape.hpp"

#include <algorithm>
#include <iterator>
#include <limits>
#include <thread>

#include "base/error.hpp"
#include "runtime/fork.hpp"
#include "tensor/internals.hpp"

namespace frit::tensor {
namespace {

/// A forward pass is superseded after this many later ones even if no parameter has changed, as
/// when gradients are accumulated, or a loop calls `track` at each step.
constexpr int kMostLaterPasses = 4;
/// How many of a parameter's old values that were differentiated may have history at once.
constexpr std::size_t kMostFormerValues = 4;
constexpr std::uint64_t kNever = std::numeric_limits<std::uint64_t>::max();

/// A forward pass, with the backward passes that one thread has made through it.
struct Generation {
  /// Empty once that thread has ended; any other thread may then adopt the generation.
  std::thread::id thread;
  /// A serial taken at its first backward pass. Its nodes refer to it by this number.
  std::uint64_t began = 0;
  std::uint64_t first_node = kNever;
  /// The keys of its leaves, sorted.
  std::vector<std::uint64_t> keys{};
  int later_passes = 0;

  /// Whether any of these is a later value of one of its own leaves.
  bool is_outdated_by(const std::vector<const AutogradNode*>& leaves) const {
    return std::ranges::any_of(leaves, [&](const AutogradNode* leaf) {
      return leaf->serial > began && std::ranges::binary_search(keys, leaf->identity->key);
    });
  }
};

struct Tape {
  runtime::Mutex mutex;
  /// The end of the list, in which each node comes after its inputs.
  AutogradNode* latest = nullptr;
  std::vector<Generation> generations;
  /// The earliest leaf that has been released since the last sweep.
  std::uint64_t first_expired = kNever;
};

Tape& tape() {
  static auto* const instance = new Tape();  // Tensors may outlive any destructor.
  return *instance;
}

void hand_over_when_thread_ends() {
  struct Leaving {
    ~Leaving() {
      const auto lock = lock_tape();
      for (Generation& each : tape().generations) {
        if (each.thread == std::this_thread::get_id()) each.thread = {};
      }
    }
  };
  thread_local const Leaving leaving;
}

void unlink(AutogradNode& node) {
  TapeEntry& entry = node.on_tape;
  if (!std::exchange(entry.is_listed, false)) return;
  if (entry.earlier != nullptr) entry.earlier->on_tape.later = entry.later;
  (entry.later != nullptr ? entry.later->on_tape.earlier : tape().latest) = entry.earlier;
}

AutogradNode* tracked(const Saved& input) {
  AutogradNode* node = input.history();
  return node != nullptr && (node->levels & kTrackLevel) != 0 ? node : nullptr;
}

bool comes_from_released(const AutogradNode& node) {
  return std::ranges::any_of(node.inputs, [](const Saved& input) {
    return tracked(input) != nullptr && input.history()->on_tape.is_released;
  });
}

/// A transform's backward pass runs no `survey`, so the leaves that it reads are marked here.
void note_differentiated(const AutogradNode& node) {
  for (const Saved& input : node.inputs) {
    AutogradNode* source = tracked(input);
    if (source != nullptr && source->identity) source->on_tape.visit = node.serial;
  }
}

/// Keeps released nodes' payloads until the lock is dropped: freeing them may run users' code.
class Sweep {
 public:
  /// From serial `first` on, releases the nodes of those generations and all computed from them.
  void run(std::uint64_t first, const std::vector<std::uint64_t>& generations) {
    AutogradNode* start = nullptr;
    for (AutogradNode* each = tape().latest; each != nullptr && each->serial >= first;
         each = each->on_tape.earlier)
      start = each;
    while (start != nullptr) {
      AutogradNode& node = *std::exchange(start, start->on_tape.later);
      if (node.on_tape.pins > 0 || node.has_pullback()) continue;
      if (std::ranges::count(generations, node.on_tape.generation) == 0 &&
          !comes_from_released(node))
        continue;
      payloads_.emplace_back();
      node.take_payload(payloads_.back());
      node.on_tape.is_released = true;
      unlink(node);
    }
  }

  /// Frees the payloads. A loss that is kept but still pending is evaluated, to free its inputs.
  void finish() {
    std::vector<Ref<graph::Node>> losses;
    for (const AutogradNode::Payload& each : payloads_) {
      graph::Node& node = each.result->node();
      if (node.size == 1 && !node.is_computed() && node.tracer == 0) losses.emplace_back(&node);
    }
    payloads_.clear();
    std::erase_if(losses, [](const Ref<graph::Node>& node) { return node->handles == 0; });
    if (!losses.empty()) evaluate_to_free_memory(losses);
  }

 private:
  std::vector<AutogradNode::Payload> payloads_;
};

/// What a backward pass will visit.
struct Survey {
  std::vector<const AutogradNode*> leaves;
  /// The latest node that reads a leaf.
  std::uint64_t latest_use = 0;
  /// The earliest generation that has visited a parameter's value which has since been replaced.
  std::uint64_t outdated = kNever;
};

[[noreturn]] void refuse_earlier_step() {
  fail<ValueError>(
      "backward: the loss comes from a tensor of an earlier step or forward pass, whose history is "
      "no longer kept. Compute that tensor again. If no gradient is to flow back through it, as "
      "for a hidden state that is carried from step to step, apply stop_gradient to it.");
}

Survey survey(AutogradNode& loss, Pins& pins) {
  Survey found;
  const std::uint64_t visit = next_serial();
  const auto reach = [&](AutogradNode& node) {
    if (std::exchange(node.on_tape.visit, visit) != visit) pins.add(node);
  };
  reach(loss);
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows on the way.
  for (std::size_t next = 0; next < pins.nodes().size(); ++next) {
    const AutogradNode& node = *pins.nodes()[next];
    if (node.on_tape.is_released) refuse_earlier_step();
    if (node.identity) found.leaves.push_back(&node);
    for (const Saved& input : node.inputs) {
      AutogradNode* source = tracked(input);
      if (source == nullptr) continue;
      reach(*source);
      if (source->identity) found.latest_use = std::max(found.latest_use, node.serial);
      if (source->on_tape.is_replaced && node.on_tape.generation != 0)
        found.outdated = std::min(found.outdated, node.on_tape.generation);
    }
  }
  // Such a pass would apply the gradient at old weights once more, and keep every step alive.
  if (found.latest_use > found.outdated) refuse_earlier_step();
  std::ranges::sort(found.leaves, {}, &AutogradNode::serial);
  return found;
}

/// Removes and returns this thread's generations that the pass supersedes.
std::vector<Generation> take_superseded(const Survey& pass) {
  std::vector<Generation>& all = tape().generations;
  std::vector<Generation> taken;
  taken.reserve(all.size());
  for (auto each = all.begin(); each != all.end();) {
    if (each->thread == std::thread::id()) each->thread = std::this_thread::get_id();
    if (each->thread == std::this_thread::get_id() && each->began < pass.latest_use &&
        (each->is_outdated_by(pass.leaves) || ++each->later_passes == kMostLaterPasses)) {
      taken.push_back(std::move(*each));
      each = all.erase(each);
    } else {
      ++each;
    }
  }
  return taken;
}

/// A forward pass that predates this thread's latest generation joins it. Any other starts one.
Generation& generation_for(std::uint64_t latest_use) {
  std::vector<Generation>& all = tape().generations;
  const auto own =
      std::ranges::find(all.rbegin(), all.rend(), std::this_thread::get_id(), &Generation::thread);
  if (own != all.rend() && own->began > latest_use) return *own;
  return all.emplace_back(Generation{std::this_thread::get_id(), next_serial()});
}

void join(Generation& generation, const std::vector<std::uint64_t>& keys, const Pins& pins) {
  std::vector<std::uint64_t> united;
  std::ranges::set_union(generation.keys, keys, std::back_inserter(united));
  generation.keys = std::move(united);
  for (AutogradNode* node : pins.nodes()) {
    if (node->identity) continue;
    node->on_tape.generation = generation.began;
    generation.first_node = std::min(generation.first_node, node->serial);
  }
}

}  // namespace

std::unique_lock<std::mutex> lock_tape() { return std::unique_lock<std::mutex>(tape().mutex); }

// Expired leaves are swept here rather than in `note_replaced`, which must not fail.
void enter_on_tape(AutogradNode& node) {
  Sweep sweep;
  {
    const auto lock = lock_tape();
    node.on_tape.is_listed = true;
    node.on_tape.earlier = std::exchange(tape().latest, &node);
    if (node.on_tape.earlier != nullptr) node.on_tape.earlier->on_tape.later = &node;
    if (node.levels != kTrackLevel) note_differentiated(node);
    if (tape().first_expired == kNever) return;
    sweep.run(std::exchange(tape().first_expired, kNever), {});
  }
  sweep.finish();
}

void leave_tape(AutogradNode& node) noexcept {
  const auto lock = lock_tape();
  unlink(node);
  if (node.on_tape.is_replaced) std::erase(node.identity->former_leaves, &node);
}

void note_replaced(AutogradNode& leaf) {
  const auto lock = lock_tape();
  // Only a differentiated value ends a step: a forward pass may set a parameter many times.
  if (std::exchange(leaf.on_tape.is_replaced, true) || leaf.on_tape.visit == 0) return;
  std::vector<AutogradNode*>& former = leaf.identity->former_leaves;
  if (former.size() == kMostFormerValues) {
    former.front()->on_tape.is_released = true;
    tape().first_expired = std::min(tape().first_expired, former.front()->serial);
    former.erase(former.begin());
  }
  former.push_back(&leaf);
}

Pins::~Pins() {
  if (nodes_.empty()) return;
  const auto lock = lock_tape();
  for (AutogradNode* node : nodes_) --node->on_tape.pins;
}

void Pins::add(AutogradNode& node) {
  nodes_.push_back(&node);
  ++node.on_tape.pins;
}

std::vector<const AutogradNode*> begin_backward(AutogradNode& loss, Pins& pins) {
  hand_over_when_thread_ends();
  Sweep sweep;
  auto lock = lock_tape();
  Survey found = survey(loss, pins);
  std::vector<std::uint64_t> keys, superseded;
  for (const AutogradNode* leaf : found.leaves) keys.push_back(leaf->identity->key);
  std::ranges::sort(keys);
  std::uint64_t first = kNever;
  for (const Generation& each : take_superseded(found)) {
    superseded.push_back(each.began);
    first = std::min(first, each.first_node);
  }
  join(generation_for(found.latest_use), keys, pins);
  sweep.run(first, superseded);
  lock.unlock();
  sweep.finish();
  return std::move(found.leaves);
}

}  // namespace frit::tensor
