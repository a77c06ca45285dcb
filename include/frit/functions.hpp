#pragma once

// Mathematical functions of each element. They take integers and bools as `default_dtype()`, and
// each has an error bound over its whole domain: see docs/accuracy.md.

#include "frit/elementwise.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// The square root.
Tensor sqrt(const Tensor& x);
/// e to the power of `x`.
Tensor exp(const Tensor& x);
/// The natural logarithm.
Tensor log(const Tensor& x);
/// The sine of `x` radians.
Tensor sin(const Tensor& x);
/// The cosine of `x` radians.
Tensor cos(const Tensor& x);
/// The hyperbolic tangent.
Tensor tanh(const Tensor& x);
/// The error function.
Tensor erf(const Tensor& x);
/// `x` times the standard normal distribution function at `x`.
Tensor gelu(const Tensor& x);
/// 1 over the square root.
Tensor rsqrt(const Tensor& x);
/// The real cube root.
Tensor cbrt(const Tensor& x);
/// 2 to the power of `x`.
Tensor exp2(const Tensor& x);
/// `exp(x) - 1`, accurate near 0.
Tensor expm1(const Tensor& x);
/// The logarithm to base 2.
Tensor log2(const Tensor& x);
/// The logarithm to base 10.
Tensor log10(const Tensor& x);
/// `log(1 + x)`, accurate near 0.
Tensor log1p(const Tensor& x);
/// The tangent of `x` radians.
Tensor tan(const Tensor& x);
/// The inverse sine, in radians.
Tensor asin(const Tensor& x);
/// The inverse cosine, in radians.
Tensor acos(const Tensor& x);
/// The inverse tangent, in radians.
Tensor atan(const Tensor& x);
/// The hyperbolic sine.
Tensor sinh(const Tensor& x);
/// The hyperbolic cosine.
Tensor cosh(const Tensor& x);
/// The inverse hyperbolic sine.
Tensor asinh(const Tensor& x);
/// The inverse hyperbolic cosine.
Tensor acosh(const Tensor& x);
/// The inverse hyperbolic tangent.
Tensor atanh(const Tensor& x);
/// `1 - erf(x)`, accurate for large `x`.
Tensor erfc(const Tensor& x);
/// The inverse of `erf`.
Tensor erfinv(const Tensor& x);
/// `1 / (1 + exp(-x))`.
Tensor sigmoid(const Tensor& x);
/// `x * sigmoid(x)`.
Tensor silu(const Tensor& x);
/// `log(1 + exp(x))`.
Tensor softplus(const Tensor& x);
/// The approximation of `gelu` by a hyperbolic tangent.
Tensor gelu_tanh(const Tensor& x);
/// The angle of the point (x, y), from -pi to pi.
Tensor atan2(const Operand& y, const Operand& x);
/// `sqrt(a * a + b * b)`, without overflow on the way.
Tensor hypot(const Operand& a, const Operand& b);
/// `log(exp(a) + exp(b))`, without overflow on the way.
Tensor logaddexp(const Operand& a, const Operand& b);
/// `x` where it is positive, and 0 elsewhere; NaN stays. Its derivative at 0 is 0.
Tensor relu(const Tensor& x);
/// `x` where it is positive, and `x * negative_slope` elsewhere.
Tensor leaky_relu(const Operand& x, const Operand& negative_slope = 0.01);
/// `x` where it is positive, and `alpha * expm1(x)` elsewhere.
Tensor elu(const Operand& x, const Operand& alpha = 1.0);
/// `base` to the power of `exponent`. Integers stay integers and wrap; a negative power of one is
/// truncated. The plain numbers -1, 0.5, 1, 2 and 3 as exponents have cheaper kernels of their own.
Tensor pow(const Operand& base, const Operand& exponent);

}  // namespace frit
#pragma GCC visibility pop
