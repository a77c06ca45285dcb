#pragma once

// The primitive under all convolutions and their derivatives.

#include "frit/tensor.hpp"
#include "runtime/convolution.hpp"

namespace frit::ops {

using runtime::Convolution;

/// The convolution's result from its operands, which have its shapes and its real dtype. It has
/// derivatives of every order. For a half type the operands and the result may be float32, which a
/// device may round to that type.
Tensor convolve(const Convolution& convolution, const Tensor& a, const Tensor& b);

/// The same by views and `matmul`, from operands that have elements and no history.
Tensor convolve_by_matmul(const Convolution& convolution, const Tensor& a, const Tensor& b);

}  // namespace frit::ops
