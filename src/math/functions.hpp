#pragma once

// Elementary functions of float32 and float64 values, over their whole domains. They are programs
// of exactly defined IR instructions, so every back end gives the same bits. Each error bound
// stands beside its operation in ops/, and the measured errors in docs/accuracy.md.

#include "lang/value.hpp"

namespace frit::math {

using lang::Value;

Value copy_sign(Value magnitude, Value sign);
/// The nearest whole number, with halves away from zero.
Value round_away(Value x);
/// The next value of the dtype, which may be a half type, after `x` in the direction of `toward`.
Value next_after(Value x, Value toward, DType dtype);

/// Slower for subnormals.
Value rsqrt(Value x);
/// Exact for exact cubes.
Value cbrt(Value x);
Value hypot(Value a, Value b);
/// `a / hypot(a, b)`, also where the hypotenuse overflows or is subnormal. It is 0 at the origin.
Value direction_cosine(Value a, Value b);

Value exp(Value x);
Value exp2(Value x);
Value expm1(Value x);
Value log(Value x);
Value log2(Value x);
Value log10(Value x);
Value log1p(Value x);
Value logaddexp(Value a, Value b);
Value pow(Value base, Value exponent);

// These three are slower beyond 2^17 in float32, and 2^40 in float64.
Value sin(Value x);
Value cos(Value x);
Value tan(Value x);

Value asin(Value x);
Value acos(Value x);
Value atan(Value x);
Value atan2(Value y, Value x);

Value sinh(Value x);
Value cosh(Value x);
Value tanh(Value x);
Value asinh(Value x);
Value acosh(Value x);
Value atanh(Value x);

Value erf(Value x);
Value erfc(Value x);
/// Slower beyond 0.999.
Value erfinv(Value x);
/// The standard normal distribution function, accurate relative to its value in the lower tail too.
Value ndtr(Value x);

Value sigmoid(Value x);
Value silu(Value x);
Value softplus(Value x);
Value elu(Value x, Value alpha);
Value gelu(Value x);
Value gelu_tanh(Value x);

}  // namespace frit::math
