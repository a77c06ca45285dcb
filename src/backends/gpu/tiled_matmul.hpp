#pragma once

// A matmul for devices and dtypes that no library serves. A workgroup computes a square of the
// result from slices of the operands that it shares. It sums in the order of `ir::Op::kContract`,
// so it has the CPU's bits. The body may compute the operands, and go on with the result.

#include <span>

#include "ir/schedule/gpu/schedule.hpp"

namespace frit::gpu {

/// Both are for a kernel with a contraction.
std::int64_t count_matmul_workgroups(const ir::Kernel& kernel, std::span<const Bits> arguments);
ir::GpuStep schedule_matmul(const ir::Kernel& kernel, DType position_type);

}  // namespace frit::gpu
