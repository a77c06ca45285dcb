// The reverse derivative of a loop is a loop in the other direction. It carries the cotangents of
// the carries, and a running sum for each tensor that all steps share.

#include <algorithm>
#include <utility>

#include "autodiff/cotangent_sum.hpp"
#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "loops/body.hpp"
#include "loops/derivative.hpp"
#include "ops/indexing/movement.hpp"

namespace frit::loops {
namespace {

using ops::Tensors;
using tensor::Contribution;
using tensor::node_of;

std::vector<graph::Node*> nodes_of_step(const TracedLoop& loop, const NodeSet& leaves) {
  graph::Nodes roots;
  for (const Tensor& each : loop.next) roots.push_back(Ref(&node_of(each)));
  for (const Tensor& each : loop.outputs) roots.push_back(Ref(&node_of(each)));
  return nodes_under(roots, loop.serial, leaves);
}

/// The nodes that a backward step should read from memory, instead of computing them again. They
/// are the costly ones that no `checkpoint` hides, and small parts such as `carry[i]`, which may
/// save storing a whole carry for each step.
std::vector<graph::Node*> worth_storing(const TracedLoop& loop, const Flow& flow) {
  using enum graph::Kind;
  std::vector<graph::Node*> nodes;
  for (std::size_t place = flow.inlets(); place < flow.size(); ++place) {
    if (!flow.node(place)->rule) continue;
    graph::Node& node = flow.node(place)->result_node();
    if (node.tracer == loop.serial && (node.kind() == kMatmul || node.kind() == kOutput))
      nodes.push_back(&node);
  }
  std::int64_t largest = 0;
  for (const Tensor& carry : loop.next) largest = std::max(largest, carry.size());
  if (!ops::is_small_part(1, largest)) return nodes;
  for (graph::Node* node : nodes_of_step(loop, {})) {
    const graph::Kind kind = node->kind();
    if (node->tracer == loop.serial && (kind == kView || kind == kGather || kind == kReduce) &&
        ops::is_small_part(node->size, std::min(node->inputs()[0]->size, largest)))
      nodes.push_back(node);
  }
  return nodes;
}

/// Where the backward loop's result for an inlet is, and the dtype of its terms.
struct Outlet {
  std::size_t inlet;
  bool is_stack;
  std::size_t number;
  DType dtype;
};

/// The next value of a new carry, which sums the terms of all steps.
Tensor running_sum(TracedLoop& backward, const Tensors& terms) {
  // Adding to -0 changes no bit. But around a small part, nothing is added, and the sum is +0.
  const bool has_part = std::ranges::any_of(
      terms, [](const Tensor& term) { return autodiff::find_part(term).has_value(); });
  const Tensor& like = terms[0];
  autodiff::CotangentSum sum;
  sum.add(backward.add_carry(
      full(like.shape(), has_part ? 0.0 : -0.0, {widened(like.dtype()), like.device()})));
  for (const Tensor& term : terms) sum.add(term);
  return sum.total();
}

/// Gives the backward step its results, from the terms for each inlet of the forward step.
std::vector<Outlet> add_outlets(TracedLoop& backward, const TracedLoop& forward,
                                const std::vector<bool>& active,
                                const std::vector<Tensors>& terms) {
  const std::size_t carries = forward.carries.size(), slices = forward.slices.size();
  std::vector<Outlet> outlets;
  for (std::size_t inlet = 0; inlet < terms.size(); ++inlet) {
    const Tensors& own = terms[inlet];
    if (inlet < carries ? !active[inlet] : own.empty()) continue;
    const Tensor& like = inlet < carries ? forward.next[inlet] : own[0];
    const bool is_shared = inlet >= carries + slices, is_stack = inlet >= carries && !is_shared;
    Tensors& list = is_stack ? backward.outputs : backward.next;
    outlets.push_back({inlet, is_stack, list.size(), like.dtype()});
    list.push_back(is_shared ? running_sum(backward, own) : total_of(own, like));
  }
  return outlets;
}

}  // namespace

Tensor total_of(const Tensors& terms, const Tensor& like) {
  autodiff::CotangentSum sum;
  for (const Tensor& term : terms) sum.add(term);
  return sum.total().defined() ? astype(sum.total(), like.dtype()) : zeros_like(like);
}

std::vector<Contribution> LoopRule::run_backward(const tensor::TapeRange& range,
                                                 const Active& active,
                                                 const Tensors& cotangents) const {
  TracedLoop start = derived(cotangents);
  start.reverse = !loop_.reverse;
  start.carries.clear();
  start.next.clear();
  std::vector<Outlet> outlets;
  TracedLoop backward = trace_loop(start, [&](TracedLoop& made) {
    Tensors seeds(cotangents.size());
    for (std::size_t i = 0; i < seeds.size(); ++i) {
      const Tensor& given = cotangents[i];
      if (!is_active_result(active, i)) continue;
      if (i < loop_.carries.size()) {
        seeds[i] = made.add_carry(given.defined() ? given : zeros_like(step_result(i)));
      } else if (given.defined()) {
        seeds[i] = made.add_slice(given);
      }
    }
    outlets = add_outlets(made, loop_, active, pull_back_step(range, active, seeds));
  });
  add_forward_values(backward);

  const auto [carries, stacks] = results_of(backward);
  std::vector<Contribution> terms;
  for (const auto& [inlet, is_stack, number, dtype] : outlets) {
    if (flow_.source(inlet) != nullptr)
      terms.push_back({flow_.source(inlet), astype((is_stack ? stacks : carries)[number], dtype)});
  }
  return terms;
}

// The backward step reads the forward step's nodes. The carries and those worth storing become
// slices of stacks, and the rest are computed again from them.
void LoopRule::add_forward_values(TracedLoop& backward) const {
  Tensors candidates;
  NodeSet leaves;
  for (const Argument& slice : loop_.slices) leaves.insert(&node_of(slice.tracer));
  for (graph::Node* node : worth_storing(loop_, flow_)) {
    if (leaves.insert(node).second)
      candidates.push_back(tensor::Internals::make(Ref(node), nullptr));
  }
  for (const Argument& carry : loop_.carries) candidates.push_back(carry.tracer);

  NodeSet read;
  for (const graph::Node* node : nodes_of_step(backward, leaves)) {
    if (node->kind() == graph::Kind::kTracer || leaves.contains(node)) read.insert(node);
  }

  TracedLoop needed = loop_, spare = loop_;
  needed.outputs = spare.outputs = {};
  for (const Tensor& each : candidates) {
    if (read.contains(&node_of(each))) {
      needed.outputs.push_back(each);
    } else if (backward.records &&
               (node_of(each).kind() == graph::Kind::kTracer || each.size() == 0)) {
      spare.outputs.push_back(each);
    }
  }
  const auto add_slices = [&](const Tensors& tracers, const Tensors& stacks) {
    for (std::size_t i = 0; i < stacks.size(); ++i)
      backward.slices.push_back({tracers[i], stacks[i]});
  };
  if (!needed.outputs.empty()) add_slices(needed.outputs, run_extended(needed).stacks);
  // Only a higher derivative can read these, and until then they stay pending.
  if (!spare.outputs.empty()) add_slices(spare.outputs, results_of(spare).stacks);
}

}  // namespace frit::loops
