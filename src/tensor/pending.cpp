#include "tensor/pending.hpp"

#include <unordered_map>

#include "graph/walk.hpp"
#include "internal/hooks.hpp"
#include "tensor/devices.hpp"
#include "tensor/internals.hpp"

namespace frit::tensor {
namespace {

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

}  // namespace

Pending count_pending(std::span<graph::Node* const> roots) {
  graph::Walk walk;
  const std::lock_guard lock(graph::graph_mutex());
  std::vector<bool> is_root;
  std::int64_t latest = 0;
  for (graph::Node* root : roots) {
    const std::int32_t index = walk.add(*root);
    is_root.resize(walk.size());
    is_root[index] = true;
    latest = std::max(latest, root->serial);
  }
  next_walk_at.store(latest + walk.size() / 3, std::memory_order_relaxed);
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

void forget_last_walk() { next_walk_at.store(0, std::memory_order_relaxed); }

std::vector<graph::Node*> as_roots(std::span<const Ref<graph::Node>> nodes) {
  std::vector<graph::Node*> roots;
  for (const Ref<graph::Node>& each : nodes) roots.push_back(each.get());
  return roots;
}

void evaluate_unasked(std::span<graph::Node* const> roots, fusion::Cuts cuts) {
  const internal::EvaluationHooks& hooks = internal::evaluation_hooks();
  const auto evaluate = [&] { fusion::evaluate(roots, host_device(), hooks.between_steps, cuts); };
  hooks.around_unasked != nullptr ? hooks.around_unasked(evaluate) : evaluate();
}

bool evaluate_unless_invalid(std::span<graph::Node* const> roots, fusion::Cuts cuts) {
  try {
    evaluate_unasked(roots, cuts);
  } catch (const IndexError&) {
    return false;
  } catch (const ValueError&) {
    return false;
  }
  return true;
}

}  // namespace frit::tensor
