// All that a kernel is specialised on is decided here: which strides are 0, which of those along
// the lanes are 1, the axis that the lanes follow, and whether rows are long or interleaved.

#include <algorithm>
#include <map>

#include "fusion/plan.hpp"

namespace frit::fusion {
namespace {

using ir::Op;

/// Fewer neighbours than this leave most of a vector empty, so lanes follow the other axis.
constexpr std::int64_t kFewLanes = 8;

struct Axis {
  std::int64_t extent;
  std::vector<std::int64_t> strides;  // One per operand.
};

/// The kernel's kept or reduced axes, with neighbours that every operand walks as one merged.
std::vector<Axis> merged_axes(const FusedKernel& kernel, bool reduced) {
  std::vector<Axis> axes;
  for (std::size_t number = 0; number < kernel.shape.size(); ++number) {
    if (has_axis(kernel.reduced, number) != reduced || kernel.shape[number] == 1) continue;
    Axis axis{kernel.shape[number], {}};
    for (const Access& access : kernel.accesses)
      axis.strides.push_back(access.layout.strides[number]);
    const auto follows = [&](std::int64_t outer, std::int64_t inner) {
      return outer == inner * axis.extent;
    };
    if (!axes.empty() && std::ranges::equal(axes.back().strides, axis.strides, follows)) {
      axis.extent *= axes.back().extent;
      axes.pop_back();
    }
    axes.push_back(std::move(axis));
  }
  return axes;
}

Axis unit_axis(const FusedKernel& kernel) {
  return {1, std::vector<std::int64_t>(kernel.accesses.size(), 0)};
}

/// Whether lanes should run along the rows, judged by which axis more operands are consecutive on.
/// Only the consecutive axis's extent counts, so that the other may be a batch of any size.
bool lanes_along_rows(const FusedKernel& kernel, const Axis& kept, const Axis& reduced,
                      bool one_reduced_axis) {
  for (const Operation& operation : kernel.operations) {
    // A contraction adds in long chains, which leaves nothing for lanes along the row to do.
    if (operation.op == Op::kContract) return false;
    if (needs_order(operation.op)) {
      return kept.extent < kFewLanes / 2 ||
             kept.strides[operation.immediate] != kernel.accesses[operation.immediate].unit_stride;
    }
  }
  int votes_to_cross = 0;
  for (std::size_t i = 0; i < kept.strides.size(); ++i) {
    const std::int64_t unit = kernel.accesses[i].unit_stride;
    // One that is the same along either axis is small, and any way of reading it will do.
    if (reduced.strides[i] == 0 || kept.strides[i] == 0) continue;
    if (reduced.strides[i] == unit) --votes_to_cross;
    if (kept.strides[i] == unit) ++votes_to_cross;
  }
  if (votes_to_cross > 0) return kept.extent < kFewLanes / 2;
  return kept.extent == 1 || !one_reduced_axis || reduced.extent >= kFewLanes;
}

/// Whether some work on a row's elements needs a reduction of that row.
bool has_several_passes(const FusedKernel& kernel) {
  struct Needs {
    bool elements = false;
    bool reduction = false;
  };
  std::vector<Needs> needs;
  for (const Operation& operation : kernel.operations) {
    Needs own;
    for (const ir::Id operand : operation.operands) {
      own.elements |= needs[operand].elements;
      own.reduction |= needs[operand].reduction;
    }
    if (is_access(operation.op) || operation.op == Op::kPosition) {
      const Strides along_row =
          select_axes(kernel.accesses[operation.immediate].layout.strides, kernel.reduced);
      own.elements |= along_row != Strides::filled(along_row.size(), 0);
    }
    if (own.reduction && (own.elements || is_reduction(operation.op))) return true;
    needs.push_back(is_reduction(operation.op) ? Needs{.reduction = true} : own);
  }
  return false;
}

bool are_rows_interleaved(const FusedKernel& kernel, const Axis& kept, const Axis& reduced) {
  constexpr std::int64_t kLeastWithValues = 1024;
  const bool can_spread =
      kept.extent <= ir::kFewRowsWithValues && reduced.extent >= kLeastWithValues;
  if (kept.extent == 1 || kept.extent > ir::kFewRows || (!can_spread && has_several_passes(kernel)))
    return false;
  bool reads_across = false;
  for (const Operation& operation : kernel.operations) {
    if (operation.op == Op::kContract || needs_order(operation.op)) return false;
    if (!is_access(operation.op) && operation.op != Op::kPosition) continue;
    const std::int64_t across = kept.strides[operation.immediate];
    const std::int64_t along = reduced.strides[operation.immediate];
    if (along == 0 && (operation.op == Op::kOutput || (operation.op == Op::kInput && can_spread)))
      continue;
    if (along != across * kept.extent) return false;
    reads_across |= across != 0;
  }
  return reads_across;
}

ir::Space choose_space(const FusedKernel& kernel, std::vector<Axis>& axes) {
  axes = merged_axes(kernel, false);
  if (axes.empty()) axes.push_back(unit_axis(kernel));
  std::vector<Axis> reduced = merged_axes(kernel, true);
  if (reduced.empty() && kernel.reduced != 0) reduced.push_back(unit_axis(kernel));
  ir::Space space{.kept_rank = axes.size(),
                  .reduced_rank = reduced.size(),
                  .lane_axis = axes.size() - 1,
                  .operands = {},
                  .scalars = kernel.scalars.size()};
  space.interleaved_rows =
      axes.size() == 1 && reduced.size() == 1 && are_rows_interleaved(kernel, axes[0], reduced[0]);
  if (!reduced.empty() && !space.interleaved_rows &&
      lanes_along_rows(kernel, axes.back(), reduced.back(), reduced.size() == 1)) {
    space.lane_axis = space.rank() - 1;
    space.long_rows = element_count(select_axes(kernel.shape, kernel.reduced)) > ir::kLongRow &&
                      has_several_passes(kernel);
  }
  axes.insert(axes.end(), reduced.begin(), reduced.end());
  space.operands.resize(kernel.accesses.size());
  for (std::size_t operand = 0; operand < space.operands.size(); ++operand) {
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      const std::int64_t stride = axes[axis].strides[operand];
      const bool is_unit =
          stride == kernel.accesses[operand].unit_stride && axis == space.lane_axis;
      space.operands[operand].push_back(stride == 0 || is_unit ? static_cast<ir::Stride>(stride)
                                                               : ir::Stride::kAny);
    }
  }
  return space;
}

std::int64_t bytes_moved(const PlanGraph& nodes, const FusedKernel& kernel) {
  std::map<NodeId, std::int64_t> bytes;
  for (const Operation& operation : kernel.operations) {
    if (!is_access(operation.op)) continue;
    const Access& access = kernel.accesses[operation.immediate];
    const bool is_indexed = operation.op == Op::kGather || operation.op == Op::kScatter;
    const PlanNode& node = nodes[access.node];
    std::int64_t count = 1;
    for (std::size_t axis = 0; axis < kernel.shape.size(); ++axis) {
      if (is_indexed || access.layout.strides[axis] != 0) count *= kernel.shape[axis];
    }
    std::int64_t& own = bytes[access.node];
    own += std::min(count, node.size) * element_bytes(node.dtype);
    own = std::min(own, node.bytes());
  }
  std::int64_t total = 0;
  for (const auto& [node, own] : bytes) total += own;
  return total;
}

}  // namespace

