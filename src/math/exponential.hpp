#pragma once

// The parts of the exponential family that other families build on.

#include "math/double_word.hpp"
#include "math/float_format.hpp"

namespace frit::math {

/// A number as `n * ln(2) + r`, with `|r| <= ln(2) / 2`.
struct ReducedByLn2 {
  /// Its low bits hold the exponent field of `2^(n + boost)`.
  Rounded n;
  Value r;

  /// `2^(n + boost)`, which must be a normal number.
  Value power() const;
};

/// For an `x` whose `2^(n + boost)` is a normal number.
ReducedByLn2 reduce_by_ln2(Value x, int boost = 0);

/// `significand * power`, kept apart so that more factors can be applied before it underflows.
struct Scaled {
  Value significand;
  /// A power of two.
  Value power;
};

/// `2^boost * exp(x)`, which must be a normal number.
Scaled scaled_exp(Value x, int boost = 0);

/// `2^boost * exp(a * b)`, which must be normal. `a * b` is not rounded: exp would magnify that.
Scaled exp_of_product(Value a, Value b, int boost);
/// The same, for a factor that one float cannot hold.
Scaled exp_of_product(Value a, const DoubleWord& b, int boost);

/// `exp(x)` for any `x`. Its error before the last rounding is small even beside that of `exp`.
Value exp_of_double_word(const DoubleWord& x);

/// `expm1(x)` for `x < 0`, within 2 ULP, in half the instructions.
Value expm1_of_negative(Value x);

}  // namespace frit::math
