#include <cmath>
#include <numbers>
#include <vector>

#include "math/error_function.hpp"
#include "math/exponential.hpp"
#include "math/functions.hpp"
#include "math/generated/complementary_error_function.hpp"
#include "math/generated/error_function.hpp"
#include "math/generated/inverse_error_function.hpp"
#include "math/logarithm.hpp"
#include "math/polynomial.hpp"
#include "math/special/functions.hpp"

namespace frit::math {
namespace {

using std::numbers::inv_sqrtpi, std::numbers::sqrt2;

// For a >= 0. Where erfc has vanished, a few terms of the asymptotic series are enough.
Value erfcx_of_positive(Value a) {
  std::vector<double> terms{inv_sqrtpi};
  for (int k = 1; k < (a.dtype() == float32 ? 5 : 7); ++k)
    terms.push_back(terms.back() * (0.5 - k));
  return select_rarely(a > kErfcLimit[a.dtype()], polynomial(1 / (a * a), terms) / a,
                       erfc_over_gaussian(a));
}

// A function's derivatives over the function itself, from order 0 on.
using Ratios = std::vector<Value>;

// For f = erfcx, f' = 2 x f - 2 / sqrt(pi), and then f(n + 1) = 2 x f(n) + 2 n f(n - 1). That
// cancels as x grows, so from 2 on it runs backwards from far out, as in Miller's algorithm. Its
// terms q(n) are scaled such that all are positive.
Ratios ratios_of_erfcx(int order, Value x, Value f) {
  const Value one = lang::constant(x.dtype(), 1);
  Ratios upwards{one, 2 * (x - inv_sqrtpi / f)};
  for (int n = 1; n < order; ++n) upwards.push_back(2 * fma(x, upwards[n], n * upwards[n - 1]));

  const double root_of_depth = std::sqrt(order) + (x.dtype() == float32 ? 3 : 6.5);
  const int depth = static_cast<int>(root_of_depth * root_of_depth);
  const Value inverse = 1 / x;
  const Value w = 0.5 * inverse * inverse;
  std::vector<Value> q(depth + 2, one);
  for (int n = depth - 1; n >= 0; --n) q[n] = fma((n + 2) * w, q[n + 2], q[n + 1]);

  Ratios ratios{one};
  Value factor = 1 / q[0];
  for (int n = 1; n <= order; ++n) {
    factor = factor * (-n * inverse);
    ratios.push_back(select(x > 2, factor * q[n], upwards[n]));
  }
  return ratios;
}

// The highest derivative of log(f), as a cumulant follows from moments.
Value derivative_of_logarithm(const Ratios& ratios) {
  std::vector<Value> derivatives = ratios;
  for (int n = 2; n < std::ssize(ratios); ++n) {
    double choices = 1;
    for (int k = 1; k < n; ++k) {
      derivatives[n] = fma(-choices * derivatives[k], ratios[n - k], derivatives[n]);
      choices = choices * (n - k) / k;
    }
  }
  return derivatives.back();
}

}  // namespace

// erfcx(-a) = 2 exp(a^2) - erfcx(a). At the limit, that has overflowed.
Value erfcx(Value x) {
  const Value positive = erfcx_of_positive(abs(x));
  const Value a = min(kErfcLimit[x.dtype()], max(0, -x));
  const auto [significand, power] = exp_of_product(a, a, -64);
  return select(x < 0, fma(significand * 0x1p65, power, -positive), positive);
}

Value erfcx_derivative(int order, Value x) {
  const Value f = erfcx(x);
  return f * ratios_of_erfcx(order, x, f).back();
}

// ndtr(-a) = r * exp(-a^2 / 2), with r = erfcx(a / sqrt(2)) / 2. The lower side takes the logarithm
// of r, and the upper one that of 1 - ndtr(-a).
Value log_ndtr(Value x) {
  const DType dtype = x.dtype();
  // Here r - 1 still differs from -1, and log(r) no longer shows beside a^2.
  const double farthest = std::ldexp(1.0, 3 * kFormat[dtype].fraction_bits / 4);
  const Value ratio = erfcx_of_positive(min(farthest, abs(x)) * (1 / sqrt2));
  const Value a = min(kTailLimit[dtype], max(0, x));
  const auto [significand, power] = exp_of_product(a, -0.5 * a, 64);
  const Value is_upper = x > 0;
  const Value logarithm = log1p_of_moderate(
      select(is_upper, significand * ratio * -0x1p-65 * power, fma(0.5, ratio, -1)));
  return select(is_upper, -abs(logarithm), fma(-0.5 * x, x, logarithm));
}

// On the upper side, ndtr's own derivatives are the density times Hermite's polynomials. On the
// lower side those would cancel, and log_ndtr(x) = log(erfcx(-x / sqrt(2)) / 2) - x^2 / 2.
Value log_ndtr_derivative(int order, Value x) {
  const Value z = x * (-1 / sqrt2);
  const Value f = erfcx(z);
  const Value first = sqrt2 * inv_sqrtpi / f;
  if (order == 1) return first;

  const Value finite = min(kTailLimit[x.dtype()], x);
  Ratios ratios{lang::constant(x.dtype(), 1), first};
  for (int n = 1; n < order; ++n)
    ratios.push_back(fma(-finite, ratios[n], (1 - n) * ratios[n - 1]));
  const Value is_lower = x < 0;
  const Ratios lower = ratios_of_erfcx(order, z, f);
  double scale = 1;
  for (int n = 1; n <= order; ++n) {
    scale /= -sqrt2;
    ratios[n] = select(is_lower, scale * lower[n], ratios[n]);
  }
  const Value derivative = derivative_of_logarithm(ratios);
  return order == 2 ? derivative - cast(is_lower, x.dtype()) : derivative;
}

// sqrt(2) * erfinv(x) for x = 2 p - 1, but with 1 - x^2 from p itself.
Value ndtri(Value p) {
  const DType dtype = p.dtype();
  const Value x = fma(2, p, -1);
  const Value gap = 4 * p * (1 - p);
  const Value w = -log(gap);
  const Value body = sqrt2 * x * erfinv_over_argument(w);

  const Value s = sqrt(w);
  const Value far = polynomial(1 / sqrt(s) - kErfinvFarCenter[dtype], kErfinvFar[dtype]);
  const Value beyond_root = select_rarely(w > kErfinvTailLimit[dtype], far, erfinv_beyond_root(s));
  const Value tail = select(gap == 0, kInfinity, fma(sqrt2, beyond_root, sqrt(2 * w)));
  return select_rarely(w > kErfinvBodyLimit[dtype], with_sign_of(x, tail), body);
}

}  // namespace frit::math
