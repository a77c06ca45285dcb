// Back ends launch a 1-D grid of 1-D workgroups. This pass computes a thread's coordinates in a
// grid of any rank from those two indices. The last axis varies fastest.

#include "ir/core/grid.hpp"
#include "ir/core/threads.hpp"
#include "ir/passes/passes.hpp"
#include "ir/schedule/loops.hpp"

namespace frit::ir {
namespace {

struct Coordinates {
  std::vector<Id> index, group;
};

std::vector<Id> unravel_to_int64(Builder& builder, Id position, std::span<const Id> extents) {
  std::vector<Id> index = emit_unravel(builder, position, extents);
  for (Id& entry : index) entry = builder.emit(Op::kCast, int64, {entry});
  return index;
}

Coordinates locate_in_workgroup(Builder& builder, const GridKernel& kernel) {
  const Id group = builder.emit(Op::kGroup);
  const Id thread = builder.emit(Op::kThread);
  std::vector<Id> sizes;
  for (const std::int64_t size : kernel.workgroup) sizes.push_back(builder.position(size));
  Coordinates at{.index = unravel_to_int64(builder, thread, sizes),
                 .group = unravel_to_int64(builder, group, emit_task_extents(builder, kernel))};
  for (std::size_t axis = 0; axis < kernel.rank; ++axis) {
    const Id size = builder.constant(int64, kernel.workgroup[axis]);
    at.index[axis] = builder.add(builder.multiply(at.group[axis], size), at.index[axis]);
  }
  return at;
}

void copy_at(const Coordinates& at, const Program& program, Builder& builder) {
  PerInstruction<Id> renamed(program, kNone);
  for (Id id = 0; id < program.size(); ++id) {
    const Instruction& each = program[id];
    renamed[id] = each.op == Op::kIndex        ? at.index[each.immediate]
                  : each.op == Op::kGroupIndex ? at.group[each.immediate]
                                               : builder.append(with_operands(each, renamed));
  }
}

}  // namespace

Program schedule_grid_for_gpu(const GridKernel& kernel, DType position_type) {
  Program result{.instructions = {}, .tables = kernel.program.tables};
  Builder builder(result, position_type);
  if (kernel.workgroup.empty()) {
    const Id thread = emit_thread_in_grid(builder);
    const Id count = builder.emit(Op::kArgument, position_type, {}, kernel.arguments);
    emit_if(builder, builder.emit(Op::kLess, {thread, count}), [&] {
      copy_at({unravel_to_int64(builder, thread, emit_task_extents(builder, kernel)), {}},
              kernel.program, builder);
    });
  } else {
    copy_at(locate_in_workgroup(builder, kernel), kernel.program, builder);
  }
  result = simplify(result);
  verify(result, Stage::kThreads);
  return result;
}

}  // namespace frit::ir
