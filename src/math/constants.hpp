#pragma once

// The shapes of the constants in generated/, which the scripts in tools/sollya/ write.

#include <array>
#include <cstdint>
#include <span>

#include "base/dtype.hpp"

namespace frit::math {

/// A constant that differs between float32 and float64.
template <typename T>
struct PerFormat {
  T for_float32;
  T for_float64;

  const T& operator[](DType dtype) const {
    internal_check(dtype == float32 || dtype == float64, "a formula needs float32 or float64");
    return dtype == float32 ? for_float32 : for_float64;
  }
};

/// A polynomial, from the lowest power upwards.
using Coefficients = std::span<const double>;

/// An odd function that levels off, as one polynomial in `|x| - center` for each piece of its
/// domain. The centers are such that the constant terms lose next to nothing to rounding. The first
/// piece has its center at 0, and leaves out a leading term `|x|`.
struct OddPieces {
  /// From here on, the rounded function is constant.
  double limit;
  /// A polynomial in `|x|`. The bits of its value, shifted right by `shift`, number the piece.
  Coefficients selector;
  int shift;
  /// One for each piece, of which there are a power of two.
  std::span<const double> centers;
  /// Each piece's constant term, then each piece's linear one, and so on.
  std::span<const double> terms;
};

}  // namespace frit::math
