#include "internal/long_steps.hpp"

#include "tensor/internals.hpp"
#include "tensor/pending.hpp"
#include "tensor/watch_list.hpp"

namespace frit::tensor {
namespace {

constexpr std::int64_t kMostNodesInPass = 16 * kMostNodes;

/// How many `WholePass`es this thread is in, and what had been allocated when the first began.
thread_local int whole_passes = 0;
thread_local std::int64_t allocated_before_pass = 0;

/// A pass's small results go with it. Returns false if a check fails.
bool evaluate_pass(std::vector<graph::Node*> roots, const Pending& pending) {
  const std::vector<Ref<graph::Node>> small = watch_list().latest(pending.network_start);
  for (const Ref<graph::Node>& each : small) {
    if (&each->device == &roots[0]->device) roots.push_back(each.get());
  }
  forget_last_walk();
  return evaluate_unless_invalid(roots, {.are_allowed = false});
}

}  // namespace

bool is_in_quiet_pass() {
  return whole_passes > 0 && all_allocated() - allocated_before_pass < kBytesBetweenWalks;
}

bool may_stay_whole(const Pending& pending) {
  return whole_passes > 0 && pending.is_network() && pending.nodes <= kMostNodesInPass &&
         (is_in_quiet_pass() || !pending.pins_too_much());
}

}  // namespace frit::tensor

namespace frit::internal {

WholePass::WholePass() {
  if (tensor::whole_passes++ == 0) tensor::allocated_before_pass = tensor::all_allocated();
}

WholePass::~WholePass() { --tensor::whole_passes; }

void WholePass::finish(const std::vector<Tensor>& results) {
  // It leaves room for what an optimiser adds.
  constexpr std::int64_t kNearLimit = tensor::kMostNodes - 256;
  std::vector<graph::Node*> roots;
  for (const Tensor& each : results) {
    if (tensor::node_of(each).tracer == 0) roots.push_back(&tensor::node_of(each));
  }
  if (tensor::whole_passes > 0 || std::ranges::all_of(roots, tensor::has_small_work)) return;
  const tensor::Pending pending = tensor::count_pending(roots);
  if (pending.is_network() && (pending.nodes > kNearLimit || pending.pins_too_much()))
    tensor::evaluate_pass(roots, pending);
}

bool start_early(const std::vector<Tensor>& tensors) {
  // Fewer are recorded in the time of a few launches.
  constexpr std::int64_t kLeastNodes = 128;
  std::vector<graph::Node*> roots;
  for (const Tensor& each : tensors) {
    roots.push_back(&tensor::node_of(each));
    if (roots.back()->device.is_host() || roots.back()->tracer != 0) return false;
  }
  if (std::ranges::all_of(roots, &graph::Node::is_computed)) return true;
  const tensor::Pending pending = tensor::count_pending(roots);
  return pending.has_network_work() && pending.nodes >= kLeastNodes &&
         tensor::evaluate_pass(roots, pending);
}

void compute_in_passing(const Tensor& x) {
  graph::Node& node = tensor::node_of(x);
  if (!node.is_computed()) tensor::watch_list().add_quietly(node);
}

}  // namespace frit::internal
