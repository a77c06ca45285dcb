#pragma once

// Fuses the work that some roots need into one kernel. The iteration space has its real sizes here;
// `bind_launch` then separates them from the structure.

#include <optional>
#include <vector>

#include "fusion/boxes.hpp"
#include "fusion/kernel_cache.hpp"
#include "fusion/plan_graph.hpp"

namespace frit::fusion {

/// A kernel's path through one operand. Without a node, the kernel only wants the positions.
struct Access {
  NodeId node = kNoNode;
  Layout layout{};
  /// For a part of a complex operand it is 2, and the layout counts parts.
  std::int64_t unit_stride = 1;
};

struct FusedKernel {
  /// The iteration space, and those of its axes that are reduced.
  Shape shape;
  AxisSet reduced = 0;
  std::vector<Operation> operations{};
  std::vector<Access> accesses{};
  /// The parts of constants that the kernel takes as scalar arguments.
  struct ConstantPart {
    NodeId node;
    std::size_t part;
  };
  std::vector<ConstantPart> scalars{};
  /// The roots that it computes, each with its operation and the layout to write it with.
  struct Result {
    NodeId node;
    ir::Id operation;
    Layout layout;
  };
  std::vector<Result> results{};
  /// The nodes that it reads or computes in full, which another kernel might share.
  std::vector<NodeId> covered{};
  int cost = 0;

  ir::Id append(Operation operation);
  ir::Id read(NodeId node, DType type, const Layout& layout);
  /// The int64 that the layout maps each point to.
  ir::Id position(const Layout& layout);
  /// How far `index` steps of `stride` elements go, in parts. The stride is an argument.
  ir::Id distance(ir::Id index, std::int64_t stride, DType type);
  void write(const Result& result);
  /// Adds an access for each part of the dtype, and returns the number of the first.
  std::size_t add_accesses(NodeId node, DType type, const Layout& layout);
};

/// A kernel, or the reason why there is none.
struct Attempt {
  /// Only `fuse_kernel` gives several, one for each box that reads from one part of each join.
  std::vector<FusedKernel> kernels{};
  /// A node that would have to be in memory first, if that is the reason.
  NodeId obstacle = kNoNode;
};

/// One kernel that computes all the roots. For a single one, only an obstacle can prevent it. A
/// matmul among them must come first.
Attempt fuse_kernel(const PlanGraph& nodes, const std::vector<NodeId>& roots);

/// Whether it is a reduction that a kernel can do term by term, so that it need be no root.
bool can_unroll(const PlanGraph& nodes, const PlanNode& node);

/// The shapes with which a matmul is done. One tall matmul is faster than a batch that shares its
/// second matrix, so the first's may be stacked.
struct MatmulShapes {
  Shape result, left;
};
MatmulShapes matmul_shapes(const PlanGraph& nodes, const PlanNode& matmul);

/// A kernel that computes `source` and writes it into `target` with that layout.
Attempt fuse_copy(const PlanGraph& nodes, NodeId source, NodeId target, const Layout& layout);
/// The same for one box of a target of the source's shape.
Attempt fuse_copy(const PlanGraph& nodes, NodeId source, NodeId target, const Box& box);

/// The kernel of a scan, and the one that puts a scatter's source into a copy of its base.
Attempt fuse_scan(const PlanGraph& nodes, NodeId id);
Attempt fuse_scatter(const PlanGraph& nodes, NodeId id);

/// Follows `access`, which walks `shape`, down through views. Stops at the first node that is in
/// memory or is no view, or at a view that the layout cannot be carried through.
template <typename Nodes>
Access follow_views(const Nodes& nodes, const Shape& shape, Access access) {
  for (;;) {
    const PlanNode& node = nodes[access.node];
    if (node.kind != graph::Kind::kView || node.is_root) return access;
    std::optional<Layout> below = compose(shape, access.layout, node.shape, *node.layout);
    if (!below) return access;
    access = {node.inputs[0], std::move(*below)};
  }
}

}  // namespace frit::fusion
