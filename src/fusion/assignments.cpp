#include "fusion/assignments.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace frit::fusion {
namespace {

/// The layout in whole elements, and not in the parts of complex ones.
Layout in_elements(const Access& access) {
  Layout layout{access.layout.strides, access.layout.offset / access.unit_stride};
  for (std::int64_t& stride : layout.strides) stride /= access.unit_stride;
  return layout;
}

/// The value goes to scratch memory, for which the source's slot stands, and from there to its
/// place.
std::vector<BoundLaunch> staged(const PlanGraph& nodes, NodeId source, const FusedKernel& write) {
  const Layout scratch = contiguous_layout(write.shape);
  FusedKernel compute = write, move{write.shape};
  compute.write({source, write.results[0].operation, scratch});
  const auto [target, operation, layout] = write.results[0];
  move.write({target, move.read(source, nodes[source].dtype, scratch), layout});
  return {bind_launch(nodes, compute), bind_launch(nodes, move)};
}

bool is_small(const Assignment& assignment) {
  constexpr std::int64_t kMostBytes = std::int64_t{64} << 10;
  return element_count(assignment.shape) * assignment.element_size <= kMostBytes;
}

}  // namespace

bool Assignment::collides(const Read& read, std::int64_t distance) const {
  const Layout from{read.layout.strides, read.layout.offset + distance};
  return read.is_anywhere || (from != layout && may_overlap(shape, from, layout));
}

Assignment plan_assignment(const PlanGraph& nodes, NodeId id, NodeId base,
                           const FusedKernel& write) {
  const PlanNode& node = nodes[id];
  Assignment assignment{.node = id,
                        .base = base,
                        .source = node.inputs[0],
                        .is_moving = node.placement == graph::Placement::kMoving,
                        .shape = write.shape,
                        .layout = write.results[0].layout,
                        .element_size = element_bytes(node.dtype)};
  bool may_read_base = false;
  for (const Operation& operation : write.operations) {
    if (!is_access(operation.op)) continue;
    const Access& access = write.accesses[operation.immediate];
    const PlanNode& input = nodes[access.node];
    // A slice of a computed tensor is a node of its own, in the same buffer.
    if (access.node != base && input.kind != graph::Kind::kBuffer) continue;
    may_read_base |=
        access.node == base || (base != kNoNode && nodes[base].kind == graph::Kind::kBuffer);
    assignment.reads.push_back({access.node, in_elements(access),
                                operation.op == ir::Op::kGather || input.dtype != node.dtype});
  }
  if (assignment.is_moving && may_read_base && !nodes[assignment.source].is_in_memory())
    assignment.staged = staged(nodes, assignment.source, write);
  return assignment;
}

void join_assignments(const PlanGraph& nodes, const std::unordered_set<NodeId>& aliased,
                      std::vector<Step>& steps) {
  constexpr std::size_t kMostJoined = 16;
  std::unordered_map<NodeId, int> readers;
  for (const Step& step : steps) {
    for (const NodeId id : step.reads) ++readers[id];
  }
  const auto can_join = [&](const Step& first, const Step& next) {
    if (first.assignments.empty() || next.assignments.empty()) return false;
    const NodeId between = first.outputs[0].node;
    const PlanNode& last = nodes[next.outputs[0].node];
    // They must be a chain in the pending graph too, so that a part of it can be committed.
    return next.base == between && last.inputs[1] == between && last.commits &&
           nodes[between].commits && !nodes[between].store && !aliased.contains(between) &&
           readers[between] == 1 && std::ranges::count(next.reads, first.base) == 0 &&
           first.assignments.size() < kMostJoined && is_small(next.assignments[0]);
  };
  std::vector<Step> joined;
  for (Step& step : steps) {
    if (joined.empty() || !can_join(joined.back(), step)) {
      joined.push_back(std::move(step));
      continue;
    }
    Step& first = joined.back();
    for (const NodeId id : step.reads) {
      if (id != step.base && std::ranges::count(first.reads, id) == 0) first.reads.push_back(id);
    }
    first.outputs = step.outputs;
    first.launches.push_back(std::move(step.launches.back()));
    first.assignments.push_back(std::move(step.assignments[0]));
  }
  steps = std::move(joined);
}

}  // namespace frit::fusion
