// Three kinds of fusion root give that up here, and move into their only reader:
//
// - A stencil's input, if computing it at each place is quicker than storing it.
// - A part of an assignment's value that is a root only for its size. Assignments never merge.
// - A reduction over a short row that another reduction reads. The reader unrolls it.

#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_map>
#include <utility>

#include "fusion/groups.hpp"

namespace frit::fusion {
namespace {

/// The cost, for each element, that takes as long as writing and reading a result.
int cost_of_storing(const PlanNode& node) {
  constexpr std::int64_t kFitsNearCache = std::int64_t{256} << 10, kFitsFarCache = 8 << 20;
  if (!node.device->is_host() || node.bytes() > kFitsFarCache) return 48;
  return node.bytes() > kFitsNearCache ? 12 : 0;
}

/// That of the whole group. A load costs about as much as an addition.
double time_of(const Group& group) {
  double time = 0;
  const std::size_t spared = group.base == kNoNode ? 0 : group.copies;
  for (const FusedKernel& kernel : std::span(group.kernels).subspan(spared)) {
    const auto cost = static_cast<double>(kernel.cost + std::ssize(kernel.accesses));
    time += cost * static_cast<double>(element_count(kernel.shape));
  }
  return time;
}

class Absorber {
 public:
  Absorber(PlanGraph& nodes, Grouping& grouping) : nodes_(nodes), groups_(grouping.groups) {
    for (Group& group : groups_) {
      for (const NodeId id : group.roots) writers_[id] = &group;
      note_reads(group);
    }
    for (const Alias& alias : grouping.aliases) readers_[alias.access.node].insert(nullptr);
  }

  void run() {
    for (Group& group : std::views::reverse(groups_)) {
      if (group.roots.empty()) continue;
      const graph::Kind kind = nodes_[group.roots[0]].kind;
      if (stands_alone(kind) && kind != graph::Kind::kOverwrite) continue;
      while (absorb_an_input(group)) note_reads(group);
    }
    std::erase_if(groups_, [](const Group& group) { return group.roots.empty(); });
  }

 private:
  void note_reads(const Group& group) {
    for (const Access& read : group.reads) readers_[read.node].insert(&group);
  }

  /// Whether its results need not be in memory, and no other group reads them.
  bool serves_only(const Group& input, const Group& reader) {
    return std::ranges::all_of(input.roots, [&](NodeId id) {
      const std::set<const Group*>& readers = readers_[id];
      return (nodes_[id].is_optional || can_unroll(nodes_, nodes_[id])) && !nodes_[id].store &&
             readers.size() == readers.count(&reader);
    });
  }

  static bool may_gain(const PlanNode& input, const Group& reader, bool is_repeated) {
    const FusedKernel& kernel = reader.kernels.back();
    if (input.kind == graph::Kind::kReduce)
      return kernel.reduced != 0 && input.size == element_count(kernel.shape);
    return is_repeated ? cost_of_storing(input) > 0 : reader.assignment.has_value();
  }

  bool absorb_an_input(Group& group) {
    std::set<NodeId> seen, candidates;
    for (const Access& read : group.kernels.back().accesses) {
      if (!writers_.contains(read.node)) continue;
      const bool is_repeated = !seen.insert(read.node).second;
      if (may_gain(nodes_[read.node], group, is_repeated)) candidates.insert(read.node);
    }
    return std::ranges::any_of(std::views::reverse(candidates), [&](NodeId id) {
      return serves_only(*writers_[id], group) && absorb(*writers_[id], group);
    });
  }

  bool absorb(Group& input, Group& group) {
    // Folding a short row's lanes takes about as long as this.
    constexpr double kCostOfFold = 16;
    double allowed = time_of(input) + time_of(group);
    for (const NodeId id : input.roots) {
      nodes_[id].is_root = false;
      if (!readers_[id].empty())
        allowed += cost_of_storing(nodes_[id]) * static_cast<double>(nodes_[id].size);
      if (nodes_[id].kind == graph::Kind::kReduce)
        allowed += kCostOfFold * static_cast<double>(nodes_[id].size);
    }
    auto [fused, obstacle] = group_of(nodes_, group.roots);
    // A node that the group computed for itself may since have become a later group's root.
    const auto comes_too_late = [&](const Access& read) {
      const auto writer = writers_.find(read.node);
      return writer != writers_.end() && writer->second >= &group;
    };
    if (std::ranges::any_of(fused.reads, comes_too_late) || obstacle != kNoNode ||
        fused.kernels.empty() || !fused.is_small_enough() || time_of(fused) >= allowed) {
      for (const NodeId id : input.roots) nodes_[id].is_root = true;
      return false;
    }
    for (const Access& read : input.reads) readers_[read.node].erase(&input);
    group = std::move(fused);
    input = {};
    return true;
  }

  PlanGraph& nodes_;
  std::vector<Group>& groups_;
  std::unordered_map<NodeId, Group*> writers_;
  std::unordered_map<NodeId, std::set<const Group*>> readers_;
};

}  // namespace

void absorb_inputs(PlanGraph& nodes, Grouping& grouping) {
  if (grouping.groups.size() > 1) Absorber(nodes, grouping).run();
}

}  // namespace frit::fusion
