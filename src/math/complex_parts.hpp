#pragma once

// What the families of complex functions share.

#include "math/complex.hpp"
#include "math/float_format.hpp"

namespace frit::math::complex {

inline Value is_nan(Value x) { return x != x; }
inline Value is_finite(Value x) { return abs(x) < kInfinity; }
inline Value is_infinite(Value x) { return abs(x) == kInfinity; }

/// One infinite part makes a number infinite, even if the other is NaN.
inline Value is_infinite(Complex z) { return is_infinite(z.re) | is_infinite(z.im); }

/// Replaces a NaN `x` with `answer` where `is_settled` says that the result does not depend on it.
inline Value settle(Value x, Value is_settled, Value answer) {
  return select(is_settled & is_nan(x), answer, x);
}

inline Complex choose(Value condition, Complex if_true, Complex if_false) {
  return {select(condition, if_true.re, if_false.re), select(condition, if_true.im, if_false.im)};
}

inline Complex times_i(Complex z) { return {-z.im, z.re}; }
inline Complex over_i(Complex z) { return {z.im, -z.re}; }
inline Complex operator*(Complex z, Value factor) { return {z.re * factor, z.im * factor}; }

/// The textbook product, whose terms may overflow. An FMA would leave one term's rounding error
/// behind where two terms cancel, and then `z * conj(z)` would not be real.
inline Complex operator*(Complex a, Complex b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/// `|z|^2`, which may overflow or underflow.
inline Value norm(Complex z) { return fma(z.re, z.re, z.im * z.im); }

inline Value larger_part(Complex z) { return max(abs(z.re), abs(z.im)); }

/// A number as `z * root^2`, such that the product or quotient of two such `z` is far from overflow
/// and underflow. The scale comes as its root because a ratio of two scales might not fit a float.
struct Moderated {
  Complex z;
  /// A power of two, and 1 for all but extreme numbers.
  Value root;
  Value inverse_root;
  /// `log2(root^2)`.
  Value exponent;
};

Moderated moderate(Complex z);

/// A real `x` for which an exponential may overflow, though its product with a sine does not.
struct Lowered {
  /// Its exponential is finite, even for an infinite `x`.
  Value x;
  /// The factors by which that exponential is too small. Both are usually 1.
  Value first;
  Value second;

  Complex restore(Complex z) const { return z * first * second; }
};

/// For `exp(x)`. An `x` that is lowered stays so large that `exp(-x)` is negligible.
Lowered lower_for_exp(Value x);
/// For `exp2(x)`.
Lowered lower_for_exp2(Value x);

}  // namespace frit::math::complex
