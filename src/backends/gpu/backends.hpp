#pragma once

// What each GPU back end offers. `find_devices` is called once, and starts none of the devices. It
// may throw `DeviceError` instead of giving a `problem`.

#include "backends/gpu/source.hpp"
#include "runtime/device.hpp"

namespace frit::cuda {
runtime::Backend find_devices();
const gpu::Dialect& dialect();
}  // namespace frit::cuda

namespace frit::metal {
runtime::Backend find_devices();
const gpu::Dialect& dialect();
}  // namespace frit::metal

namespace frit::opencl {
runtime::Backend find_devices();
const gpu::Dialect& dialect();
}  // namespace frit::opencl
