#pragma once

// Work that needs double precision goes to the CPU if its device has none, so that every device
// gives the same result.

#include "frit/elementwise.hpp"
#include "frit/tensor.hpp"

namespace frit::ops {

/// The device itself if it has `float64`, and otherwise the CPU.
inline Device precise_device(Device device) {
  return device.has_float64() ? device : Device("cpu");
}

/// `x` as `float64` or `complex128`, on its precise device.
inline Tensor in_double(const Tensor& x) {
  return astype(x.to_device(precise_device(x.device())),
                is_complex(x.dtype()) ? complex128 : float64);
}

}  // namespace frit::ops
