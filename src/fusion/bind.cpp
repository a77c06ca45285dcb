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

/// The draft's kept or reduced axes, with neighbours that every operand walks as one merged.
std::vector<Axis> merged_axes(const Draft& draft, bool reduced) {
  std::vector<Axis> axes;
  for (std::size_t number = 0; number < draft.shape.size(); ++number) {
    if (has_axis(draft.reduced, number) != reduced || draft.shape[number] == 1) continue;
    Axis axis{draft.shape[number], {}};
    for (const Access& access : draft.accesses)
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

Axis unit_axis(const Draft& draft) {
  return {1, std::vector<std::int64_t>(draft.accesses.size(), 0)};
}

/// Whether lanes should run along the rows, judged by which axis more operands are consecutive on.
/// Only the consecutive axis's extent counts, so that the other may be a batch of any size.
bool lanes_along_rows(const Draft& draft, const Axis& kept, const Axis& reduced,
                      bool one_reduced_axis) {
  for (const auto& [instruction, formula] : draft.operations) {
    // A contraction adds in one chain, which leaves nothing for lanes along the row to do.
    if (instruction.op == Op::kContract) return false;
    if (needs_order(instruction.op)) {
      return kept.extent < kFewLanes / 2 || kept.strides[instruction.immediate] !=
                                                draft.accesses[instruction.immediate].unit_stride;
    }
  }
  int votes_to_cross = 0;
  for (std::size_t i = 0; i < kept.strides.size(); ++i) {
    const std::int64_t unit = draft.accesses[i].unit_stride;
    if (reduced.strides[i] == unit) --votes_to_cross;
    if (reduced.strides[i] != 0 && kept.strides[i] == unit) ++votes_to_cross;
  }
  if (votes_to_cross > 0) return kept.extent < kFewLanes / 2;
  return kept.extent == 1 || !one_reduced_axis || reduced.extent >= kFewLanes;
}

/// Whether some work on a row's elements needs a reduction of that row.
bool has_several_passes(const Draft& draft) {
  struct Needs {
    bool elements = false;
    bool reduction = false;
  };
  std::vector<Needs> needs;
  for (const auto& [instruction, formula] : draft.operations) {
    Needs own;
    for (const ir::Id operand : instruction.operands) {
      if (operand == ir::kNone) break;
      own.elements |= needs[static_cast<std::size_t>(operand)].elements;
      own.reduction |= needs[static_cast<std::size_t>(operand)].reduction;
    }
    if (is_access(instruction.op) || instruction.op == Op::kPosition) {
      const Strides along_row =
          select_axes(draft.accesses[instruction.immediate].layout.strides, draft.reduced);
      own.elements |= along_row != Strides::filled(along_row.size(), 0);
    }
    if (own.reduction && (own.elements || is_reduction(instruction.op))) return true;
    needs.push_back(is_reduction(instruction.op) ? Needs{.reduction = true} : own);
  }
  return false;
}

bool are_rows_interleaved(const Draft& draft, const Axis& kept, const Axis& reduced) {
  if (kept.extent == 1 || kept.extent > ir::kFewRows || has_several_passes(draft)) return false;
  bool reads_across = false;
  for (const auto& [instruction, formula] : draft.operations) {
    if (instruction.op == Op::kContract || needs_order(instruction.op)) return false;
    if (!is_access(instruction.op) && instruction.op != Op::kPosition) continue;
    const std::int64_t across = kept.strides[instruction.immediate];
    const std::int64_t along = reduced.strides[instruction.immediate];
    if (instruction.op == Op::kOutput && along == 0) continue;
    if (along != across * kept.extent) return false;
    reads_across |= across != 0;
  }
  return reads_across;
}

ir::Space choose_space(const Draft& draft, std::vector<Axis>& axes) {
  axes = merged_axes(draft, false);
  if (axes.empty()) axes.push_back(unit_axis(draft));
  std::vector<Axis> reduced = merged_axes(draft, true);
  if (reduced.empty() && draft.reduced != 0) reduced.push_back(unit_axis(draft));
  ir::Space space{.kept_rank = axes.size(),
                  .reduced_rank = reduced.size(),
                  .lane_axis = axes.size() - 1,
                  .operands = {},
                  .scalars = draft.scalars.size()};
  space.interleaved_rows =
      axes.size() == 1 && reduced.size() == 1 && are_rows_interleaved(draft, axes[0], reduced[0]);
  if (!reduced.empty() && !space.interleaved_rows &&
      lanes_along_rows(draft, axes.back(), reduced.back(), reduced.size() == 1)) {
    space.lane_axis = space.rank() - 1;
    space.long_rows = element_count(select_axes(draft.shape, draft.reduced)) > ir::kLongRow &&
                      has_several_passes(draft);
  }
  axes.insert(axes.end(), reduced.begin(), reduced.end());
  space.operands.resize(draft.accesses.size());
  for (std::size_t operand = 0; operand < space.operands.size(); ++operand) {
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      const std::int64_t stride = axes[axis].strides[operand];
      const bool is_unit = stride == draft.accesses[operand].unit_stride && axis == space.lane_axis;
      space.operands[operand].push_back(stride == 0 || is_unit ? static_cast<ir::Stride>(stride)
                                                               : ir::Stride::kAny);
    }
  }
  return space;
}

std::int64_t bytes_moved(const Items& items, const Draft& draft) {
  std::map<ItemId, std::int64_t> bytes;
  for (const auto& [instruction, formula] : draft.operations) {
    if (!is_access(instruction.op)) continue;
    const Access& access = draft.accesses[instruction.immediate];
    const bool is_indexed = instruction.op == Op::kGather || instruction.op == Op::kScatter;
    const graph::Node& node = *items[access.item].node;
    std::int64_t count = 1;
    for (std::size_t axis = 0; axis < draft.shape.size(); ++axis) {
      if (is_indexed || access.layout.strides[axis] != 0) count *= draft.shape[axis];
    }
    std::int64_t& own = bytes[access.item];
    own += std::min(count, node.size) * static_cast<std::int64_t>(size_of(node.dtype));
    own = std::min(own, node.bytes());
  }
  std::int64_t total = 0;
  for (const auto& [item, own] : bytes) total += own;
  return total;
}

}  // namespace

