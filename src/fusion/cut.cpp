#include <algorithm>

#include "fusion/strips.hpp"

namespace frit::fusion {
namespace {

/// A launch as loops over its operands.
struct Nest {
  struct Operand {
    std::size_t argument;
    /// In bytes, or for an operand without a node, in positions.
    Strides strides;
    /// Whether it may also be read away from where the strides lead.
    bool is_indexed = false;
  };

  Shape extents;
  /// So many of the first axes may be cut.
  std::size_t free_axes = 0;
  std::vector<Operand> operands;
};

const BoundLaunch::Address* address_in(const BoundLaunch& launch, std::size_t argument) {
  const auto found = std::ranges::find(launch.addresses, argument, &BoundLaunch::Address::argument);
  return found == launch.addresses.end() ? nullptr : &*found;
}

/// The axes are the batch's, and then rows, columns and K.
Nest nest_of(const runtime::Matmul& matmul) {
  const auto& [dtype, batch, rows, columns, k, a, b] = matmul;
  const std::size_t rank = batch.size();
  const Shape result = replace_axes(batch, rank, 0, {rows, columns});
  Nest nest{replace_axes(result, rank + 2, 0, {k}),
            rank + 1,
            {{0, replace_axes(a, rank + 1, 0, {0})},
             {1, replace_axes(b, rank, 2, {0, b[rank + 1], b[rank]})},
             {2, replace_axes(contiguous_layout(result).strides, rank + 2, 0, {0})}}};
  for (Nest::Operand& operand : nest.operands) {
    for (std::int64_t& stride : operand.strides) stride *= element_bytes(dtype);
  }
  return nest;
}

Nest nest_of(const PlanGraph& nodes, const BoundLaunch& launch) {
  if (launch.matmul) return nest_of(*launch.matmul);
  const auto& [space, operations] = launch.kernel->key;
  const auto word = [&](std::size_t number) {
    return from_bits<std::int64_t>(launch.arguments[number]);
  };
  Nest nest{{}, space.interleaved_rows ? 0 : space.kept_rank, {}};
  for (std::size_t axis = 0; axis < space.rank(); ++axis)
    nest.extents.push_back(word(ir::Space::extent_argument(axis)));
  for (std::size_t number = 0; number < space.operands.size(); ++number) {
    Nest::Operand operand{space.base_argument(number), {}};
    const BoundLaunch::Address* address = address_in(launch, operand.argument);
    const std::size_t size = address == nullptr ? 1 : size_of(real_of(nodes[address->node].dtype));
    for (std::size_t axis = 0; axis < space.rank(); ++axis)
      operand.strides.push_back(word(space.stride_argument(number, axis)) *
                                static_cast<std::int64_t>(size));
    nest.operands.push_back(std::move(operand));
  }
  for (const Operation& operation : operations) {
    if (operation.op == ir::Op::kGather) nest.operands[operation.immediate].is_indexed = true;
  }
  return nest;
}

/// Whether row r of the launch stays within the r-th `row_bytes` of the operand.
bool keeps_to_its_row(const Nest& nest, const Cut& cut, const Nest::Operand& operand,
                      std::int64_t offset, std::int64_t row_bytes) {
  const std::size_t last = cut.extents.size() - 1;
  std::int64_t expected = row_bytes;
  for (std::size_t axis = last + 1; axis-- > 0; expected *= cut.extents[axis]) {
    const std::int64_t stride = operand.strides[axis] * (axis == last ? cut.points_per_row : 1);
    if (cut.extents[axis] > 1 && stride != expected) return false;
  }
  std::int64_t lowest = offset, highest = offset;
  for (std::size_t axis = last; axis < nest.extents.size(); ++axis) {
    const std::int64_t steps = (axis == last ? cut.points_per_row : nest.extents[axis]) - 1;
    (operand.strides[axis] < 0 ? lowest : highest) += steps * operand.strides[axis];
  }
  return !operand.is_indexed && lowest >= 0 && highest < row_bytes;
}

/// A cut that has its axes, but no operands yet.
std::optional<Cut> axes_that_count_rows(const Nest& nest, const Strips& strips) {
  Cut cut;
  std::int64_t left = strips.rows();
  for (std::size_t axis = 0; axis < nest.free_axes; ++axis) {
    const std::int64_t extent = nest.extents[axis];
    if (extent >= left) {
      if (extent % left != 0 || left % strips.rows_per_run != 0) return std::nullopt;
      cut.extents.push_back(left);
      cut.points_per_row = extent / left;
      return cut;
    }
    if (left % extent != 0) return std::nullopt;
    cut.extents.push_back(extent);
    left /= extent;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Cut> cut_into_rows(const PlanGraph& nodes, const BoundLaunch& launch,
                                 const Strips& strips, const std::set<NodeId>& made) {
  const Nest nest = nest_of(nodes, launch);
  std::optional<Cut> cut = axes_that_count_rows(nest, strips);
  if (!cut) return std::nullopt;
  const std::size_t last = cut->extents.size() - 1;
  for (const Nest::Operand& operand : nest.operands) {
    const BoundLaunch::Address* address = address_in(launch, operand.argument);
    if (address != nullptr && made.contains(address->node)) {
      const PlanNode& node = nodes[address->node];
      if (node.size % strips.rows() != 0 ||
          !keeps_to_its_row(nest, *cut, operand, address->offset, node.bytes() / strips.rows()))
        return std::nullopt;
    }
    Strides strides = select_axes(operand.strides, first_axes(last + 1));
    strides.back() *= cut->points_per_row;
    cut->operands.push_back({operand.argument, std::move(strides)});
  }
  return cut;
}

}  // namespace frit::fusion
