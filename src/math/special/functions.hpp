#pragma once

// Special functions of float32 and float64 values, on the terms of math/functions.hpp.

#include "lang/value.hpp"

namespace frit::math {

using lang::Value;

// These two are slower for negative numbers.
Value lgamma(Value x);
Value digamma(Value x);

Value erfcx(Value x);
Value log_ndtr(Value x);
/// Slower within 0.0006 of either end.
Value ndtri(Value p);

Value logit(Value p);
Value xlogy(Value a, Value b);
Value sinc(Value x);
Value i0(Value x);
Value i1(Value x);

// Derivatives of any order from 1 on. Each has a formula of its own, since differentiating the one
// before would cancel near 0 or in a tail.
Value polygamma(int order, Value x);
Value erfcx_derivative(int order, Value x);
Value log_ndtr_derivative(int order, Value x);
Value sinc_derivative(int order, Value x);
Value i0_derivative(int order, Value x);

// Parts that other formulas build on.

/// `sin(pi * r) / pi`, for `|r| <= 1 / 2`.
Value sin_pi_over_pi(Value r);
/// `lgamma(x) - ((x - 1 / 2) * log(x) - x + log(2 * pi) / 2)` from `1 / x`, for
/// `x >= kGammaTailStart`.
Value stirling_remainder(Value inverse);
/// `log(x) - digamma(x)` from `1 / x`, likewise.
Value digamma_remainder(Value inverse);

}  // namespace frit::math
