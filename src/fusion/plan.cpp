#include "fusion/plan.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "fusion/groups.hpp"
#include "fusion/strips.hpp"

namespace frit::fusion {
namespace {

using ItemSet = std::unordered_set<ItemId>;

/// An anchor reaches memory only if it was asked for or a later step reads it.
Step make_step(const Items& items, Group& group, const ItemSet& read_later) {
  const auto is_written = [&](ItemId id) { return items[id].store || read_later.contains(id); };
  const Item& first = items[group.anchors[0]];
  Step step{.kind = first.kind, .device = &first.node->device};
  step.base = group.base;
  for (const Access& read : group.reads) {
    if (std::ranges::count(step.reads, read.item) == 0) step.reads.push_back(read.item);
  }
  if (first.kind == graph::Kind::kTransfer || first.kind == graph::Kind::kCall) {
    for (std::size_t i = 0; i < group.reads.size(); ++i) {
      const Access& source = group.reads[i];
      const graph::Node& node = *items[first.inputs[i]].node;
      const auto size = static_cast<std::int64_t>(size_of(node.dtype));
      step.sources.push_back(
          {&node.device, source.item, source.layout.offset * size, node.bytes()});
    }
  }
  for (const ItemId id : group.anchors) {
    if (is_written(id))
      step.outputs.push_back({id, items[id].node->bytes(), !items[id].node->is_computed()});
  }
  for (Draft& draft : group.drafts) {
    for (const Draft::Result& result : draft.results) {
      if (is_written(result.item)) draft.write(result);
    }
    step.launches.push_back(bind_launch(items, draft));
  }
  if (group.product) {
    const std::int64_t bytes = items[first.inputs[0]].node->bytes() +
                               items[first.inputs[1]].node->bytes() + first.node->bytes();
    step.launches.push_back(
        {.product = std::move(group.product),
         .arguments = {0, 0, 0},
         .addresses = {address_of(items, 0, group.reads[0]), address_of(items, 1, group.reads[1]),
                       address_of(items, 2, {group.anchors[0]})},
         .bytes = bytes});
  }
  return step;
}

void find_last_reads(std::vector<Step>& steps, ItemSet read_later) {
  for (Step& step : std::views::reverse(steps)) {
    if (read_later.contains(step.base)) step.base = kNoItem;
    std::ranges::copy_if(step.reads, std::back_inserter(step.last_reads),
                         [&](ItemId read) { return read_later.insert(read).second; });
  }
}

}  // namespace

Plan make_plan(const Request& request, const PlanOptions& options) {
  Items items(request, options.fuse);
  Grouping grouping = group_anchors(items, options);
  Plan plan{.slots = items.size(), .aliases = std::move(grouping.aliases)};
  ItemSet wanted;
  for (const Plan::Alias& alias : plan.aliases) wanted.insert(alias.access.item);
  ItemSet read_later = wanted;
  for (Group& group : std::views::reverse(grouping.groups)) {
    Step step = make_step(items, group, read_later);
    if (step.outputs.empty()) continue;
    read_later.insert(step.reads.begin(), step.reads.end());
    plan.steps.push_back(std::move(step));
  }
  std::ranges::reverse(plan.steps);
  if (options.fuse) join_in_strips(items, plan.aliases, options.threads, plan.steps);
  find_last_reads(plan.steps, std::move(wanted));
  for (ItemId id = 0; id < items.size(); ++id) {
    if (items[id].kind == graph::Kind::kBuffer && read_later.contains(id))
      plan.inputs.push_back({id, items[id].place});
  }
  return plan;
}

}  // namespace frit::fusion
