#pragma once

// A matmul for devices and dtypes that no library serves. A workgroup computes a square of
// the result from slices of the operands that it shares. Each output is still one ascending chain
// of FMAs, so the bits are those of every other generated matmul. The body may compute the
// operands, and go on with the result.

#include <span>

#include "ir/schedule/gpu/schedule.hpp"

namespace frit::gpu {

/// Whether the kernel multiplies a matrix by a matrix, over its last two kept axes.
bool multiplies_matrices(const ir::Kernel& kernel);

/// The tasks in a launch of such a kernel.
std::int64_t count_tiles(const ir::Space& space, std::span<const Bits> arguments);

ir::GpuStep schedule_in_tiles(const ir::Kernel& kernel, DType position_type);

}  // namespace frit::gpu