Launch bind_launch(const Items& items, const Draft& draft) {
  std::vector<Axis> axes;
  Launch launch{
      .kernel = std::make_shared<Kernel>(Kernel{{choose_space(draft, axes), draft.operations}}),
      .bytes = bytes_moved(items, draft)};
  const ir::Space& space = launch.kernel->recipe.space;
  launch.arguments.resize(space.argument_count());
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    launch.arguments[ir::Space::extent_argument(axis)] = to_bits(axes[axis].extent);
  }
  for (std::size_t operand = 0; operand < draft.accesses.size(); ++operand) {
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      launch.arguments[space.stride_argument(operand, axis)] = to_bits(axes[axis].strides[operand]);
    }
    const Access& access = draft.accesses[operand];
    if (access.item == kNoItem) {
      launch.arguments[space.base_argument(operand)] = to_bits(access.layout.offset);
    } else {
      launch.addresses.push_back(address_of(items, space.base_argument(operand), access));
    }
  }
  for (std::size_t scalar = 0; scalar < draft.scalars.size(); ++scalar) {
    const auto [item, part] = draft.scalars[scalar];
    launch.values.push_back({space.scalar_argument(scalar), item, part});
  }
  return launch;
}

Launch::Address address_of(const Items& items, std::size_t argument, const Access& access) {
  const auto size = static_cast<std::int64_t>(size_of(real_of(items[access.item].node->dtype)));
  return {argument, access.item, access.layout.offset * size};
}

}  // namespace frit::fusion
