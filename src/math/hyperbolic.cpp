#include "math/generated/hyperbolic.hpp"

#include "math/exponential.hpp"
#include "math/float_format.hpp"
#include "math/functions.hpp"
#include "math/generated/exponential.hpp"
#include "math/generated/logarithm.hpp"
#include "math/logarithm.hpp"
#include "math/polynomial.hpp"

namespace frit::math {
namespace {

// Up to here, a square does not overflow.
constexpr double kLargestRoot = 0x1p63;

// a = t + r, where t is a multiple of ln(2), whose sinh and cosh are sums of two powers of two.
struct Split {
  Value sinh_t;
  Value cosh_t;
  Value r;
};

Split split(Value a) {
  const DType dtype = a.dtype();
  const ReducedByLn2 reduced = reduce_by_ln2(a, -1);
  const Value rising = reduced.power();
  const Value falling = bitcast(2 * encode(0.5, dtype) - bits_of(rising), dtype);
  return {.sinh_t = rising - falling, .cosh_t = rising + falling, .r = reduced.r};
}

// u * cosh(r) + v * sinh(r), the form of both addition theorems.
Value combine(Value u, Value v, Value r) {
  const Value square = r * r;
  const Value even = polynomial(square, kCosh[r.dtype()]);
  const Value odd = polynomial(square, kSinh[r.dtype()]);
  return u + fma(v, r, square * fma(v * r, odd, u * even));
}

// `usual`, or for large a, exp(a) / 2, which is finite a little further than exp(a).
Value or_half_exp(Value a, Value usual) {
  const auto [significand, power] = scaled_exp(min(kExpLimit[a.dtype()], a), -64);
  return select_rarely(a > kExpNormalLimit[a.dtype()], significand * power * 0x1p63, usual);
}

Value log_of_twice(Value x) { return log(x) + kLn2[x.dtype()][0]; }

// 1 / (2 * x), at most an eighth too large, and finite at 0.
Value rough_half_inverse(Value x) {
  const DType dtype = x.dtype();
  return bitcast(encode(1, dtype) + encode(0.5, dtype) - bits_of(x), dtype);
}

// With a = n ln(2) / 2 + r and t = tanh(r), the addition theorem gives
//   1 - tanh(a) = (1 - t) / (p + m t),   where p and m are (2^n + 1) / 2 and (2^n - 1) / 2.
// A guess u at that quotient, with a few bits to spare, makes u p - 1 and u m + 1 exact. Those give
// the guess's error: ((u p - 1) + (u m + 1) t) / (p + m t).
Value tanh_in_float64(Value size) {
  constexpr double kLimit = 19.5;  // From here on, it rounds to 1.
  const auto [ln2_high, ln2_low] = kLn2[float64];
  const Value a = min(kLimit, size);  // In this order, NaN gets through.
  const Rounded n = round_product(a, 2 * kInverseLn2[float64], kFormat[float64].exponent_bias - 1);
  const Value r = fma(n.value, -ln2_high / 2, a);  // Exact.
  const Value half_power = ReducedByLn2{.n = n, .r = r}.power();
  const Value p = half_power + 0.5, m = half_power - 0.5;

  const Value square = r * r;
  const Value rest = fma(r * square, polynomial(square, kTanhSeries64), n.value * (-ln2_low / 2));
  const Value t = r + rest;

  const Value inverse = 1 / fma(m, t, p);
  const Value shifted = fma(1 - t, inverse, 4);  // Adding 4 rounds the last bits of u away.
  const Value u = shifted - 4, factor = fma(u, m, 1);
  const Value residual = fma(rest, factor, fma(r, factor, fma(u, p, -1)));
  return fma(residual, inverse, 5 - shifted);
}

}  // namespace

Value sinh(Value x) {
  const auto [sinh_t, cosh_t, r] = split(abs(x));
  return with_sign_of(x, or_half_exp(abs(x), combine(sinh_t, cosh_t, r)));
}

Value cosh(Value x) {
  const auto [sinh_t, cosh_t, r] = split(abs(x));
  return or_half_exp(abs(x), combine(cosh_t, sinh_t, r));
}

// A quotient of polynomials or of exponentials is off by several ULP, unless it is corrected.
// Pieces need no division, and end in one small correction to an exact term. In float64 they would
// take twice the terms, and each lookup twice the time.
Value tanh(Value x) {
  return x.dtype() == float32 ? odd_piecewise(x, kTanh32)
                              : with_sign_of(x, tanh_in_float64(abs(x)));
}

// asinh(a) = log1p(a + a^2 / (1 + sqrt(1 + a^2))).
Value asinh(Value x) {
  const Value a = abs(x);
  const Value ratio = a / (1 + sqrt(fma(a, a, 1)));
  const Value high = fma(a, ratio, a);
  const Value usual = log1p_of_moderate({.high = high, .low = fma(a, ratio, a - high)});
  return with_sign_of(x, select_rarely(a > kLargestRoot, log_of_twice(a), usual));
}

// acosh(x) = log1p(sqrt(x^2 - 1) + (x - 1)).
Value acosh(Value x) {
  const Value square = fma(x, x, -1);
  const Value root = sqrt(square);
  const auto [high, low] = exact_ordered_sum(root, x - 1);
  const Value usual = log1p_of_moderate(
      {.high = high, .low = fma(fma(-root, root, square), rough_half_inverse(root), low)});
  // The logarithm of a negative x is the NaN that is due, and the root gives it for |x| < 1.
  return select_rarely((x < 0) | (x > kLargestRoot), log_of_twice(x), usual);
}

// atanh(a) = log1p(2 * a + 2 * a^2 / (1 - a)) / 2.
Value atanh(Value x) {
  const Value a = abs(x);
  const Value twice = a + a;
  const Value usual = 0.5 * log1p_of_moderate(fma(twice, a / (1 - a), twice));
  const Value beyond = select(a == 1, lang::constant(x.dtype(), kInfinity), kNan);
  return with_sign_of(x, select_rarely(a >= 1, beyond, usual));
}

}  // namespace frit::math
