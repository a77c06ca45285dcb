#include "math/logarithm.hpp"

#include "math/float_format.hpp"
#include "math/functions.hpp"
#include "math/generated/logarithm.hpp"
#include "math/polynomial.hpp"

namespace frit::math {
namespace {

// The e of `decompose_normal`, in the place of a float's exponent.
Value exponent_field(Value x, double start) {
  return (bits_of(x) - encode(start, x.dtype())) & ~kFormat[x.dtype()].fraction_mask();
}

// e * ln(2) + log(1 + f), for -1 / 4 <= f <= 1 / 2 and the e of `exponent`.
Value log_by_polynomial(const Decomposed& exponent, Value f) {
  const DType dtype = f.dtype();
  const auto [ln2_high, ln2_low] = kLn2[dtype];
  const Value e = exponent.e_in_units;
  const Value p = polynomial(f, kLog1p[dtype]);
  // By luck, ln(2) is within 0.04 ULP of a float32, which then needs no low part.
  const Value rest =
      dtype == float32 ? fma(f * f, p, f) : f + fma(f * f, p, e * (ln2_low * exponent.unit));
  return fma(e, ln2_high * exponent.unit, rest);
}

// A constant rounded, and what the rounding lost.
using SplitConstant = std::array<double, 2>;

struct Base {
  SplitConstant log_of_e;
  SplitConstant log_of_2;
  Coefficients series;
};

// log(2^e * m) = e * log(2) + log((1 + s) / (1 - s)), with s = (m - 1) / (m + 1). This series needs
// a third of the terms of one in m - 1, and the divider works beside the other units.
Value log_by_quotient(const Decomposed& x, const Base& base) {
  const auto& [e, unit, m] = x;
  const auto [log_e_high, log_e_low] = base.log_of_e;
  const auto [step_high, step_low] = base.log_of_2;
  const Value f = m - 1;
  const Value s = f / (m + 1);
  // f - s * (2 + f), which is about twice what s has lost.
  const Value remainder = fma(-s, f, fma(-2, s, f));
  const Value lost =
      step_low == 0 ? remainder * log_e_high : fma(remainder, log_e_high, e * (step_low * unit));
  const Value rest = fma(s, fma(s * s, polynomial(s * s, base.series), 2 * log_e_low), lost);
  return fma(e, step_high * unit, fma(s, 2 * log_e_high, rest));
}

// Extends a logarithm to any x. Subnormals have a branch of their own, which keeps the far more
// common zeros and negative numbers cheap.
Value extend(Value x, double start, const auto& of_positive) {
  const double smallest = kFormat[x.dtype()].smallest_normal();
  const Value is_subnormal = (x > 0) & (x < smallest);
  const Value special = select(x == 0, -kInfinity, select(x < 0, kNan, x));
  const Value extreme =
      select_rarely(is_subnormal, of_positive(decompose_subnormal(x, start)), special);
  return select_rarely(is_outside(x, smallest), extreme, of_positive(decompose_normal(x, start)));
}

Value logarithm(Value x, const Base& base) {
  return extend(x, kSqrtHalf[x.dtype()],
                [&](const Decomposed& parts) { return log_by_quotient(parts, base); });
}

// 1 + x = 2^e * (1 + f). With -1 / 4 <= f <= 1 / 2, f has room for all the bits of x that count.
struct OnePlus {
  // Its m is unused.
  Decomposed exponent;
  // 2^-e.
  Value scale;
  Value f;
};

OnePlus decompose_one_plus(Value x) {
  const DType dtype = x.dtype();
  // 1 + x could round up to 3 / 2, and f would leave its range. Shrunk like this, the sum rounds to
  // `start` from exactly 3 / 4 on.
  const double epsilon = std::ldexp(1.0, -kFormat[dtype].fraction_bits);
  const Value sum = fma(x, 1 - epsilon, 1 - epsilon);
  const double start = 0.75 - epsilon / 2;
  const Value scale = bitcast(encode(1, dtype) - exponent_field(sum, start), dtype);
  return {.exponent = decompose_normal(sum, start), .scale = scale, .f = fma(x, scale, scale - 1)};
}

}  // namespace

Decomposed decompose_normal(Value x, double start) {
  const DType dtype = x.dtype();
  const Value field = exponent_field(x, start);
  // The top 32 bits are enough, and AVX2 converts no more.
  const int dropped_bits = bit_width(dtype) - 32;
  const Value top = cast(dropped_bits == 0 ? field : field >> dropped_bits, int32);
  return {.e_in_units = cast(top, dtype),
          .unit = std::ldexp(1.0, dropped_bits - kFormat[dtype].fraction_bits),
          .m = bitcast(bits_of(x) - field, dtype)};
}

Decomposed decompose_subnormal(Value x, double start) {
  const auto [e_in_units, unit, m] = decompose_normal(x * 0x1p64, start);
  return {.e_in_units = e_in_units - 64 / unit, .unit = unit, .m = m};
}

Value log(Value x) {
  const DType dtype = x.dtype();
  if (dtype == float32) {  // So few terms cost less than the quotient.
    return extend(x, 0.75,
                  [](const Decomposed& parts) { return log_by_polynomial(parts, parts.m - 1); });
  }
  return logarithm(x, {.log_of_e = {1, 0}, .log_of_2 = kLn2[dtype], .series = kLogSeries[dtype]});
}

Value log2(Value x) {
  const DType dtype = x.dtype();
  return logarithm(x,
                   {.log_of_e = kLog2OfE[dtype], .log_of_2 = {1, 0}, .series = kLog2Series[dtype]});
}

Value log10(Value x) {
  const DType dtype = x.dtype();
  return logarithm(
      x,
      {.log_of_e = kLog10OfE[dtype], .log_of_2 = kLog10Of2[dtype], .series = kLog10Series[dtype]});
}

// With no quotient of its own, since the inverse hyperbolic functions keep the divider busy.
Value log1p_of_moderate(Value x) {
  const OnePlus sum = decompose_one_plus(x);
  return log_by_polynomial(sum.exponent, sum.f);
}

Value log1p_of_moderate(const DoubleWord& x) {
  const auto [exponent, scale, f] = decompose_one_plus(x.high);
  const DType dtype = f.dtype();
  const auto [ln2_high, ln2_low] = kLn2[dtype];
  // The derivative is scale / (1 + f), and a rough one will do.
  const Value low = x.low * scale;
  const Value small = fma(exponent.e_in_units, ln2_low * exponent.unit, fma(low, -f, low));
  const Value rest = f + fma(f * f, polynomial(f, kLog1p[dtype]), small);
  return fma(exponent.e_in_units, ln2_high * exponent.unit, rest);
}

Value log1p(Value x) {
  const Value is_extreme = (x <= -1) | (x > 0x1p125);
  return select_rarely(is_extreme, log(x + 1), with_sign_of(x, abs(log1p_of_moderate(x))));
}

}  // namespace frit::math
