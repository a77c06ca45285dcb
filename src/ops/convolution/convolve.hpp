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

// Its lowerings, for operands that have elements and no history.

/// The gradient by the input, as convolutions of the output.
Tensor convolve_by_phases(const Convolution& convolution, const Tensor& weight,
                          const Tensor& output);

/// Either of the other two, as a matmul that looks up its windows.
Tensor convolve_by_matmul(const Convolution& convolution, const Tensor& input, const Tensor& other);

}  // namespace frit::ops
