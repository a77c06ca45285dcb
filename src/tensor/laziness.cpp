// Bounds what may be pending. Counting exactly takes a walk, so each node carries a cheap measure
// of what has been built under it since the last one. A walk is made when that has grown enough, or
// when much has been allocated meanwhile, since that may be for nodes under it. Nothing here
// depends on time or on free memory.
//
// Small results of large buffers, such as a list of losses, are also counted all together. What
// depends on a tracer is not counted at all, since it cannot be evaluated.

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <vector>

#include "fusion/evaluate.hpp"
#include "graph/walk.hpp"
#include "internal/hooks.hpp"
#include "runtime/fork.hpp"
#include "tensor/devices.hpp"
#include "tensor/internals.hpp"

namespace frit::tensor {
namespace {

constexpr std::int64_t kMostNodes = 4096;
/// The bytes that only pending nodes keep alive may pass one of these, but not both.
constexpr std::int64_t kMostBytes = std::int64_t{128} << 20;
constexpr std::int64_t kMostTimesLargestBuffer = 4;

constexpr std::int64_t kBytesBetweenWalks = kMostBytes / 2;
constexpr std::int64_t kBytesPerNode = kBytesBetweenWalks / (kMostNodes / 2);

/// A result is watched if it reads a buffer of at least this size, and this many times its own. Of
/// a sliced buffer it counts only its own slices, so it is watched sooner.
constexpr std::int64_t kLeastWatchedRead = std::int64_t{32} << 10;
constexpr std::int64_t kLeastWatchedRatio = 8, kLeastSlicedRatio = 2;

/// The measure of all nodes so far. Threads may lose each other's additions, which only delays a
/// walk.
constinit std::atomic<std::int64_t> all_built = 0;

std::int64_t all_allocated() {
  return runtime::counters().bytes_allocated.load(std::memory_order_relaxed);
}

/// Whether it is a pending version of a tensor that is being assigned to.
bool is_version(const graph::Node& node) { return is_update(node.kind()) && !node.is_join(); }

bool is_worth_watching(const graph::Node& node, std::int64_t bytes_kept) {
  const std::int64_t ratio =
      bytes_kept > node.largest_read ? kLeastSlicedRatio : kLeastWatchedRatio;
  return bytes_kept >= kLeastWatchedRead && bytes_kept / ratio >= node.bytes();
}

void evaluate_unasked(std::span<graph::Node* const> roots, std::int32_t left_pending = 0) {
  const internal::EvaluationHooks& hooks = internal::evaluation_hooks();
  const auto evaluate = [&] {
    fusion::evaluate(roots, host_device(), hooks.between_steps, left_pending);
  };
  hooks.around_unasked != nullptr ? hooks.around_unasked(evaluate) : evaluate();
}

/// False if a check of the values fails, such as that of an index.
bool evaluate_unless_invalid(std::span<graph::Node* const> roots, std::int32_t left_pending = 0) {
  try {
    evaluate_unasked(roots, left_pending);
  } catch (const IndexError&) {
    return false;
  } catch (const ValueError&) {
    return false;
  }
  return true;
}

struct Pending {
  std::int64_t nodes = 0;
  std::int64_t bytes = 0;
  std::int64_t largest = 0;
  /// The most bytes that one op reads or writes. Those of a row count, and not its matrix's.
  std::int64_t largest_work = 0;

  void add_op(const graph::Node& node) {
    ++nodes;
    largest_work = std::max(largest_work, (is_version(node) ? *node.inputs()[0] : node).bytes());
    if (is_version(node) || node.kind() == graph::Kind::kView) return;
    for (const Ref<graph::Node>& input : node.inputs())
      largest_work = std::max(largest_work, input->bytes());
  }

  void add_buffer(std::int64_t size) {
    bytes += size;
    largest = std::max(largest, size);
  }

