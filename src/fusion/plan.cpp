#include "fusion/plan.hpp"

#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "fusion/assignments.hpp"
#include "fusion/batches.hpp"
#include "fusion/epilogue.hpp"
#include "fusion/groups.hpp"
#include "fusion/lowering.hpp"

namespace frit::fusion {
namespace {

using graph::Kind;
using NodeSet = std::unordered_set<NodeId>;

Call make_call(const PlanGraph& nodes, const Group& group) {
  const PlanNode& node = nodes[group.roots[0]];
  Call call{.node = group.roots[0], .commits = node.commits, .implementation = node.implementation};
  for (const NodeId id : inputs_in_memory(node)) {
    const PlanNode& input = nodes[id];
    const Access& access = group.reads[call.inputs.size()];
    call.inputs.push_back({input.device, {nodes[access.node].dtype, input.shape}, access});
  }
  if (!node.primitive) return call;
  for (const NodeId id : std::span(node.inputs).last(node.primitive->traits.numbers)) {
    internal_check(nodes[id].kind == Kind::kConstant, "a primitive's number is no constant");
    call.numbers.push_back(id);
  }
  return call;
}

/// A fusion root reaches memory only if it was asked for or a later step reads it.
Step make_step(const PlanGraph& nodes, Group& group, const NodeSet& read_later) {
  const auto is_written = [&](NodeId id) {
    return nodes[id].store || nodes[id].kind == Kind::kDestination || read_later.contains(id);
  };
  const PlanNode& first = nodes[group.roots[0]];
  Step step{.kind = first.kind, .device = first.device, .copies = group.copies, .base = group.base};
  if (group.assignment) step.assignments.push_back(std::move(*group.assignment));
  for (const Access& read : group.reads) {
    if (std::ranges::count(step.reads, read.node) == 0) step.reads.push_back(read.node);
  }
  if (first.kind == Kind::kTransfer || first.kind == Kind::kPrimitive)
    step.call = make_call(nodes, group);
  for (const NodeId id : group.roots) {
    // A GPU must know the address even of a destination without elements.
    const std::int64_t bytes = std::max<std::int64_t>(nodes[id].bytes(), 1);
    if (is_written(id)) step.outputs.push_back({id, bytes, nodes[id].commits});
  }
  for (FusedKernel& kernel : group.kernels) {
    for (const FusedKernel::Result& result : kernel.results) {
      if (is_written(result.node)) kernel.write(result);
    }
    step.launches.push_back(bind_launch(nodes, kernel));
  }
  if (group.matmul) {
    const auto bytes_of = [&](std::size_t input) {
      return nodes[first.inputs[input]].size * element_bytes(nodes[group.reads[input].node].dtype);
    };
    step.launches.push_back(
        {.matmul = std::move(group.matmul),
         .arguments = {0, 0, 0},
         .addresses = {address_of(nodes, 0, group.reads[0]), address_of(nodes, 1, group.reads[1]),
                       address_of(nodes, 2, {group.roots[0]})},
         .bytes = bytes_of(0) + bytes_of(1) + first.bytes()});
  }
  return step;
}

/// The same for a group with an epilogue. Its parts are made as steps of their own, and joined.
Step make_joint_step(const PlanGraph& nodes, Group& group, const NodeSet& read_later) {
  NodeSet wanted{group.roots.back()};
  for (const NodeId id : group.epilogue[0].roots) {
    if (read_later.contains(id)) wanted.insert(id);
  }
  if (group.epilogue.size() > 1)
    wanted.insert({group.epilogue[1].reads[0].node, group.epilogue[1].roots[0]});
  std::vector<Step> parts{make_step(nodes, group, wanted)};
  for (Group& part : group.epilogue) parts.push_back(make_step(nodes, part, wanted));
  return join_steps(nodes, std::move(parts),
                    [&](NodeId id) { return nodes[id].store || read_later.contains(id); });
}

NodeSet memory_of(const std::vector<Alias>& aliases) {
  NodeSet bases;
  for (const Alias& alias : aliases) bases.insert(alias.access.node);
  return bases;
}

/// A result that reaches memory stays there for whatever still refers to it, also if it was turned.
void add_turned_aliases(const PlanGraph& nodes, const NodeSet& written,
                        std::vector<Alias>& aliases) {
  for (NodeId id = 0; id < nodes.size(); ++id) {
    const PlanNode& node = nodes[id];
    if (node.is_turned && node.commits && node.outlives && !node.store && !node.is_root &&
        written.contains(node.inputs[0]))
      aliases.push_back({id, {node.inputs[0], *node.layout}});
  }
}

/// Each alias is committed as soon as its memory is there, which frees what it was made from.
void place_aliases(const std::vector<Alias>& aliases, std::vector<Step>& steps) {
  if (aliases.empty()) return;
  if (steps.empty()) steps.emplace_back();
  std::unordered_map<NodeId, std::size_t> writers;
  for (std::size_t number = 0; number < steps.size(); ++number) {
    for (const Step::Output& output : steps[number].outputs) writers[output.node] = number;
  }
  for (const Alias& alias : aliases) steps[writers[alias.access.node]].aliases.push_back(alias);
}

/// Each slot lets go of its buffer after the last use, so a plan leaves all of them empty.
void find_releases(std::vector<Step>& steps, const NodeSet& aliased) {
  NodeSet used_later;
  for (Step& step : std::views::reverse(steps)) {
    if (used_later.contains(step.base) || aliased.contains(step.base)) step.base = kNoNode;
    const auto use = [&](NodeId id) {
      if (used_later.insert(id).second) step.releases.push_back(id);
    };
    for (const Alias& alias : step.aliases) use(alias.access.node);
    for (const NodeId read : step.reads) use(read);
    for (Step::Output& output : step.outputs) output.is_final = !used_later.contains(output.node);
  }
}

void add_bindings(const PlanGraph& nodes, const NodeSet& read, Plan& plan) {
  const auto binding = [&](NodeId id) { return Plan::Binding{id, nodes[id].origin}; };
  for (NodeId id = 0; id < nodes.size(); ++id) {
    if (nodes[id].kind == Kind::kBuffer && read.contains(id)) plan.buffers.push_back(binding(id));
  }
  std::set<NodeId> constants;
  for (const Step& step : plan.steps) {
    for (const Step::Output& output : step.outputs) plan.nodes.push_back(binding(output.node));
    for (const Alias& alias : step.aliases) plan.nodes.push_back(binding(alias.view));
    if (step.kind == Kind::kPrimitive) plan.nodes.push_back(binding(step.call->node));
    for (const Assignment& each : step.assignments) {
      if (each.is_moving) plan.offsets.push_back(binding(each.node));
    }
    if (step.call) constants.insert(step.call->numbers.begin(), step.call->numbers.end());
    for (const BoundLaunch& launch : step.launches) {
      for (const BoundLaunch::Value& value : launch.values) constants.insert(value.node);
    }
  }
  for (const NodeId id : constants) plan.constants.push_back(binding(id));
}

}  // namespace

Plan make_plan(std::vector<PlanNode> copies) {
  const bool fuse = runtime::settings().fuse;
  Plan plan;
  PlanGraph nodes(lower(std::move(copies), plan.own_nodes), fuse);
  plan.slots = nodes.size();
  auto [groups, aliases] = group_roots(nodes, fuse);
  if (fuse) attach_epilogues(nodes, groups);
  NodeSet read_later = memory_of(aliases);
  for (Group& group : std::views::reverse(groups)) {
    Step step = (group.epilogue.empty() ? make_step : make_joint_step)(nodes, group, read_later);
    if (step.outputs.empty()) continue;
    read_later.insert(step.reads.begin(), step.reads.end());
    plan.steps.push_back(std::move(step));
  }
  std::ranges::reverse(plan.steps);
  add_turned_aliases(nodes, read_later, aliases);
  const NodeSet wanted = memory_of(aliases);
  if (fuse) {
    join_assignments(nodes, wanted, plan.steps);
    batch_small_steps(nodes, plan.steps);
  }
  place_aliases(aliases, plan.steps);
  find_releases(plan.steps, wanted);
  add_bindings(nodes, read_later, plan);
  return plan;
}

}  // namespace frit::fusion
