#include "math/generated/error_function.hpp"

#include "math/exponential.hpp"
#include "math/functions.hpp"
#include "math/polynomial.hpp"

namespace frit::math {
namespace {

// `kTail` is divided by this power of two, so that no factor of a subnormal result is subnormal.
constexpr int kErfTailBoost = 64;

// |x|, or as far as the tail reaches. NaN gets through.
Value tail_distance(Value x) { return min(kTailLimit[x.dtype()], abs(x)); }

// normal_cdf(-a), for a from `tail_distance`. Beside the Gaussian, it falls like 1 / a, so it is
// close to a polynomial in a / (a + k). 1 + erf would cancel.
Scaled lower_tail(Value a) {
  const DType dtype = a.dtype();
  const Value inverse = 1 / (a + kTailPole[dtype]);
  const Value ratio = polynomial(fma(a, inverse, -0.5), kTail[dtype]) * inverse;
  const Scaled gaussian = exp_of_product(a, -0.5 * a, kErfTailBoost);
  return {.significand = gaussian.significand * ratio, .power = gaussian.power};
}

}  // namespace

Value erf(Value x) { return odd_piecewise(x, kErf[x.dtype()]); }

// Here and in `gelu`, the tail is never a value of its own: for large x it would be subnormal,
// which is slow on many processors.
Value normal_cdf(Value x) {
  const auto [significand, power] = lower_tail(tail_distance(x));
  const Value is_upper = x > 0;
  return fma(select(is_upper, -power, power), significand, cast(is_upper, x.dtype()));
}

// gelu(x) = max(0, x) - |x| * normal_cdf(-|x|).
Value gelu(Value x) {
  const Value a = tail_distance(x);
  const auto [significand, power] = lower_tail(a);
  return fma(-(a * power), significand, max(0, x));
}

}  // namespace frit::math
