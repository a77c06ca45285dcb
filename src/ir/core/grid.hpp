#pragma once

// A whole kernel as users write it: the program of one thread of a grid. Each schedule has a file.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/shape.hpp"
#include "ir/core/builder.hpp"

namespace frit::ir {

struct GridKernel {
  /// At `Stage::kThreads`, with `kIndex` and `kGroupIndex` for `kThread` and `kGroup`.
  Program program;
  /// The grid's axes, at least one. The first arguments are their extents.
  std::size_t rank = 1;
  /// The extents of a workgroup. With them, the grid is rounded up to whole workgroups. Without,
  /// the program has no barriers and no workgroup memory.
  Shape workgroup{};
  /// The number of arguments in a launch. A schedule's own follow them.
  std::size_t arguments = 0;

  /// A launch's units of work: its workgroups, or its threads if it has none.
  std::int64_t count_tasks(std::span<const Bits> values) const;
};

/// Its own arguments are the first task to run, the one to stop at, and an address for each array.
struct CpuGridProgram {
  Program program;
  std::vector<std::size_t> array_bytes;
};

CpuGridProgram schedule_grid_for_cpu(GridKernel kernel);

/// Its own argument is the number of tasks. It computes its index in the grid in `position_type`.
Program schedule_grid_for_gpu(const GridKernel& kernel, DType position_type);

/// How many tasks lie along each axis.
std::vector<Id> emit_task_extents(Builder& builder, const GridKernel& kernel);

}  // namespace frit::ir
