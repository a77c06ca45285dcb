#include "ir/core/grid.hpp"

namespace frit::ir {

std::int64_t GridKernel::count_tasks(std::span<const Bits> values) const {
  std::int64_t tasks = 1;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const auto extent = from_bits<std::int64_t>(values[axis]);
    tasks *= workgroup.empty() ? extent : divide_up(extent, workgroup[axis]);
  }
  return tasks;
}

std::vector<Id> emit_task_extents(Builder& builder, const GridKernel& kernel) {
  std::vector<Id> extents;
  for (std::size_t axis = 0; axis < kernel.rank; ++axis) {
    Id extent = builder.emit(Op::kArgument, int64, {}, axis);
    if (!kernel.workgroup.empty()) {
      const std::int64_t size = kernel.workgroup[axis];
      const Id padded = builder.add(extent, builder.constant(int64, size - 1));
      extent = builder.emit(Op::kDivide, {padded, builder.constant(int64, size)});
    }
    extents.push_back(builder.emit(Op::kCast, builder.position_type(), {extent}));
  }
  return extents;
}

}  // namespace frit::ir
