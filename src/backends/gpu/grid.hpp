#pragma once

// Users' whole kernels: in the kernel language, or in the device's own.

#include "backends/gpu/device.hpp"

namespace frit::gpu {

/// What a device with exact division builds for a grid of ordinary size.
Source print_source(const ir::GridKernel& kernel, const Dialect& dialect);

}  // namespace frit::gpu
