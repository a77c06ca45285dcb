// The batching rule of a loop: another loop, whose body works on the whole batch.

#include <algorithm>
#include <unordered_map>
#include <utility>
#include <vector>

#include "autodiff/substitution.hpp"
#include "frit/elementwise.hpp"
#include "frit/reduction.hpp"
#include "frit/views.hpp"
#include "loops/loop_call.hpp"
#include "ops/linalg/functions/shared.hpp"

namespace frit::loops {
namespace {

using graph::Node;
using ops::MaybeBatched;

Ref<Node> node_in(const Tensor& x) { return Ref(&tensor::node_of(x)); }
Tensor handle_on(const Ref<Node>& node) { return tensor::Internals::make(node, nullptr); }

Ref<Node> parameter_like(const Node& node, const Shape& shape) {
  return graph::make_tracer(node.device, node.dtype, shape, kBodySerial);
}

graph::Nodes guarded(const graph::Nodes& results, const Ref<Node>& is_active);

/// The same loop with one more captured input, a bool. Where that is false, it passes every check,
/// and a while loop takes no step.
Ref<LoopCall> guarded(const LoopCall& call, const Node& like) {
  Loop loop = call.loop;
  const Ref<Node> is_active = parameter_like(like, {});
  loop.body.parameters.push_back(is_active);
  loop.body.results = guarded(loop.body.results, is_active);
  if (loop.condition) {
    const Tensor goes_on = handle_on(guarded(loop.condition->results, is_active)[0]);
    loop.condition = {loop.body.parameters, {node_in(goes_on & handle_on(is_active))}};
  }
  return Ref<LoopCall>::make(call.op, std::move(loop), call.traits.checks_values);
}

Ref<Node> guarded_call(const Node& call, graph::Nodes inputs, const Ref<Node>& is_active) {
  const auto* inner = dynamic_cast<const LoopCall*>(call.primitive.get());
  if (inner != nullptr && (inner->traits.checks_values || inner->loop.condition)) {
    inputs.push_back(is_active);
    std::rotate(inputs.end() - call.outputs - 1, inputs.end() - 1, inputs.end());
    Ref<Node> copy = with_inputs(call, std::move(inputs));
    copy->primitive = guarded(*inner, *is_active);
    return copy;
  }
  if (!call.primitive->traits.checks_values) return with_inputs(call, std::move(inputs));
  using ops::matrices::MatrixPrimitive;
  if (dynamic_cast<const MatrixPrimitive*>(call.primitive.get()) != nullptr) {
    for (Ref<Node>& each : std::span(inputs.begin(), call.operands().size())) {
      const Tensor input = handle_on(each);
      each = node_in(where(handle_on(is_active), input, MatrixPrimitive::harmless(input)));
    }
  } else if (call.operands().size() == 1 && is_integer(inputs[0]->dtype)) {
    *inputs.begin() = node_in(where(handle_on(is_active), handle_on(inputs[0]), 0));
  }
  return with_inputs(call, std::move(inputs));
}

/// An element whose loop has ended still runs the body, on values that its condition has refused.
/// In this copy of the work, its indices are checked as zeros, its matrices as identities, and its
/// inner loops end at once.
graph::Nodes guarded(const graph::Nodes& results, const Ref<Node>& is_active) {
  std::unordered_map<const Node*, Ref<Node>> copies;
  for (Node* node : nodes_under(results, kBodySerial)) {
    if (node->kind() == graph::Kind::kTracer ||
        (node->tracer == 0 && node->kind() != graph::Kind::kDestination)) {
      copies[node] = Ref(node);
      continue;
    }
    graph::Nodes inputs;
    for (const Ref<Node>& input : node->inputs()) inputs.push_back(copies.at(input.get()));
    copies[node] = node->primitive ? guarded_call(*node, std::move(inputs), is_active)
                                   : with_inputs(*node, std::move(inputs));
  }
  graph::Nodes copied;
  for (const Ref<Node>& result : results) copied.push_back(copies.at(result.get()));
  return copied;
}

/// The body's results, where an element keeps its carries once its own condition is false.
graph::Nodes masked_results(const Loop& loop) {
  const Ref<Node>& goes_on = loop.condition->results[0];
  graph::Nodes results;
  for (const Ref<Node>& next : guarded(loop.body.results, goes_on)) {
    const Tensor before = handle_on(loop.body.parameters[results.size()]);
    results.push_back(node_in(where(handle_on(goes_on), handle_on(next), before)));
  }
  return results;
}

/// The nodes that differ within the batch. A carry does if its next value does, or the condition.
NodeSet batched_nodes(const Loop& loop, std::span<const MaybeBatched> inputs) {
  const auto& [parameters, results] = loop.body;
  graph::Nodes roots = results;
  if (loop.condition) roots.push_back(loop.condition->results[0]);
  const std::vector<Node*> order = nodes_under(roots, kBodySerial);
  NodeSet batched;
  const auto is_batched = [&](const Ref<Node>& node) { return batched.contains(node.get()); };
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].is_batched) batched.insert(parameters[i].get());
  }
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (const Node* node : order) {
      if (node->tracer != 0 && std::ranges::any_of(node->inputs(), is_batched))
        batched.insert(node);
    }
    for (std::size_t i = 0; i < loop.carries; ++i) {
      if (is_batched(results[i]) || (loop.condition && is_batched(roots.back())))
        has_grown |= batched.insert(parameters[i].get()).second;
    }
  }
  return batched;
}

}  // namespace

ops::Tensors LoopCall::batch(std::span<const MaybeBatched> inputs, std::int64_t count,
                             runtime::Device&) const {
  const NodeSet batched = batched_nodes(loop, inputs);
  const auto is_batched = [&](const Ref<Node>& node) { return batched.contains(node.get()); };
  autodiff::Substitution substitution("vmap", count, kBodySerial);
  OpenLoop open{.op = op, .serial = kBodySerial, .length = loop.length, .reverse = loop.reverse};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Binding binding{loop.body.parameters[i], inputs[i].tensor};
    Node& parameter = *binding.node;
    const bool is_slice = i >= loop.carries && i < loop.carries + loop.scanned;
    const bool has_axis = is_batched(binding.node);
    if (has_axis) {
      binding = {parameter_like(parameter, replace_axes(parameter.shape, 0, 0, {count})),
                 is_slice ? moveaxis(binding.value, 0, 1) : autodiff::stacked(inputs[i], count)};
    }
    substitution.remember(parameter, {handle_on(binding.node), has_axis});
    (i < loop.carries ? open.carries : is_slice ? open.slices : open.fixed).push_back(binding);
  }

  const bool is_masked = loop.condition && is_batched(loop.condition->results[0]);
  const graph::Nodes results = is_masked ? masked_results(loop) : loop.body.results;
  std::vector<Node*> roots;
  for (const Ref<Node>& result : results) roots.push_back(result.get());
  if (loop.condition) roots.push_back(loop.condition->results[0].get());
  std::vector<MaybeBatched> values = substitution.replay(roots, false);
  if (loop.condition) open.condition = node_in(any(values.back().tensor));
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (i < loop.carries && is_batched(loop.body.parameters[i]))
      values[i] = {autodiff::stacked(values[i], count), true};
    open.results.push_back(node_in(values[i].tensor));
  }

  ops::Tensors outputs = call_loop(std::move(open));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const bool is_batched_stack = i >= loop.carries && values[i].is_batched;
    outputs[i] = is_batched_stack ? moveaxis(outputs[i], 1, 0)
                                  : autodiff::stacked({outputs[i], values[i].is_batched}, count);
  }
  return outputs;
}

}  // namespace frit::loops
