#pragma once

// The parts of the logarithm family that other families build on.

#include "math/double_word.hpp"

namespace frit::math {

/// A positive number as `2^e * m`.
struct Decomposed {
  /// `e / unit`: converting the exponent field where it stands saves a shift.
  Value e_in_units;
  double unit;
  Value m;
};

/// For a positive normal `x`, such that `start <= m < 2 * start`.
Decomposed decompose_normal(Value x, double start);
/// The same for a positive subnormal `x`.
Decomposed decompose_subnormal(Value x, double start);

/// `log1p(x)` for `-1 < x <= 2^125` and NaN, except that -0 gives +0.
Value log1p_of_moderate(Value x);
/// The same, for a low part of a few ULP of the high part at most.
Value log1p_of_moderate(const DoubleWord& x);

}  // namespace frit::math
