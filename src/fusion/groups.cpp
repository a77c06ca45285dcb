// Fusion roots are taken inputs first. Each starts a group, which then absorbs those that it reads
// from and those that walk the same data, whenever one kernel can be made for both and the groups
// can still be put in order.

#include "fusion/groups.hpp"

#include <algorithm>
#include <functional>
#include <utility>

namespace frit::fusion {
namespace {

constexpr std::size_t kNoGroup = ~std::size_t{0};

class Grouper {
 public:
  Grouper(PlanGraph& nodes, bool fuse)
      : nodes_(nodes), fuse_(fuse), facts_(static_cast<std::size_t>(nodes.size())) {}

  Grouping run() {
    Grouping result;
    for (const NodeId id : nodes_.in_running_order()) {
      if (nodes_[id].is_root && facts(id).owner == kNoGroup) place(id);
    }
    // Last first, since a view may need an earlier one copied, which is then no alias itself.
    for (NodeId id = nodes_.size(); id-- > 0;) {
      const PlanNode& node = nodes_[id];
      if (!node.store || node.is_root) continue;
      const Access found = follow_views(nodes_, node.shape, {id, contiguous_layout(node.shape)});
      if (!nodes_[found.node].is_in_memory()) place(found.node);
      result.aliases.push_back({id, found});
    }
    for (std::size_t number = 0; number < entries_.size(); ++number) {
      if (find(number) == number) result.groups.push_back(std::move(entries_[number].group));
    }
    if (fuse_) absorb_inputs(nodes_, result);
    improve_order(nodes_, result.groups);
    return result;
  }

 private:
  /// A group's number is its place in the order. Two that merge take one of their two numbers.
  struct Entry {
    Group group;
    std::size_t merged_into;
    /// The groups that read its results.
    std::vector<std::size_t> readers{};
    bool can_merge = false;
  };

  struct Facts {
    std::size_t owner = kNoGroup;
    /// The latest group that walks over all of it.
    std::size_t last_cover = kNoGroup;
    /// For an update, the base of the first update in its chain.
    NodeId first_base = kNoNode;
  };

  Facts& facts(NodeId id) { return facts_[id]; }

  std::size_t find(std::size_t number) {
    while (entries_[number].merged_into != number) {
      number = entries_[number].merged_into = entries_[entries_[number].merged_into].merged_into;
    }
    return number;
  }

  /// Makes the node a fusion root with a group. Inputs that must be in memory get theirs first.
  void place(NodeId first) {
    std::vector<NodeId> waiting{first};
    while (!waiting.empty()) {
      const NodeId id = waiting.back();
      nodes_[id].is_root = true;
      auto [group, obstacle] = group_of(nodes_, {id});
      if (obstacle == kNoNode) {
        waiting.pop_back();
        add_group(id, std::move(group));
      } else {
        internal_check(!nodes_[obstacle].is_in_memory(), "a kernel cannot be made");
        waiting.push_back(obstacle);
      }
    }
  }

  void add_group(NodeId id, Group group) {
    const PlanNode& node = nodes_[id];
    if (group.base != kNoNode) facts(id).first_base = first_base_of(group.base);
    std::size_t number = entries_.size();
    const bool can_merge = fuse_ && (!stands_alone(node.kind) || is_fusing_matmul(node));
    entries_.push_back({.group = std::move(group), .merged_into = number, .can_merge = can_merge});
    for (const NodeId root : entries_.back().group.roots) facts(root).owner = number;
    note_reads(number);
    if (!can_merge || node.kind == graph::Kind::kMatmul) return;
    for (const std::size_t other : candidates_for(number))
      number = try_to_merge(number, find(other));
    for (const NodeId each : entries_[number].group.kernels[0].covered)
      facts(each).last_cover = number;
  }

  void note_reads(std::size_t number) {
    for (const Access& read : entries_[number].group.reads) {
      const std::size_t owner = facts(read.node).owner;
      if (owner == kNoGroup) continue;
      std::vector<std::size_t>& readers = entries_[find(owner)].readers;
      if (readers.empty() || readers.back() != number) readers.push_back(number);
    }
  }

  /// The groups that it reads from, and then those that walk the same data; each latest first.
  std::vector<std::size_t> candidates_for(std::size_t number) {
    std::vector<std::size_t> candidates;
    const auto add = [&](std::size_t other) {
      if (other != kNoGroup && std::ranges::count(candidates, find(other)) == 0)
        candidates.push_back(find(other));
    };
    const Group& group = entries_[number].group;
    for (const Access& read : group.reads) add(facts(read.node).owner);
    std::ranges::sort(candidates, std::greater());
    const auto producers = std::ssize(candidates);
    for (const NodeId each : group.kernels[0].covered) add(facts(each).last_cover);
    std::sort(candidates.begin() + producers, candidates.end(), std::greater());
    return candidates;
  }

