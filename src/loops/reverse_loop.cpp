// The reverse derivative of a loop is a loop in the other direction. It carries the cotangents of
// the carries, and a running sum for each tensor that all steps share.

#include <algorithm>
#include <optional>
#include <utility>

#include "autodiff/reverse.hpp"
#include "frit/creation.hpp"
#include "loops/body.hpp"
#include "loops/derivative.hpp"

namespace frit::loops {
namespace {

using ops::Tensors;
using tensor::Contribution;
using tensor::node_of;

/// Whether a backward step should read it from memory, instead of computing it again.
bool is_costly(const graph::Node& node) {
  return node.kind() == graph::Kind::kMatmul || node.kind() == graph::Kind::kOutput;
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
  // Adding to a negative zero changes no bit. Nor does adding to a positive one, if a term has no
  // negative zero, as that of `x[i]` has not. Such terms can then be added in place.
  const bool is_indexed = std::ranges::any_of(terms, [](const Tensor& term) {
    const std::optional<autodiff::Part> part = autodiff::find_part(term);
    return part && part->index.defined();
  });
  const Tensor& like = terms[0];
  const Tensor carry = backward.add_carry(
      full(like.shape(), is_indexed ? 0.0 : -0.0, {widened(like.dtype()), like.device()}));
  autodiff::CotangentSum sum =
      is_indexed ? autodiff::CotangentSum(carry) : autodiff::CotangentSum();
  if (!is_indexed) sum.add(carry);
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

// The backward step reads the forward step's nodes. Those of the carries, and the costly ones that
// no `checkpoint` hides, become slices of stacks. The rest are computed again from them.
void LoopRule::add_forward_values(TracedLoop& backward) const {
  Tensors candidates;
  NodeSet leaves;
  for (const Argument& slice : loop_.slices) leaves.insert(&node_of(slice.tracer));
  for (std::size_t place = flow_.inlets(); place < flow_.size(); ++place) {
    if (!flow_.node(place)->rule) continue;
    graph::Node& node = flow_.node(place)->result_node();
    if (node.tracer == loop_.serial && is_costly(node) && leaves.insert(&node).second)
      candidates.push_back(tensor::Internals::make(Ref(&node), nullptr));
  }
  for (const Argument& carry : loop_.carries) candidates.push_back(carry.tracer);

  graph::Nodes roots;
  for (const Tensor& each : backward.next) roots.push_back(Ref(&node_of(each)));
  for (const Tensor& each : backward.outputs) roots.push_back(Ref(&node_of(each)));
  NodeSet read;
  for (const graph::Node* node : nodes_under(roots, loop_.serial, leaves)) {
    if (node->kind() == graph::Kind::kTracer || is_costly(*node)) read.insert(node);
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