  bool pins_too_much() const {
    return bytes > kMostBytes && bytes > kMostTimesLargestBuffer * largest;
  }
};

/// A pending update that the roots read, other than through a later update, is as good as a buffer:
/// if its successor were computed first, it would have to be kept.
void count_old_versions(const graph::Walk& walk, std::vector<bool> is_read, Pending& pending) {
  for (std::int32_t index = walk.size(); index-- > 0;) {
    const graph::Visit& visit = walk[index];
    if (!is_read[index]) continue;
    if (!is_version(*visit.node)) {
      for (const std::int32_t input : visit.inputs()) is_read[input] = true;
    } else if (!visit.node->is_held()) {
      pending.add_buffer(visit.node->bytes());
    }
  }
}

/// The computed nodes of a walk that lie in one buffer, and that nothing else holds.
struct Slices {
  std::int64_t count = 0, bytes = 0;

  /// They keep all of it alive once nothing else refers to it. However they overlap, as a stencil's
  /// do, they keep no more.
  std::int64_t bytes_kept_of(const runtime::Buffer& buffer) const {
    return count == buffer.references() ? buffer.bytes() : std::min(bytes, buffer.bytes());
  }
};

Pending count_pending(std::span<graph::Node* const> roots) {
  graph::Walk walk;
  const std::lock_guard lock(graph::graph_mutex());
  std::vector<bool> is_root;
  for (graph::Node* root : roots) {
    const std::int32_t index = walk.add(*root);
    is_root.resize(walk.size());
    is_root[index] = true;
  }
  Pending pending;
  const std::int64_t allocated = all_allocated();
  std::unordered_map<const runtime::Buffer*, Slices> shared;
  for (const graph::Visit& visit : walk) {
    if (roots.size() == 1) {
      visit.node->unchecked.store(0, std::memory_order_relaxed);
      visit.node->allocated_before.store(allocated, std::memory_order_relaxed);
    }
    if (visit.kind != graph::Kind::kBuffer) {
      pending.add_op(*visit.node);
    } else if (!visit.node->is_held()) {
      const runtime::Buffer& buffer = *visit.node->storage().buffer;
      if (buffer.references() == 1) {
        pending.add_buffer(buffer.bytes());
        continue;
      }
      Slices& slices = shared[&buffer];
      slices = {slices.count + 1, slices.bytes + visit.node->bytes()};
    }
  }
  for (const auto& [buffer, slices] : shared) pending.add_buffer(slices.bytes_kept_of(*buffer));
  count_old_versions(walk, std::move(is_root), pending);
  return pending;
}

/// Nodes with handles. One leaves before its last handle does, so those in the list are alive.
class WatchList {
 public:
  /// Returns the pending ones if it is time to count them, and otherwise none.
  std::vector<Ref<graph::Node>> add(graph::Node& node) {
    const std::lock_guard lock(mutex_);
    nodes_.push_back(&node);
    node.watch_index = static_cast<std::int32_t>(nodes_.size() - 1);
    unchecked_ += std::min(node.largest_read, kBytesBetweenWalks);
    // A chain of small results, as in decoding, counts its large buffer at each link. And the last
    // condition keeps the time spent on a long list linear.
    const std::int64_t built = all_built.load(std::memory_order_relaxed) + all_allocated();
    if (std::min(unchecked_, built - built_at_count_) < kBytesBetweenWalks ||
        8 * ++added_ < nodes_.size())
      return {};
    built_at_count_ = built;
    unchecked_ = 0;
    added_ = 0;
    std::vector<Ref<graph::Node>> pending;
    pending.reserve(nodes_.size());
    for (std::size_t i = nodes_.size(); i-- > 0;) {
      if (nodes_[i]->is_computed()) {
        erase(*nodes_[i]);
      } else {
        pending.emplace_back(nodes_[i]);
      }
    }
    return pending;
  }

  /// The pending ones that were made since that serial.
  std::vector<Ref<graph::Node>> latest(std::int64_t serial) {
    const std::lock_guard lock(mutex_);
    std::vector<Ref<graph::Node>> found;
    for (graph::Node* node : std::views::reverse(nodes_)) {
      if (node->serial < serial) break;
      if (!node->is_computed()) found.emplace_back(node);
    }
    return found;
  }

