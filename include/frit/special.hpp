#pragma once

// Special functions of each real element, with SciPy's names and special values. Like those of
// frit/functions.hpp, each has an error bound over its whole domain: see docs/accuracy.md.

#include "frit/elementwise.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// The logarithm of the gamma function's magnitude. It is +infinity at the poles.
Tensor lgamma(const Tensor& x);
/// The derivative of `lgamma`. It is NaN at the negative integers.
Tensor digamma(const Tensor& x);

/// `exp(x * x) * erfc(x)`, without overflow or underflow on the way.
Tensor erfcx(const Tensor& x);
/// The standard normal distribution function.
Tensor ndtr(const Tensor& x);
/// `log(ndtr(x))`, accurate in both tails.
Tensor log_ndtr(const Tensor& x);
/// The inverse of `ndtr`.
Tensor ndtri(const Tensor& p);

/// `log(p / (1 - p))`, the inverse of `sigmoid`.
Tensor logit(const Tensor& p);
/// `a * log(b)`, but 0 where `a` is 0 and `b` is not NaN.
Tensor xlogy(const Operand& a, const Operand& b);
/// `sin(pi * x) / (pi * x)`, and 1 at 0.
Tensor sinc(const Tensor& x);

/// The modified Bessel function of the first kind, of order 0.
Tensor i0(const Tensor& x);
/// The modified Bessel function of the first kind, of order 1.
Tensor i1(const Tensor& x);

}  // namespace frit
#pragma GCC visibility pop
