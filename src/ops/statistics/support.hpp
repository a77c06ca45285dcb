#pragma once

// What the statistical functions share.

#include <string>

#include "frit/tensor.hpp"

namespace frit::ops {

/// `value`, but evaluating it is a `ValueError` with that message if any of `is_wrong` holds.
Tensor refusing(const Tensor& value, const Tensor& is_wrong, std::string message);

/// The device itself if it has `float64`, and otherwise the CPU. Work that needs that precision is
/// done there, so that every device gives the same result.
Device precise_device(Device device);

/// `x` as `float64` or `complex128`, on its precise device.
Tensor in_double(const Tensor& x);

}  // namespace frit::ops