  /// Whether a group other than `partner` reads its results, so that it cannot run any later.
  bool is_pinned(std::size_t number, std::size_t partner) {
    return std::ranges::any_of(entries_[number].readers, [&](std::size_t reader) {
      return find(reader) != number && find(reader) != partner;
    });
  }

  NodeId first_base_of(NodeId id) {
    return facts(id).first_base == kNoNode ? id : facts(id).first_base;
  }

  /// Whether they read one tensor before and after an update. As one kernel they would need both at
  /// once, and the update could not be made in place.
  bool read_different_versions(const Group& a, const Group& b) {
    return std::ranges::any_of(a.reads, [&](const Access& first) {
      return std::ranges::any_of(b.reads, [&](const Access& second) {
        return first.node != second.node && first_base_of(first.node) == first_base_of(second.node);
      });
    });
  }

  /// A GPU does not move work forward that its users could do, such as an activation's derivative
  /// to the forward pass. Writing and reading the result would take longer than reading its inputs
  /// again. Nor does the CPU with work on halves, which are there to save memory.
  bool is_better_left_to_users(const Group& group) const {
    return std::ranges::all_of(group.roots, [&](NodeId id) {
      const PlanNode& node = nodes_[id];
      if (!node.device->is_host()) return node.is_optional;
      return node.is_from_halves && (node.is_optional || (node.dtype == float32 && !node.store));
    });
  }

  /// A GPU takes a long row in several launches, each with few threads for each column. A last pass
  /// that only writes is quicker as an element-wise kernel.
  bool ends_long_rows_with_writes(const Group& group) const {
    constexpr std::int64_t kLongRow = std::int64_t{2} * ir::kReduceBlock;
    const FusedKernel& kernel = group.kernels[0];
    const std::int64_t length = element_count(select_axes(kernel.shape, kernel.reduced));
    if (nodes_[group.roots[0]].device->is_host() || length <= kLongRow) return false;
    std::vector<bool> follows_reduction;
    for (const Operation& operation : kernel.operations) {
      follows_reduction.push_back(operation.op == ir::Op::kReduce ||
                                  std::ranges::any_of(operation.operands, [&](ir::Id id) -> bool {
                                    return follows_reduction[id];
                                  }));
    }
    return std::ranges::any_of(kernel.results, [&](const FusedKernel::Result& result) {
      return follows_reduction[result.operation] &&
             nodes_[result.node].size == element_count(kernel.shape);
    });
  }

  /// Returns the number of the group that `own`'s roots are in afterwards.
  std::size_t try_to_merge(std::size_t own, std::size_t other) {
    if (own == other || !entries_[other].can_merge) return own;
    if (read_different_versions(entries_[own].group, entries_[other].group)) return own;
    const auto [earlier, later] = std::minmax(own, other);
    const std::size_t target = is_pinned(earlier, later) ? earlier : later;
    if (target != own && is_better_left_to_users(entries_[own].group)) return own;
    std::vector<NodeId> roots = entries_[earlier].group.roots;
    const std::vector<NodeId>& more = entries_[later].group.roots;
    roots.insert(roots.end(), more.begin(), more.end());
    std::ranges::sort(roots, {}, [&](NodeId id) {
      return std::pair(nodes_[id].kind != graph::Kind::kMatmul, id);
    });
    Group merged = group_of(nodes_, roots).group;
    if (merged.kernels.empty() || !merged.is_small_enough() || ends_long_rows_with_writes(merged))
      return own;
    for (const Access& read : merged.reads) {
      if (!nodes_[read.node].is_root) continue;
      const std::size_t owner = facts(read.node).owner;
      if (owner == kNoGroup || find(owner) >= target) return own;
    }
    Entry& absorbed = entries_[earlier + later - target];
    Entry& survivor = entries_[target];
    survivor.group = std::move(merged);
    survivor.readers.insert(survivor.readers.end(), absorbed.readers.begin(),
                            absorbed.readers.end());
    absorbed = {.group = {}, .merged_into = target};
    note_reads(target);
    return target;
  }

  PlanGraph& nodes_;
  bool fuse_;
  std::vector<Facts> facts_;
  std::vector<Entry> entries_;
};

}  // namespace

Grouping group_roots(PlanGraph& nodes, bool fuse) { return Grouper(nodes, fuse).run(); }

}  // namespace frit::fusion
