#include "fusion/lowering.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "fusion/lowerer.hpp"

namespace frit::fusion {
namespace {

using graph::Kind;

/// Its inputs are places in the walk. A strided buffer has its strides as a layout.
PlanNode copy_of(const graph::Visit& visit, Origin origin) {
  const graph::Node& node = *visit.node;
  PlanNode copy;
  if (visit.kind != Kind::kBuffer) {
    static_cast<graph::Attributes&>(copy) = node;
  } else if (const Strides* strides = node.storage().strides.get()) {
    copy.layout = std::make_shared<Layout>(Layout{*strides});
  }
  if (visit.kind == Kind::kOverwrite && node.placement == graph::Placement::kMoving)
    copy.layout = std::make_shared<Layout>(Layout{node.layout->strides});
  copy.kind = visit.kind;
  copy.device = &node.device;
  copy.dtype = node.dtype;
  copy.shape = node.shape;
  copy.size = node.size;
  for (const std::int32_t input : visit.inputs()) copy.inputs.push_back(input);
  copy.origin = origin;
  copy.commits = origin >= 0 && visit.kind != Kind::kBuffer;
  return copy;
}

}  // namespace

std::vector<NodeId> Lowerer::add_all(std::vector<PlanNode> copies, std::vector<NodeId> ids) {
  for (std::size_t place = 0; place < copies.size(); ++place) {
    if (ids[place] != kNoNode) continue;
    PlanNode& node = copies[place];
    const std::vector<NodeId> destinations(node.inputs.end() - node.outputs, node.inputs.end());
    node.inputs.resize(node.inputs.size() - node.outputs);
    for (NodeId& input : node.inputs) input = ids[input];
    if (node.kind != Kind::kPrimitive) {
      ids[place] = add(std::move(node));
      continue;
    }
    std::vector<NodeId> outputs;
    for (const NodeId each : destinations) outputs.push_back(ids[each]);
    add_primitive(std::move(node), outputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) ids[destinations[i]] = outputs[i];
  }
  return ids;
}

NodeId Lowerer::push(PlanNode node) {
  nodes.push_back(std::move(node));
  return static_cast<NodeId>(nodes.size() - 1);
}

NodeId Lowerer::add(PlanNode node) {
  if (node.kind == Kind::kOutput) {
    turn_into_view(node, node.inputs[0]);
  } else if (node.kind == Kind::kBuffer && node.layout) {
    node.inputs = {push(node)};
    node.kind = Kind::kView;
  } else if (node.kind == Kind::kMatmul) {
    lower_matmul(node);
  } else if (node.formula == &graph::kConversion && is_half(node.dtype)) {
    skip_round_trip(node);
  }
  if (node.formula != &graph::kConversion || !is_half(node.dtype) || node.store)
    return add_lowered(std::move(node));
  // Under autocast, each matmul that reads a value asks for its own rounding of it.
  const auto [first, is_new] = roundings_.try_emplace({node.inputs[0], node.dtype});
  if (is_new) return first->second = add_lowered(std::move(node));
  turn_into_view(node, first->second);
  return add_lowered(std::move(node));
}

NodeId Lowerer::add_lowered(PlanNode node) {
  if (node.kind == Kind::kView) join_views(node);
  keep_channels_last(node);
  return push(std::move(node));
}

/// `outputs` are the destinations, which it replaces with the nodes that have the results.
void Lowerer::add_primitive(PlanNode call, std::vector<NodeId>& outputs) {
  const graph::Nodes tracers = tracers_for(call.inputs);
  graph::Primitive::Choice choice =
      call.primitive->choose(tracers, !call.inputs.empty() && is_channels_last(call.inputs[0]));
  if (!choice.decomposition.empty()) {
    outputs = splice(call.inputs, tracers, choice.decomposition, outputs);
    return;
  }
  call.implementation = std::move(choice.implementation);
  call.store = false;  // Only its outputs can be wanted.
  if (call.device->is_host()) {
    for (NodeId& input : call.inputs) input = widen_afresh(input);
  }
  const NodeId id = push(std::move(call));
  for (NodeId& output : outputs) {
    PlanNode destination = nodes[output];
    destination.kind = Kind::kDestination;  // Another thread may be committing the call.
    destination.inputs = {id};
    output = push(std::move(destination));
  }
}

/// Two transposes that undo each other can then be flattened, though neither could be by itself.
void Lowerer::join_views(PlanNode& view) const {
  const PlanNode& input = nodes[view.inputs[0]];
  if (input.kind != Kind::kView || input.store || is_contiguous(input.shape, *input.layout)) return;
  const auto joined = compose(view.shape, *view.layout, input.shape, *input.layout);
  if (joined && is_contiguous(view.shape, *joined)) turn_into_view(view, input.inputs[0], *joined);
}

/// Where a value is widened and then rounded again, reads the original. If lowering has widened it
/// and history keeps the wide value, that gets the rounded one stored instead, at half the size.
void Lowerer::skip_round_trip(PlanNode& rounding) {
  std::vector<NodeId> views;
  NodeId id = rounding.inputs[0];
  for (; nodes[id].kind == Kind::kView; id = nodes[id].inputs[0]) views.push_back(id);
  const PlanNode& widening = nodes[id];
  const bool is_callers_own = widening.origin >= 0 && rounding.origin >= 0;
  if (widening.formula != &graph::kConversion || widening.dtype != float32 ||
      nodes[widening.inputs[0]].dtype != rounding.dtype || (is_callers_own && rounding.store))
    return;
  const bool replaces_wide_value = widening.origin < 0 && (rounding.outlives || rounding.store);
  id = widening.inputs[0];
  for (const NodeId each : std::views::reverse(views)) {
    if (replaces_wide_value && nodes[each].outlives) nodes[each].store = false;
    const PlanNode view = nodes[each];
    id = add_view(id, view.shape, *view.layout);
  }
  turn_into_view(rounding, id);
  rounding.store |= rounding.outlives && !is_callers_own;
}

/// If it is a widened half type, or a view of one, a copy for one user. The forward and the
/// backward pass then share only the half type.
NodeId Lowerer::widen_afresh(NodeId id) {
  PlanNode copy = nodes[id];
  if (copy.store) return id;
  if (copy.kind == Kind::kView) {
    copy.inputs[0] = widen_afresh(copy.inputs[0]);
    if (copy.inputs == nodes[id].inputs) return id;
  } else if (copy.formula != &graph::kConversion || copy.dtype != float32 ||
             !is_half(nodes[copy.inputs[0]].dtype)) {
    return id;
  }
  copy.commits = copy.outlives = copy.is_turned = false;
  return push(std::move(copy));
}

graph::Nodes Lowerer::tracers_for(const std::vector<NodeId>& inputs) const {
  graph::Nodes tracers;
  for (const NodeId id : inputs)
    tracers.push_back(graph::make_tracer(*nodes[id].device, nodes[id].dtype, nodes[id].shape, 1));
  return tracers;
}

/// Adds the graph of `results`, with the inputs for the tracers, and returns their ids. They must
/// have the types of `models`.
std::vector<NodeId> Lowerer::splice(const std::vector<NodeId>& inputs, const graph::Nodes& tracers,
                                    const graph::Nodes& results,
                                    const std::vector<NodeId>& models) {
  std::vector<PlanNode> copies;
  std::vector<NodeId> ids = inputs, places;
  {
    const std::lock_guard lock(graph::graph_mutex());
    graph::Walk walk;
    for (const Ref<graph::Node>& each : tracers) walk.add(*each);
    for (const Ref<graph::Node>& each : results) places.push_back(walk.add(*each));
    for (const graph::Visit& visit : walk) {
      copies.push_back(copy_of(visit, ~static_cast<Origin>(own_nodes_.size())));
      own_nodes_.emplace_back(visit.node);
    }
  }
  ids.resize(copies.size(), kNoNode);
  ids = add_all(std::move(copies), std::move(ids));
  for (NodeId& each : places) each = ids[each];
  const auto agree = [&](NodeId a, NodeId b) {
    return nodes[a].dtype == nodes[b].dtype && nodes[a].shape == nodes[b].shape;
  };
  internal_check(models.empty() || std::ranges::equal(places, models, agree),
                 "a primitive's decomposition does not give its output types");
  return places;
}

NodeId Lowerer::splice(const std::vector<NodeId>& inputs, const Decomposition& decomposition) {
  const graph::Nodes tracers = tracers_for(inputs);
  return splice(inputs, tracers, {decomposition(tracers)}, {})[0];
}

NodeId Lowerer::add_view(NodeId base, const Shape& shape, const Layout& layout) {
  PlanNode view;
  view.device = nodes[base].device;
  view.dtype = nodes[base].dtype;
  view.origin = nodes[base].origin;
  view.shape = shape;
  view.size = element_count(shape);
  turn_into_view(view, base, layout);
  return push(std::move(view));
}

void Lowerer::turn_into_view(PlanNode& node, NodeId base, const Layout& layout) {
  static_cast<graph::Attributes&>(node) = {.layout = std::make_shared<Layout>(layout)};
  node.kind = Kind::kView;
  node.inputs = {base};
}

void Lowerer::turn_into_view(PlanNode& node, NodeId base) {
  turn_into_view(node, base, contiguous_layout(node.shape));
}

Access Lowerer::under_views(NodeId id, const Shape& shape) const {
  return follow_views(nodes, shape, {id, contiguous_layout(shape)});
}

std::vector<PlanNode> copy_graph(const Request& request) {
  std::vector<PlanNode> copies;
  copies.reserve(request.demands.size());
  for (std::int32_t place = 0; place < request.walk.size(); ++place) {
    PlanNode& copy = copies.emplace_back(copy_of(request.walk[place], place));
    copy.store = request.demand(place).store;
    copy.outlives = request.demand(place).outlives;
  }
  return copies;
}

std::vector<PlanNode> lower(std::vector<PlanNode> copies,
                            std::vector<Ref<graph::Node>>& own_nodes) {
  Lowerer lowerer(own_nodes);
  const std::size_t count = copies.size();
  lowerer.nodes.reserve(count);
  lowerer.add_all(std::move(copies), std::vector(count, kNoNode));
  return std::move(lowerer.nodes);
}

}  // namespace frit::fusion