  /// Brings the next count nearer.
  void note(std::int64_t bytes) {
    const std::lock_guard lock(mutex_);
    unchecked_ += bytes;
  }

  void remove(graph::Node& node) {
    const std::lock_guard lock(mutex_);
    if (node.watch_index >= 0) erase(node);
  }

 private:
  void erase(graph::Node& node) {
    const std::int32_t index = node.watch_index;
    nodes_.back()->watch_index = index;
    nodes_[index] = nodes_.back();
    nodes_.pop_back();
    node.watch_index = -1;
  }

  runtime::Mutex mutex_;
  std::vector<graph::Node*> nodes_;
  std::int64_t unchecked_ = 0, built_at_count_ = 0;
  std::size_t added_ = 0;
};

WatchList& watch_list() {
  static auto* const list = new WatchList();
  return *list;
}

std::vector<graph::Node*> as_roots(std::span<const Ref<graph::Node>> nodes) {
  std::vector<graph::Node*> roots;
  for (const Ref<graph::Node>& each : nodes) roots.push_back(each.get());
  return roots;
}

void watch(graph::Node& node) {
  const std::vector<Ref<graph::Node>> watched = watch_list().add(node);
  if (!watched.empty() && count_pending(as_roots(watched)).pins_too_much())
    evaluate_to_free_memory(watched);
}

/// The whole buffer of a small slice, but only once: a loop over rows must not walk at every row.
std::int64_t bytes_newly_kept(const graph::Node& slice) {
  runtime::Buffer& buffer = *slice.storage().buffer;
  if (!is_worth_watching(slice, buffer.bytes()) || buffer.is_counted.exchange(true)) return 0;
  const std::int64_t bytes = std::min(buffer.bytes(), kBytesBetweenWalks);
  watch_list().note(bytes);
  return bytes;
}

/// Sets `largest_read` and `largest_kept`, and returns what is unchecked. Nobody else has the node
/// yet, so its inputs can be read without the lock.
[[gnu::always_inline]] inline std::int64_t measure_inputs(graph::Node& node) {
  const std::int64_t before = all_built.load(std::memory_order_relaxed);
  std::int64_t own = kBytesPerNode, inherited = 0, since = before, read = 0, kept = 0;
  std::int64_t allocated = all_allocated();
  if (is_version(node)) own += std::min(node.bytes(), kBytesBetweenWalks);
  for (const Ref<graph::Node>& input : node.inputs()) {
    const std::int64_t bytes = input->bytes();
    if (const graph::Kind kind = input->kind(); kind != graph::Kind::kBuffer) {
      if (kind != graph::Kind::kConstant && kind != graph::Kind::kDestination)
        allocated = std::min(allocated, input->allocated_before.load(std::memory_order_relaxed));
      const std::int64_t below = input->unchecked.load(std::memory_order_relaxed);
      inherited += below;
      if (below > 0) since = std::min(since, input->unchecked_since);
      // A primitive's output is computed as soon as any other is needed, so it counts as a buffer.
      const bool is_as_buffer = is_update(kind) || kind == graph::Kind::kDestination;
      read = std::max({read, input->largest_read, is_as_buffer ? bytes : 0});
      kept = std::max(kept, input->largest_kept);
      continue;
    }
    own += std::min(bytes, kBytesBetweenWalks);
    read = std::max(read, bytes);
    if (const std::int64_t whole = input->storage().buffer->bytes(); whole > bytes) {
      own += bytes_newly_kept(*input);
      kept = std::max(kept, whole);
    }
  }
  node.largest_read = read;
  node.largest_kept = std::max(read, kept);
  node.unchecked_since = since;
  node.allocated_before.store(allocated, std::memory_order_relaxed);
  all_built.store(before + own, std::memory_order_relaxed);
  // Inputs that share work each count it, so a residual network would double this at each layer.
  return own + std::min(inherited, std::max<std::int64_t>(before - since, 0));
}

/// A loop's small results, such as its energies, go with it. They would otherwise do its work
/// again.
void evaluate_earlier_steps(graph::Node& root, std::int32_t left_pending) {
  std::vector<Ref<graph::Node>> wanted = watch_list().latest(root.serial - 4 * kMostNodes);
  wanted.emplace_back(&root);
  if (!evaluate_unless_invalid(as_roots(wanted), left_pending))
    evaluate_unasked(as_roots({&wanted.back(), 1}), left_pending);
}

[[gnu::noinline]] void keep_within_limits(graph::Node* root) {
  // On small tensors the host's work counts most, and that is quickest while the graph is in cache.
  // On large ones, it matters more that even a long step is cut only at its ends.
  constexpr std::int64_t kMostSmallBytes = std::int64_t{256} << 10;
  constexpr std::int32_t kShortStep = 256, kLongStep = 1024;
  const bool is_small = std::max(root->largest_read, root->bytes()) <= kMostSmallBytes;
  if (is_small) evaluate_earlier_steps(*root, kShortStep);
  Pending pending = count_pending({&root, 1});
  const bool has_small_steps = pending.largest_work <= kMostSmallBytes;
  if (!is_small && pending.nodes > (has_small_steps ? kLongStep : kMostNodes) &&
      !pending.pins_too_much()) {
    evaluate_earlier_steps(*root, has_small_steps ? kShortStep : kLongStep);
    pending = count_pending({&root, 1});
  }
  if (pending.nodes <= kMostNodes && !pending.pins_too_much()) return;
  // The base of an update still has its handle here, so computing the update would copy it.
  if (is_update(root->kind())) {
    evaluate_unasked(as_roots(root->inputs()));
  } else {
    evaluate_unasked({&root, 1});
  }
}

/// Evaluating a view of memory frees nothing, and keeps that memory from being updated in place.
/// A single element on the host is copied out instead.
bool is_view_of_memory(const graph::Node& node) {
  if (node.kind() != graph::Kind::kView || (node.shape.empty() && node.device.is_host()))
    return false;
  const graph::Kind input = node.inputs()[0]->kind();
  return input == graph::Kind::kBuffer || is_update(input);
}

}  // namespace

void stop_watching(graph::Node& node) { watch_list().remove(node); }

void evaluate_to_free_memory(std::span<const Ref<graph::Node>> nodes) {
  const std::vector<graph::Node*> roots = as_roots(nodes);
  if (evaluate_unless_invalid(roots)) return;
  for (graph::Node* root : roots) {
    if (!evaluate_unless_invalid({&root, 1})) stop_watching(*root);
  }
}

Tensor wrap(Ref<graph::Node> node) {
  const bool is_new = node->references() == 1 && !node->is_computed() && node->tracer == 0;
  Tensor result = Internals::make(std::move(node), nullptr);
  if (!is_new) return result;
  graph::Node* const root = &node_of(result);
  const std::int64_t unchecked = measure_inputs(*root);
  const std::int64_t allocated =
      all_allocated() - root->allocated_before.load(std::memory_order_relaxed);
  if (std::max(unchecked, allocated) < kBytesBetweenWalks) {
    root->unchecked.store(unchecked, std::memory_order_relaxed);
  } else {
    keep_within_limits(root);
  }
  if (is_worth_watching(*root, root->largest_kept) && !is_view_of_memory(*root)) watch(*root);
  return result;
}

std::vector<Tensor> wrap_outputs(graph::Nodes outputs) {
  // The call is measured before any output is wrapped, which could evaluate it.
  const auto pending = std::ranges::find_if_not(outputs, &graph::Node::is_computed);
  if (pending != outputs.end() && (*pending)->tracer == 0) {
    graph::Node& call = *(*pending)->inputs()[1];
    call.unchecked.store(measure_inputs(call), std::memory_order_relaxed);
  }
  std::vector<Tensor> tensors;
  for (Ref<graph::Node>& each : outputs) tensors.push_back(wrap(std::move(each)));
  return tensors;
}

}  // namespace frit::tensor
