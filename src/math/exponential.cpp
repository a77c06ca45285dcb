#include "math/exponential.hpp"

#include "math/functions.hpp"
#include "math/generated/exponential.hpp"
#include "math/generated/logarithm.hpp"
#include "math/polynomial.hpp"

namespace frit::math {
namespace {

// For |r| <= ln(2) / 2.
Value exp_near_zero(Value r) { return fma(fma(polynomial(r, kExp[r.dtype()]), r, 1), r, 1); }

// base^x for any x, from the bits that it would have with an unbounded exponent field. Softmax
// often comes here, so this repairs the usual result rather than recomputing it.
Value exp_at_extremes(Value x, Value bits, double limit) {
  const DType dtype = x.dtype();
  // Move the exponent into range, and let a multiplication move it back and round.
  const Value factor = select(x < 0, lang::constant(dtype, 0x1p-64), 0x1p64);
  const Value moved = bitcast(bits + (encode(1, dtype) - bits_of(factor)), dtype);
  const Value zero_or_huge = max(0, x) * std::ldexp(1.0, kFormat[dtype].exponent_bias);
  return select(abs(x) < limit, moved, zero_or_huge) * factor;
}

// base^x, given that it is significand * 2^n. It is a normal number if |x| <= normal_limit, and
// rounds to zero or infinity if |x| >= limit.
Value assemble(Value x, Value significand, const Rounded& n, double normal_limit, double limit) {
  const DType dtype = x.dtype();
  const Value bits = bits_of(significand) + (n.low_bits << kFormat[dtype].fraction_bits);
  const Value is_extreme = ~(abs(x) <= normal_limit);
  return select_rarely(is_extreme, exp_at_extremes(x, bits, limit), bitcast(bits, dtype));
}

Value assemble_exp(Value x, Value significand, const Rounded& n) {
  return assemble(x, significand, n, kExpNormalLimit[x.dtype()], kExpLimit[x.dtype()]);
}

// The integer nearest to x / ln(2), with `bias` added to its low bits.
Rounded count_ln2(Value x, int bias) { return round_product(x, kInverseLn2[x.dtype()], bias); }

Value subtract_ln2(Value x, const Rounded& n) {
  const auto [ln2_high, ln2_low] = kLn2Parts[x.dtype()];
  return fma(n.value, -ln2_low, fma(n.value, -ln2_high, x));
}

ReducedByLn2 reduce_product(Value a, Value b, int boost) {
  const auto [ln2_high, ln2_low] = kLn2Parts[a.dtype()];
  const Rounded n = count_ln2(a * b, kFormat[a.dtype()].exponent_bias + boost);
  return {.n = n, .r = fma(n.value, -ln2_low, fma(a, b, n.value * -ln2_high))};
}

Scaled exp_of(const ReducedByLn2& x) {
  return {.significand = exp_near_zero(x.r), .power = x.power()};
}

// exp(r + c) = 1 + r + r^2 p + correction, for a tiny c. The caller picks the order of addition.
struct Series {
  Value p;
  Value correction;
};

Series expand(Value r, Value c) {
  const Value p = polynomial(r, kExpm1[r.dtype()]);
  return {.p = p, .correction = fma(c, fma(r * r, p, r), c)};
}

}  // namespace

Value ReducedByLn2::power() const {
  return bitcast(n.low_bits << kFormat[r.dtype()].fraction_bits, r.dtype());
}

ReducedByLn2 reduce_by_ln2(Value x, int boost) {
  const Rounded n = count_ln2(x, kFormat[x.dtype()].exponent_bias + boost);
  return {.n = n, .r = subtract_ln2(x, n)};
}

// exp(x) = 2^n * exp(r), with r = x - n * ln(2).
Value exp(Value x) {
  const Rounded n = count_ln2(x, 0);
  return assemble_exp(x, exp_near_zero(subtract_ln2(x, n)), n);
}

Value exp2(Value x) {
  const FloatFormat& format = kFormat[x.dtype()];
  const Rounded n = round_product(x, 1);
  const Value r = x - n.value;
  return assemble(x, fma(polynomial(r, kExp2[x.dtype()]), r, 1), n, format.exponent_bias - 1,
                  format.exponent_bias + format.fraction_bits);
}

// expm1(x) = (2^n - 1) + 2^n * r + 2^n * (exp(r) - 1 - r). The first two terms may cancel, so they
// are added without error.
Value expm1(Value x) {
  const DType dtype = x.dtype();
  const auto [ln2_high, ln2_low] = kLn2[dtype];
  const Value clamped = max(-kExpNormalLimit[dtype] / 2, x);  // In this order, NaN gets through.
  const Rounded n = count_ln2(clamped, kFormat[dtype].exponent_bias);
  const Value r = fma(n.value, -ln2_high, clamped);  // Exact.
  const auto [p, correction] = expand(r, n.value * -ln2_low);

  const Value power = ReducedByLn2{.n = n, .r = r}.power();
  const DoubleWord first = exact_ordered_sum(power, -1);
  const Value high = fma(power, r, first.high);
  const Value low = fma(power, r, first.high - high) + first.low;
  const Value sum = high + fma(power * (r * r), p, fma(power, correction, low));
  return select_rarely(x > kExpNormalLimit[dtype], exp(x), with_sign_of(x, abs(sum)));
}

Value expm1_of_negative(Value x) {
  const ReducedByLn2 reduced = reduce_by_ln2(max(-kExpNormalLimit[x.dtype()] / 2, x));
  const Value r = reduced.r;
  const Value power = reduced.power();
  return fma(power, fma(r * r, polynomial(r, kExpm1[x.dtype()]), r), power - 1);
}

Scaled scaled_exp(Value x, int boost) { return exp_of(reduce_by_ln2(x, boost)); }

Scaled exp_of_product(Value a, Value b, int boost) { return exp_of(reduce_product(a, b, boost)); }

Scaled exp_of_product(Value a, const DoubleWord& b, int boost) {
  const auto [n, r] = reduce_product(a, b.high, boost);
  return exp_of({.n = n, .r = fma(a, b.low, r)});
}

Value exp_of_double_word(const DoubleWord& x) {
  const auto [ln2_high, ln2_low] = kLn2[x.high.dtype()];
  const Rounded n = count_ln2(x.high, 0);
  const Value r = fma(n.value, -ln2_high, x.high);  // Exact.
  const auto [p, correction] = expand(r, fma(n.value, -ln2_low, x.low));
  const auto [high, low] = exact_ordered_sum(1, r);
  return assemble_exp(x.high, high + fma(r * r, p, low + correction), n);
}

}  // namespace frit::math
