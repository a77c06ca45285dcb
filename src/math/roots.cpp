// A guess from the bits and a few FMAs are several times as fast as a square root and a division.

#include "math/generated/roots.hpp"

#include <array>

#include "math/float_format.hpp"
#include "math/functions.hpp"
#include "math/polynomial.hpp"

namespace frit::math {
namespace {

// What the guess at x^(-1 / n) adds to -1 / n times the bits of x, in binades.
double guess_offset(int n, double centering, DType dtype) {
  return kFormat[dtype].exponent_bias * (1 + 1.0 / n) + centering;
}

// x^(-1 / n), from an estimate y for which x * y^n = 1 + e.
Value corrected(Value y, Value e, Coefficients correction) {
  return fma(y * e, polynomial(e, correction), y);
}

// For a positive normal x.
Value rsqrt_of_normal(Value x) {
  const DType dtype = x.dtype();
  const auto step = [&](Value y, Coefficients correction) {
    return corrected(y, fma(x * y, y, -1), correction);
  };
  const auto offset = static_cast<std::uint64_t>(
      std::ldexp(guess_offset(2, kInverseSqrtOffset, dtype), kFormat[dtype].fraction_bits));
  const Value y = step(bitcast(offset - (bits_of(x) >> 1), dtype), kInverseSqrt[dtype]);
  constexpr std::array kTaylorTerms{-1.0 / 2, 3.0 / 8};
  return dtype == float32 ? y : step(y, kTaylorTerms);
}

// Vectors cannot divide integers, but the top 32 bits are enough and can go by way of float32.
Value guess_inverse_cbrt(Value a) {
  const DType dtype = a.dtype();
  const FloatFormat& format = kFormat[dtype];
  const int dropped_bits = bit_width(dtype) - 32;
  const double offset =
      std::ldexp(guess_offset(3, kInverseCbrtOffset, dtype), format.fraction_bits - dropped_bits);
  const Value top = cast(dropped_bits == 0 ? bits_of(a) : bits_of(a) >> dropped_bits, int32);
  const Value guess = cast(cast(fma(cast(top, float32), -1.0 / 3, offset), int32), format.integer);
  return bitcast(dropped_bits == 0 ? guess : guess << dropped_bits, dtype);
}

// For a zero, or a finite x so far above the subnormals that `excess` is not one of them.
Value cbrt_of_moderate(Value x) {
  const Value a = abs(x);
  const Value guess = guess_inverse_cbrt(a);
  const Value inverse =
      corrected(guess, fma(a * guess, guess * guess, -1), kInverseCbrt[x.dtype()]);
  const Value inverse_square = inverse * inverse;
  const Value root = x * inverse_square;
  // A Newton step. It ends less than half a unit from the true root, so exact cubes come out exact.
  const Value excess = fma(root * root, root, -x);
  return fma(excess, inverse_square * (-1.0 / 3), root);
}

}  // namespace

Value rsqrt(Value x) {
  const Value is_extreme = is_outside(x, kFormat[x.dtype()].smallest_normal());
  return select_rarely(is_extreme, 1 / sqrt(x), rsqrt_of_normal(x));
}

Value cbrt(Value x) {
  const Value is_extreme = is_outside(abs(x), kFormat[x.dtype()].smallest_normal() * 0x1p64);
  const Value extreme = select(abs(x) < 1, cbrt_of_moderate(x * 0x1p120) * 0x1p-40, x);
  return select_rarely(is_extreme, extreme, cbrt_of_moderate(x));
}

}  // namespace frit::math
