#include "math/generated/power.hpp"

#include <bit>

#include "math/double_word.hpp"
#include "math/exponential.hpp"
#include "math/float_format.hpp"
#include "math/functions.hpp"
#include "math/generated/exponential.hpp"
#include "math/logarithm.hpp"
#include "math/polynomial.hpp"

namespace frit::math {
namespace {

// log(2^e * m) = e * ln(2) - log(c) + log(1 + r), with r = c * m - 1 and c from a table. It has ten
// bits more than a float, since exp magnifies its error by as much.
DoubleWord precise_log(const Decomposed& x) {
  const auto& [e, unit, m] = x;
  const DType dtype = m.dtype();
  const int shift = kFormat[dtype].fraction_bits - std::countr_zero(kInverses.size());
  const Value piece = cast((bits_of(m) - encode(kFirstPiece[dtype], dtype)) >> shift, uint32);
  const Value r = fma(lookup(kInverses, dtype, piece), m, -1);

  const auto [ln2_high, ln2_low] = kLn2Parts[dtype];
  const Value tabled_high = fma(e, ln2_high * unit, lookup(kLogsHigh[dtype], dtype, piece));
  const Value tabled_low = fma(e, ln2_low * unit, lookup(kLogsLow[dtype], dtype, piece));
  const DoubleWord linear = exact_ordered_sum(tabled_high, r);
  const Value minus_half = -0.5 * r;
  const Value high = fma(minus_half, r, linear.high);
  const Value low = fma(minus_half, r, linear.high - high) + (linear.low + tabled_low);
  return exact_ordered_sum(high, fma(r * r * r, polynomial(r, kLogNearOne[dtype]), low));
}

Value power_of_positive(const Decomposed& base, Value exponent) {
  const DoubleWord logarithm = precise_log(base);
  const auto [high, low] = exact_product(exponent, logarithm.high);
  return exp_of_double_word({.high = high, .low = fma(exponent, logarithm.low, low)});
}

// a^y for any a >= 0 and y other than 0, given the result for a normal a.
Value power_of_magnitude(Value a, Value y, Value if_normal) {
  const DType dtype = a.dtype();
  const double smallest = kFormat[dtype].smallest_normal();
  const Value is_subnormal = (a > 0) & (a < smallest);
  const Value if_subnormal = power_of_positive(decompose_subnormal(a, kFirstPiece[dtype]), y);
  const Value direction = (a - 1) * y;
  const Value limit = select(direction < 0, 0, direction * kInfinity);
  return select_rarely(is_subnormal, if_subnormal,
                       select(is_outside(a, smallest), limit, if_normal));
}

// The cases of C's Annex F. An infinite exponent counts as even.
Value power_at_extremes(Value x, Value y, Value if_normal) {
  const Value magnitude = power_of_magnitude(abs(x), y, if_normal);
  const Value is_whole = trunc(y) == y;
  const Value is_odd = is_whole & (trunc(0.5 * y) != 0.5 * y);
  const Value is_complex = (x < 0) & (x > -kInfinity) & ~is_whole;
  const Value is_one = (y == 0) | (x == 1) | ((x == -1) & (abs(y) == kInfinity));
  const Value real = select(is_odd, with_sign_of(x, magnitude), magnitude);
  return select(is_one, 1, select(is_complex, kNan, real));
}

}  // namespace

// The error before the last rounding is below half a unit, so representable results are exact.
Value pow(Value base, Value exponent) {
  const Value usual =
      power_of_positive(decompose_normal(abs(base), kFirstPiece[base.dtype()]), exponent);
  const Value is_extreme =
      is_outside(base, kFormat[base.dtype()].smallest_normal()) | ~(abs(exponent) < kInfinity);
  return select_rarely(is_extreme, power_at_extremes(base, exponent, usual), usual);
}

}  // namespace frit::math