BoundLaunch bind_launch(const PlanGraph& nodes, const FusedKernel& kernel) {
  std::vector<Axis> axes;
  BoundLaunch launch{.kernel = std::make_shared<CachedKernel>(
                         CachedKernel{{choose_space(kernel, axes), kernel.operations}}),
                     .bytes = bytes_moved(nodes, kernel)};
  const ir::Space& space = launch.kernel->key.space;
  launch.arguments.resize(space.argument_count());
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    launch.arguments[ir::Space::extent_argument(axis)] = to_bits(axes[axis].extent);
  }
  for (std::size_t operand = 0; operand < kernel.accesses.size(); ++operand) {
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      launch.arguments[space.stride_argument(operand, axis)] = to_bits(axes[axis].strides[operand]);
    }
    const Access& access = kernel.accesses[operand];
    if (access.node == kNoNode) {
      launch.arguments[space.base_argument(operand)] = to_bits(access.layout.offset);
    } else {
      launch.addresses.push_back(address_of(nodes, space.base_argument(operand), access));
    }
  }
  for (std::size_t scalar = 0; scalar < kernel.scalars.size(); ++scalar) {
    const auto [node, part] = kernel.scalars[scalar];
    launch.values.push_back({space.scalar_argument(scalar), node, part});
  }
  return launch;
}

BoundLaunch::Address address_of(const PlanGraph& nodes, std::size_t argument,
                                const Access& access) {
  const auto size = element_bytes(real_of(nodes[access.node].dtype));
  return {argument, access.node, access.layout.offset * size};
}

}  // namespace frit::fusion
