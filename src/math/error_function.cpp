#include "math/error_function.hpp"

#include "math/exponential.hpp"
#include "math/functions.hpp"
#include "math/generated/complementary_error_function.hpp"
#include "math/generated/error_function.hpp"
#include "math/generated/inverse_error_function.hpp"
#include "math/polynomial.hpp"

namespace frit::math {
namespace {

// `kTail` is divided by this power of two, so that no factor of a subnormal result is subnormal.
constexpr int kErfTailBoost = 64;

// |x|, or as far as the tail reaches. NaN gets through.
Value tail_distance(Value x) { return min(kTailLimit[x.dtype()], abs(x)); }

// ndtr(-a), for a from `tail_distance`. Beside the Gaussian, it falls like 1 / a, so it is
// close to a polynomial in a / (a + k). 1 + erf would cancel.
Scaled lower_tail(Value a) {
  const DType dtype = a.dtype();
  const Value inverse = 1 / (a + kTailPole[dtype]);
  const Value ratio = polynomial(fma(a, inverse, -0.5), kTail[dtype]) * inverse;
  const Scaled gaussian = exp_of_product(a, -0.5 * a, kErfTailBoost);
  return {.significand = gaussian.significand * ratio, .power = gaussian.power};
}

}  // namespace

// erfc(a) * exp(a^2) falls like 1 / a, so it is close to a polynomial in a / (a + k), over a + k.
Value erfc_over_gaussian(Value a) {
  const DType dtype = a.dtype();
  const double k = kErfcPole[dtype];
  const Coefficients terms = kErfc[dtype];
  const Value inverse = 1 / (a + k);
  const Value t = fma(a, inverse, -0.5);

  // The error of `inverse` moves the polynomial by k times as much at a = 0, and fades about as the
  // cube of k * inverse. Only float64, whose polynomial is steeper, cannot afford it.
  const Value shortfall = fma(-a, inverse, fma(-k, inverse, 1));
  const Value weight = (inverse * inverse) * (inverse * (k * k * k * k));
  const Value first_term = dtype == float32 ? terms[0] : fma(shortfall, weight, terms[0]);
  return fma(inverse, fma(t, polynomial(t, terms.subspan(1)), first_term), inverse);
}

Value erf(Value x) { return odd_piecewise(x, kErf[x.dtype()]); }

// `ndtr` has the same shape, but is less accurate, and its argument would have to be rounded.
Value erfc(Value x) {
  const DType dtype = x.dtype();
  const Value a = min(kErfcLimit[dtype], abs(x));  // In this order, NaN gets through.
  // The boost keeps each factor of a subnormal result normal.
  const auto [gaussian, power] = exp_of_product(a, -a, 64);
  const Value significand = gaussian * erfc_over_gaussian(a) * 0x1p-64;
  // erfc(-a) = 2 - erfc(a).
  const Value is_negative = x < 0;
  return fma(select(is_negative, -power, power), significand,
             select(is_negative, lang::constant(dtype, 2), 0));
}

Value erfinv_over_argument(Value w) {
  return polynomial(w - kErfinvBodyCenter[w.dtype()], kErfinvBody[w.dtype()]);
}

Value erfinv_beyond_root(Value s) {
  return polynomial(s - kErfinvTailCenter[s.dtype()], kErfinvTail[s.dtype()]);
}

// The variables are those of Giles, "Approximating the erfinv function". With w = -log(1 - x^2),
// erfinv(x) / x is smooth in w, and erfinv(x) approaches sqrt(w) as x approaches 1.
Value erfinv(Value x) {
  const Value gap = fma(-x, x, 1);
  const Value w = -log(gap);
  const Value body = x * erfinv_over_argument(w);

  const Value s = sqrt(w);
  const Value tail = s + erfinv_beyond_root(s);
  return select_rarely(w > kErfinvBodyLimit[x.dtype()],
                       with_sign_of(x, select(gap == 0, kInfinity, tail)), body);
}

// Here and in `gelu`, the tail is never a value of its own: for large x it would be subnormal,
// which is slow on many processors.
Value ndtr(Value x) {
  const auto [significand, power] = lower_tail(tail_distance(x));
  const Value is_upper = x > 0;
  return fma(select(is_upper, -power, power), significand, cast(is_upper, x.dtype()));
}

// gelu(x) = max(0, x) - |x| * ndtr(-|x|).
Value gelu(Value x) {
  const Value a = tail_distance(x);
  const auto [significand, power] = lower_tail(a);
  return fma(-(a * power), significand, max(0, x));
}

}  // namespace frit::math
