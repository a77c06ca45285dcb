// The group that a fusion root starts with. A node that cannot be fused, such as a scatter, keeps
// this first group.

#include <algorithm>
#include <utility>

#include "fusion/assignments.hpp"
#include "fusion/groups.hpp"

namespace frit::fusion {
namespace {

using graph::Kind;

bool is_read_by(const FusedKernel& kernel, const auto& matches) {
  return std::ranges::any_of(kernel.accesses, [&](const Access& access) {
    return access.node != kNoNode && matches(access.node);
  });
}

class FirstGrouper {
 public:
  explicit FirstGrouper(const PlanGraph& nodes) : nodes_(nodes) {}

  GroupAttempt run(NodeId id) {
    const PlanNode& node = nodes_[id];
    Group group{.roots = {id}};
    switch (node.kind) {
      case Kind::kMatmul: plan_matmul(id, group); break;
      case Kind::kOverwrite: plan_overwrite(id, group); break;
      case Kind::kScatter: plan_scatter(id, group); break;
      case Kind::kScan: take(fuse_scan(nodes_, id), group); break;
      case Kind::kPrimitive: plan_primitive(id, group); break;
      case Kind::kTransfer: group.reads.push_back(locate(node.inputs[0], false)); break;
      default: take(fuse_kernel(nodes_, group.roots), group);
    }
    group.collect_reads();
    return {std::move(group), obstacle_};
  }

 private:
  void take(Attempt attempt, Group& group) {
    internal_check(!attempt.kernels.empty() || attempt.obstacle != kNoNode,
                   "a lone root does not fit");
    if (attempt.kernels.empty()) obstacle_ = attempt.obstacle;
    std::ranges::move(attempt.kernels, std::back_inserter(group.kernels));
  }

  /// Adds kernels that copy those boxes of the update's base. Returns the node whose memory holds
  /// the base as the result would, if there is one.
  NodeId copy_base(NodeId id, const std::vector<Box>& boxes, Group& group) {
    const PlanNode& node = nodes_[id];
    const Layout own = contiguous_layout(node.shape);
    for (const Box& box : boxes) take(fuse_copy(nodes_, node.inputs.back(), id, box), group);
    group.copies = group.kernels.size();
    const Access base = follow_views(nodes_, node.shape, {node.inputs.back(), own});
    return nodes_[base.node].is_in_memory() && base.layout == own ? base.node : kNoNode;
  }

  void plan_overwrite(NodeId id, Group& group) {
    const PlanNode& node = nodes_[id];
    if (is_join(node)) return take(fuse_kernel(nodes_, group.roots), group);
    if (node.inputs.size() > base_place(node.kind)) {
      const std::optional<Box> part =
          node.placement == graph::Placement::kMoving ? std::nullopt : box_of_part(nodes_, node);
      group.base = copy_base(
          id, part ? part->complement(node.shape) : std::vector{Box::all_of(node.shape)}, group);
    }
    take(fuse_copy(nodes_, node.inputs[0], id, *node.layout), group);
    if (obstacle_ != kNoNode) return;
    const Assignment& assignment =
        group.assignment.emplace(plan_assignment(nodes_, id, group.base, group.kernels.back()));
    const auto is_in_the_way = [&](const Assignment::Read& read) {
      return read.node == assignment.base && (assignment.is_moving || assignment.collides(read, 0));
    };
    if (assignment.staged.empty() && std::ranges::any_of(assignment.reads, is_in_the_way))
      group.base = kNoNode;
  }

  void plan_scatter(NodeId id, Group& group) {
    const PlanNode& node = nodes_[id];
    const NodeId base = copy_base(id, {Box::all_of(node.shape)}, group);
    take(fuse_scatter(nodes_, id), group);
    if (base == kNoNode || obstacle_ != kNoNode) return;
    const auto is_base = [&](NodeId read) { return read == base; };
    const auto may_be_base = [&](NodeId read) {
      return is_base(read) || (node.may_read_base && nodes_[read].kind == Kind::kBuffer);
    };
    if (is_read_by(group.kernels.back(), may_be_base)) compute_changes_first(node);
    if (!is_read_by(group.kernels.back(), is_base)) group.base = base;
  }

  /// Copying a small change twice beats copying the whole base once.
  void compute_changes_first(const PlanNode& update) {
    for (const NodeId input : std::span(update.inputs).first(base_place(update.kind))) {
      const PlanNode& change = nodes_[input];
      if (!change.is_in_memory() && !change.inputs.empty() && change.size <= update.size / 2)
        obstacle_ = input;
    }
  }

