// Bounds what may be pending. Counting exactly takes a walk, so each node carries a cheap measure
// of what has been built under it since the last one. A walk is made when that has grown enough, or
// when much has been allocated meanwhile, since that may be for nodes under it. Nothing here
// depends on time or on free memory.
//
// Small results of large buffers, such as a list of losses, are also counted all together. What
// depends on a tracer is not counted at all, since it cannot be evaluated.

#include <algorithm>
#include <vector>

#include "tensor/internals.hpp"
#include "tensor/pending.hpp"
#include "tensor/watch_list.hpp"

namespace frit::tensor {
namespace {

constexpr std::int64_t kBytesPerNode = kBytesBetweenWalks / (kMostNodes / 2);

/// A result is watched if it reads a buffer of at least this size, and this many times its own. Of
/// a sliced buffer it counts only its own slices, so it is watched sooner.
constexpr std::int64_t kLeastWatchedRead = std::int64_t{32} << 10;
constexpr std::int64_t kLeastWatchedRatio = 8, kLeastSlicedRatio = 2;

bool can_put_off_walk(const graph::Node& root, std::int64_t allocated) {
  return !is_walk_due(root) && !is_version(root) &&
         (allocated < kBytesBetweenWalks || is_in_quiet_pass());
}

bool is_worth_watching(const graph::Node& node, std::int64_t bytes_kept) {
  const std::int64_t ratio =
      bytes_kept > node.largest_read ? kLeastSlicedRatio : kLeastWatchedRatio;
  return bytes_kept >= kLeastWatchedRead && bytes_kept / ratio >= node.bytes();
}

void watch(graph::Node& node) {
  const std::vector<Ref<graph::Node>> watched = watch_list().add(node);
  if (watched.empty()) return;
  const Pending pending = count_pending(as_roots(watched));
  if (pending.pins_too_much() && !may_stay_whole(pending)) evaluate_to_free_memory(watched);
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
  if (!evaluate_unless_invalid(as_roots(wanted), {.left_pending = left_pending}))
    evaluate_unasked(as_roots({&wanted.back(), 1}), {.left_pending = left_pending});
}

[[gnu::noinline]] void keep_within_limits(graph::Node* root) {
  constexpr std::int32_t kShortStep = 256, kLongStep = 1024;
  const bool is_small = has_small_work(root);
  if (is_small) evaluate_earlier_steps(*root, kShortStep);
  Pending pending = count_pending({&root, 1});
  if (may_stay_whole(pending)) return;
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
  if (std::max(unchecked, allocated) < kBytesBetweenWalks || can_put_off_walk(*root, allocated)) {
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
