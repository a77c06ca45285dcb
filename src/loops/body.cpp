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

/// What `nodes_under` lists. It is valid while `graph_mutex` is held, since it numbers the nodes
/// themselves: a loop is closed at every call, and a hash table would double the cost of that.
class Listing {
 public:
  Listing(std::span<const Ref<Node>> roots, std::uint64_t serial, const NodeSet& leaves) {
    std::vector<std::pair<Node*, std::size_t>> stack;
    const auto reach = [&](Node& node) {
      if (contains(node)) return;
      if (node.tracer == serial && (leaves.empty() || !leaves.contains(&node))) {
        stack.emplace_back(&node, 0);
      } else {
        add(node);
      }
    };
    for (const Ref<Node>& root : roots) {
      reach(*root);
      while (!stack.empty()) {
        auto& [node, next] = stack.back();
        if (next < node->inputs().size()) {
          reach(*node->inputs()[next++]);
        } else {
          add(*node);
          stack.pop_back();
        }
      }
    }
  }

  bool contains(const Node& node) const {
    return node.walk_index < std::ssize(nodes) && nodes[node.walk_index] == &node;
  }
  void add(Node& node) {
    node.walk_index = static_cast<std::int32_t>(nodes.size());
    nodes.push_back(&node);
  }

  std::vector<Node*> nodes;
};

Listing list_step(const OpenLoop& open) {
  graph::Nodes roots = open.results;
  if (open.condition) roots.push_back(open.condition);
  NodeSet leaves;
  for (const Binding& slice : open.slices) {
    if (slice.node->kind() != Kind::kTracer) leaves.insert(slice.node.get());
  }
  Listing listing(roots, open.serial, leaves);
  for (const Binding& carry : open.carries) {
    if (!listing.contains(*carry.node)) listing.add(*carry.node);
  }
  return listing;
}

class Closer {
 public:
  explicit Closer(const OpenLoop& open)
      : open_(open), listing_(list_step(open)), copies_(listing_.nodes.size()) {}

  ClosedLoop close() && {
    Loop& loop = closed_.loop;
    add_those_listed(open_.carries);
    loop.carries = closed_.inputs.size();
    add_those_listed(open_.slices);
    loop.scanned = closed_.inputs.size() - loop.carries;
    add_those_listed(open_.fixed);
    for (Node* node : listing_.nodes) copy(*node);
    for (const Ref<Node>& result : open_.results) loop.body.results.push_back(copy_of(*result));
    if (open_.condition) loop.condition = {loop.body.parameters, {copy_of(*open_.condition)}};
    loop.length = open_.length;
    loop.reverse = open_.reverse;
    return std::move(closed_);
  }

 private:
  Ref<Node>& copy_of(const Node& node) { return copies_[node.walk_index]; }

  void add_parameter(const Node& node, Tensor value) {
    check_device(node);
    copy_of(node) = graph::make_tracer(node.device, node.dtype, node.shape, kBodySerial);
    closed_.loop.body.parameters.push_back(copy_of(node));
    closed_.inputs.push_back(std::move(value));
  }

  void add_those_listed(const std::vector<Binding>& bindings) {
    for (const auto& [node, value] : bindings) {
      if (listing_.contains(*node)) add_parameter(*node, tensor::detached(value));
    }
  }

  void copy(Node& node) {
    Ref<Node>& own = copy_of(node);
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
          "another loop, or a function under vmap or checkpoint. Return it from there instead.",
          open_.op, node.shape);
    }
  }

  const OpenLoop& open_;
  // Its handles outlive the lock, since the last on a node may take another.
  ClosedLoop closed_;
  const std::lock_guard<std::mutex> lock_{graph::graph_mutex()};
  Listing listing_;
  std::vector<Ref<Node>> copies_;
};

}  // namespace

std::vector<Node*> nodes_under(std::span<const Ref<Node>> roots, std::uint64_t serial,
                               const NodeSet& leaves) {
  const std::lock_guard lock(graph::graph_mutex());
  return Listing(roots, serial, leaves).nodes;
}

Ref<Node> with_inputs(const Node& node, graph::Nodes inputs) {
  auto copy = Ref<Node>::make(node.kind(), node.device, node.dtype, node.shape, std::move(inputs));
  static_cast<graph::Attributes&>(*copy) = node;
  return copy;
}

ClosedLoop close(const OpenLoop& open) { return Closer(open).close(); }

}  // namespace frit::loops