  /// The destinations follow their primitive among the nodes.
  void plan_primitive(NodeId id, Group& group) {
    const PlanNode& call = nodes_[id];
    const graph::PrimitiveTraits& traits = call.primitive->traits;
    for (NodeId output = 1; std::cmp_less_equal(output, call.outputs); ++output)
      group.roots.push_back(id + output);
    for (const NodeId input : inputs_in_memory(call)) {
      const std::size_t number = group.reads.size();
      const bool any_layout = call.implementation
                                  ? (call.implementation->abilities.strided >> number & 1) != 0
                                  : traits.takes_strides;
      group.reads.push_back(locate(input, any_layout, widens_input(call, number)));
    }
    std::size_t initial = group.reads.size();
    for (const std::size_t output : traits.initialized) {
      const NodeId source = call.inputs[initial++];
      if (nodes_[source].size == 0) continue;
      take(fuse_copy(nodes_, source, group.roots[1 + output],
                     contiguous_layout(nodes_[source].shape)),
           group);
    }
  }

  /// Follows the views, and if asked a cast from a half type among them, down to memory.
  Access find_in_memory(const Shape& shape, const Access& start, bool widens) {
    Access found = follow_views(nodes_, shape, start);
    if (const NodeId half = widens ? nodes_.before_widening(found.node) : kNoNode; half != kNoNode)
      found = follow_views(nodes_, shape, {half, found.layout});
    if (!nodes_[found.node].is_in_memory()) obstacle_ = found.node;
    return found;
  }

  /// Where the node's elements are. Unless `any_layout`, they are copied if they are not
  /// contiguous.
  Access locate(NodeId id, bool any_layout, bool widens = false) {
    const Shape& shape = nodes_[id].shape;
    Access found = find_in_memory(shape, {id, contiguous_layout(shape)}, widens);
    if (nodes_[found.node].is_in_memory() && !any_layout && found.node != id &&
        !is_contiguous(shape, found.layout))
      obstacle_ = id;
    return found;
  }

  /// A matmul's operand, taken to have the shape `own`, over the batch axes of `shape` and its own
  /// last two. For a GPU's library, it is copied first unless BLAS can describe it.
  Access locate_operand(NodeId id, const Shape& own, Shape shape) {
    const std::size_t row_axis = shape.size() - 2;
    shape[row_axis] = own[own.size() - 2];
    shape.back() = own.back();
    const bool is_host = nodes_[id].device->is_host();
    Access found = find_in_memory(shape, {id, broadcast_layout(own, shape)}, is_host);
    const Strides& strides = found.layout.strides;
    if (!is_host && nodes_[found.node].is_in_memory() && found.node != id &&
        !runtime::as_blas_matrix(shape[row_axis], shape.back(), strides[row_axis], strides.back()))
      obstacle_ = id;
    return found;
  }

  void plan_matmul(NodeId id, Group& group) {
    const PlanNode& node = nodes_[id];
    if (is_fusing_matmul(node)) return take(fuse_kernel(nodes_, group.roots), group);
    const auto [shape, left_shape] = matmul_shapes(nodes_, node);
    const std::size_t row_axis = shape.size() - 2;
    const Access a = locate_operand(node.inputs[0], left_shape, shape);
    const Access b = locate_operand(node.inputs[1], nodes_[node.inputs[1]].shape, shape);
    group.reads = {a, b};
    group.matmul = {node.dtype,        select_axes(shape, first_axes(row_axis)),
                    shape[row_axis],   shape.back(),
                    left_shape.back(), a.layout.strides,
                    b.layout.strides,  {nodes_[a.node].dtype, nodes_[b.node].dtype}};
  }

  const PlanGraph& nodes_;
  NodeId obstacle_ = kNoNode;
};

}  // namespace

void Group::collect_reads() {
  for (const FusedKernel& kernel : kernels) {
    std::ranges::copy_if(kernel.accesses, std::back_inserter(reads), [&](const Access& access) {
      return access.node != kNoNode && access.node != roots[0];
    });
  }
}

bool Group::is_small_enough() const {
  constexpr std::size_t kMostOperands = 30, kMostOperations = 256;
  constexpr int kMostCost = 1000;
  return std::ranges::all_of(kernels, [](const FusedKernel& kernel) {
    return kernel.accesses.size() + kernel.results.size() <= kMostOperands &&
           kernel.operations.size() <= kMostOperations && kernel.cost <= kMostCost;
  });
}

GroupAttempt group_of(const PlanGraph& nodes, const std::vector<NodeId>& roots) {
  if (roots.size() == 1) return FirstGrouper(nodes).run(roots[0]);
  Group group{.roots = roots, .kernels = fuse_kernel(nodes, roots).kernels};
  group.collect_reads();
  return {std::move(group), kNoNode};
}

}  // namespace frit::fusion
