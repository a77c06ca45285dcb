#pragma once

// The ways to run a kernel on the CPU. Each has a file of its own.

#include <memory>

#include "runtime/device.hpp"

namespace frit::cpu {

/// Schedules the kernel. Each launch then shares its work among threads as its sizes suggest.
std::shared_ptr<runtime::Executable> make_executable(const ir::Kernel& kernel);

/// The same, but kernels read transposed operands a tile at a time.
std::shared_ptr<runtime::Executable> make_transposing_executable(const ir::Kernel& kernel);

/// `usual`, except for an element-wise launch whose last axis would leave most lanes empty. Its
/// rows are then joined into longer ones, or else lanes follow the axis before.
std::shared_ptr<runtime::Executable> with_short_rows(const ir::Kernel& kernel,
                                                     std::shared_ptr<runtime::Executable> usual);

std::shared_ptr<runtime::Executable> make_grid_executable(const ir::GridKernel& kernel);

}  // namespace frit::cpu
