#pragma once

// The layout of floats, and operations on their bits.

#include <cmath>
#include <cstdint>
#include <limits>

#include "lang/value.hpp"
#include "math/constants.hpp"

namespace frit::math {

using lang::Value;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

struct FloatFormat {
  /// The signed and the unsigned dtype of the same size.
  DType integer;
  DType natural;
  int fraction_bits;
  int exponent_bias;

  double smallest_normal() const { return std::ldexp(1.0, 1 - exponent_bias); }
  std::uint64_t fraction_mask() const { return (std::uint64_t{1} << fraction_bits) - 1; }
};

inline constexpr PerFormat<FloatFormat> kFormat{
    {.integer = int32, .natural = uint32, .fraction_bits = 23, .exponent_bias = 127},
    {.integer = int64, .natural = uint64, .fraction_bits = 52, .exponent_bias = 1023},
};

/// A float's bits, as an unsigned integer.
Value bits_of(Value x);
/// The same, with all but the sign cleared.
Value sign_bit_of(Value x);

/// `magnitude`, whose sign bit must be clear, with the sign of `x`.
Value with_sign_of(Value x, Value magnitude);

/// Whether `x` is below the positive `lowest`, infinite or NaN.
Value is_outside(Value x, double lowest);

/// An integer in two forms.
struct Rounded {
  /// As a float.
  Value value;
  /// In the low bits of an unsigned integer, whose high bits are of no use.
  Value low_bits;
};

/// The integer nearest to `x * factor`, which must be below 2^(fraction_bits - 1) in magnitude. The
/// bias is added to `low_bits` alone, at no cost.
Rounded round_product(Value x, double factor, int bias = 0);

}  // namespace frit::math
