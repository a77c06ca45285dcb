#pragma once

// Lowers a kernel to the programs of a GPU's threads. It is the same for every kind of GPU.

#include <vector>

#include "ir/schedule/gpu/mapping.hpp"

namespace frit::ir {

/// One dispatch. It needs enough workgroups for the argument `count`, at `per_group` each.
struct GpuStep {
  Program program{};
  GpuArgument count = GpuArgument::kTasks;
  int per_group = 1;
  /// If it is not 0, only so many workgroups need fit on a core at once.
  int resident = 0;
};

/// The kernel's float extrema must have been lowered. The steps run one after the other. Between
/// the two of a sorted scatter, its keys must be sorted.
std::vector<GpuStep> schedule_for_gpu(const Kernel& kernel, const GpuMapping& mapping,
                                      const GpuTarget& target);

// Its parts, which leave unused instructions behind.
GpuStep schedule_elements(const Kernel& kernel, const GpuMapping& mapping);
GpuStep schedule_tiles(const Kernel& kernel, const GpuMapping& mapping);
std::vector<GpuStep> schedule_sorted_scatter(const Kernel& kernel, const GpuMapping& mapping);
GpuStep schedule_atomic_scatter(const Kernel& kernel, const GpuMapping& mapping);
GpuStep schedule_in_order(const Kernel& kernel, const GpuMapping& mapping);
std::vector<GpuStep> schedule_rows(const Kernel& kernel, const GpuMapping& mapping,
                                   const GpuTarget& target);

}  // namespace frit::ir
