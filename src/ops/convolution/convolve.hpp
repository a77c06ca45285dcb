#pragma once

// The primitive under all convolutions and their derivatives.

#include "frit/tensor.hpp"
#include "runtime/convolution.hpp"

namespace frit::ops {

using runtime::Convolution;

/// Whether a vendor's library is to compute it on this tensor's device.
bool has_library(const Convolution& convolution, const Tensor& operand);

/// The convolution's result from its operands, which have its shapes and its real dtype. It has
/// derivatives of every order.
Tensor convolve(const Convolution& convolution, const Tensor& a, const Tensor& b);

/// The same by views and `matmul`, from operands that have elements and no history.
Tensor convolve_by_matmul(const Convolution& convolution, const Tensor& a, const Tensor& b);

}  // namespace frit::ops
