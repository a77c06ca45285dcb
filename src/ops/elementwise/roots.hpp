#pragma once

// The part of `hypot`'s derivative that other families share.

#include "frit/tensor.hpp"

namespace frit::ops {

/// `a / (a^2 + b^2)`, without the squares, which could overflow or underflow. 0 at the origin.
Tensor over_squared_length(const Tensor& a, const Tensor& b);

}  // namespace frit::ops
