#pragma once

// What matmuls and convolutions share.

#include <string_view>

#include "frit/elementwise.hpp"
#include "ops/shared.hpp"

namespace frit::ops {

/// The dtype in which the two are multiplied. Throws for bools, and for operands on two devices.
inline DType bilinear_dtype(std::string_view op, const Tensor& a, const Tensor& b) {
  check_same_device(op, a, b);
  const DType dtype = promote(op, a.dtype(), b.dtype());
  check_numeric(op, dtype);
  return dtype;
}

/// A complex matmul or convolution from four real ones.
template <typename Multiply>
Tensor multiply_by_parts(const Tensor& a, const Tensor& b, const Multiply& multiply) {
  const Tensor a_re = real(a), a_im = imag(a);
  const Tensor b_re = real(b), b_im = imag(b);
  return from_parts(multiply(a_re, b_re) - multiply(a_im, b_im),
                    multiply(a_re, b_im) + multiply(a_im, b_re));
}

/// `matmul` whatever `autocast` says, for other ops and for derivatives.
Tensor plain_matmul(const Tensor& a, const Tensor& b);

/// `matmul` of real operands of one dtype, with two axes or more. For float32 ones, `precision`
/// may be a half type that a device may round them and the result to.
Tensor multiply_matrices(const Tensor& a, const Tensor& b, DType precision);

}  // namespace frit::ops
