// A node that depends on a tracer is never computed, so its edges can be read without the lock.

#include "loops/body.hpp"

#include <mutex>
#include <utility>

#include "base/error.hpp"

namespace frit::loops {
namespace {

using graph::Kind;
using graph::Node;

/// A node of its own with the same value, if that needs no memory: a constant, or an iota of any
/// dtype, such as the counters of a random draw.
Ref<Node> copy_if_free(const Node& node) {
  const std::lock_guard lock(graph::graph_mutex());
  if (node.kind() == Kind::kIota) return graph::make_iota(node.device, node.shape);
  if (node.kind() == Kind::kMap && node.formula == &graph::kConversion &&
      node.inputs()[0]->kind() == Kind::kIota)
    return graph::make_conversion(*graph::make_iota(node.device, node.shape), node.dtype);
  const Node* base = &node;
  while (base->kind() == Kind::kView) base = base->inputs()[0].get();
  if (base->kind() != Kind::kConstant) return {};
  Ref<Node> copy =
      Ref<Node>::make(Kind::kConstant, node.device, node.dtype, node.shape, graph::Nodes());
  copy->value = base->value;
  return copy;
}

class Closer {
 public:
  explicit Closer(const OpenLoop& open) : open_(open) {
    graph::Nodes roots = open.results;
    if (open.condition) roots.push_back(open.condition);
    NodeSet leaves;
    for (const Binding& slice : open.slices) {
      if (slice.node->kind() != Kind::kTracer) leaves.insert(slice.node.get());
    }
    order_ = nodes_under(roots, open.serial, leaves);
    copies_.reserve(order_.size());
    for (const Node* node : order_) copies_.try_emplace(node);
  }

  ClosedLoop close() && {
    Loop& loop = closed_.loop;
    for (const auto& [node, value] : open_.carries) add_parameter(*node, value);
    loop.carries = closed_.inputs.size();
    add_those_read(open_.slices);
    loop.scanned = closed_.inputs.size() - loop.carries;
    add_those_read(open_.fixed);
    for (Node* node : order_) copy(*node);
    for (const Ref<Node>& result : open_.results) loop.body.results.push_back(copy_of(*result));
    if (open_.condition) loop.condition = {loop.body.parameters, {copy_of(*open_.condition)}};
    loop.length = open_.length;
    loop.reverse = open_.reverse;
    return std::move(closed_);
  }

 private:
  const Ref<Node>& copy_of(const Node& node) const { return copies_.at(&node); }

  void add_parameter(const Node& node, const Tensor& value) {
    check_device(node);
    Ref<Node>& parameter = copies_[&node];
    parameter = graph::make_tracer(node.device, node.dtype, node.shape, kBodySerial);
    closed_.loop.body.parameters.push_back(parameter);
    closed_.inputs.push_back(tensor::detached(value));
  }

  void add_those_read(const std::vector<Binding>& bindings) {
    for (const auto& [node, value] : bindings) {
      if (copies_.contains(node.get())) add_parameter(*node, value);
    }
  }

  void copy(Node& node) {
    Ref<Node>& own = copies_.at(&node);
    if (own) return;
    check_has_value(node);
    check_device(node);
    if (node.tracer == open_.serial || node.kind() == Kind::kDestination) {
      graph::Nodes inputs;
      for (const Ref<Node>& input : node.inputs()) inputs.push_back(copy_of(*input));
      own = with_inputs(node, std::move(inputs));
      closed_.checks_values |= node.primitive && node.primitive->traits.checks_values;
    } else if (own = copy_if_free(node); !own) {
      add_parameter(node, tensor::Internals::make(Ref(&node), nullptr));
    }
  }

  void check_device(const Node& node) const {
    const runtime::Device& device = open_.results[0]->device;
    if (&node.device == &device) return;
    fail<DeviceError>(
        "{}: a loop runs on one device, but this one uses {} and {}. Move its tensors with "
        "to_device beforehand, and give draws in the body a device.",
        open_.op, device.name, node.device.name);
  }

  void check_has_value(const Node& node) const {
    if (node.tracer > open_.serial ||
        (node.tracer == open_.serial && node.kind() == Kind::kTracer)) {
      fail<ValueError>(
          "{}: the body uses a tensor of shape {} that has no value, since it was kept from "
          "another "
          "loop, or a function under vmap or checkpoint. Return it from there instead.",
          open_.op, node.shape);
    }
  }

  const OpenLoop& open_;
  std::vector<Node*> order_;
  std::unordered_map<const Node*, Ref<Node>> copies_;
  ClosedLoop closed_;
};

}  // namespace

std::vector<Node*> nodes_under(std::span<const Ref<Node>> roots, std::uint64_t serial,
                               const NodeSet& leaves) {
  std::vector<Node*> order;
  std::vector<std::pair<Node*, std::size_t>> stack;
  NodeSet seen;
  const auto reach = [&](Node& node) {
    if (!seen.insert(&node).second) return;
    if (node.tracer == serial && !leaves.contains(&node)) {
      stack.emplace_back(&node, 0);
    } else {
      order.push_back(&node);
    }
  };
  for (const Ref<Node>& root : roots) {
    reach(*root);
    while (!stack.empty()) {
      auto& [node, next] = stack.back();
      if (next < node->inputs().size()) {
        reach(*node->inputs()[next++]);
      } else {
        order.push_back(node);
        stack.pop_back();
      }
    }
  }
  return order;
}

Ref<Node> with_inputs(const Node& node, graph::Nodes inputs) {
  auto copy = Ref<Node>::make(node.kind(), node.device, node.dtype, node.shape, std::move(inputs));
  static_cast<graph::Attributes&>(*copy) = node;
  return copy;
}

ClosedLoop close(const OpenLoop& open) { return Closer(open).close(); }

}  // namespace frit::loops
