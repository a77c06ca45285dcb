#pragma once

// What other families' derivatives take from that of `hypot`.

#include "frit/tensor.hpp"

namespace frit::ops {

/// `a / (a^2 + b^2)`, without the squares, which would overflow or underflow. It is 0 at the
/// origin.
Tensor over_squared_length(const Tensor& a, const Tensor& b);

}  // namespace frit::ops
