#pragma once

#include "frit/kernel/threads.hpp"
#include "ir/core/threads.hpp"
#include "kernel/trace.hpp"

namespace frit::kernel {

/// The running trace, for a function that asks about the grid.
struct GridQuery {
  explicit GridQuery(std::string_view own_what)
      : what(own_what), trace(Trace::current(what)), grid(trace.grid(what)) {}

  const Shape& workgroup() const {
    if (!grid.workgroup.empty()) return grid.workgroup;
    trace.reject<ValueError>("{} needs workgroups. Give the kernel the option `workgroup`.", what);
  }

  std::size_t axis_of(std::int64_t axis) const {
    const auto rank = static_cast<std::int64_t>(grid.rank);
    if (axis >= -rank && axis < rank)
      return static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
    trace.reject<ValueError>("{} asks for axis {}, but the grid has {} axes.", what, axis, rank);
  }

  lang::Value leaf(ir::Op op, std::size_t axis) const {
    return lang::Value::of(trace.builder().emit(op, int64, {}, axis));
  }

  lang::Value local_index(std::size_t axis) const {
    return lang::Value::of(grid.indices[axis]) -
           leaf(ir::Op::kGroupIndex, axis) * workgroup()[axis];
  }

  /// The thread's number in its workgroup.
  lang::Value thread() const {
    lang::Value number = local_index(0);
    for (std::size_t axis = 1; axis < grid.rank; ++axis)
      number = number * workgroup()[axis] + local_index(axis);
    return number;
  }

  void reserve(std::int64_t count, DType dtype) const {
    constexpr auto kAlignment = static_cast<std::int64_t>(ir::kWideBytes);
    grid.shared_bytes += divide_up(count * element_bytes(dtype), kAlignment) * kAlignment;
    if (grid.shared_bytes <= kMaxGroupBytes) return;
    trace.reject<ValueError>(
        "it needs {} bytes of workgroup memory, and the limit on every device is {}. Use smaller "
        "tiles.",
        grid.shared_bytes, kMaxGroupBytes);
  }

  /// Workgroup memory with an element for each thread, which is free between statements.
  lang::Array scratch(DType dtype) const {
    if (grid.scratch_in_use.insert(dtype).second) reserve(element_count(workgroup()), dtype);
    return {grid.scratch.at(dtype)};
  }

  /// Says that all threads of the workgroup must get here.
  void note_meeting() const {
    for (TracedBlock& block : trace.blocks()) block.has_barrier = true;
  }

  std::string_view what;
  Trace& trace;
  Grid& grid;
};

}  // namespace frit::kernel
