#include "math/generated/gamma.hpp"

#include <array>
#include <numbers>
#include <vector>

#include "math/float_format.hpp"
#include "math/functions.hpp"
#include "math/polynomial.hpp"
#include "math/special/functions.hpp"

namespace frit::math {
namespace {

// The Bernoulli numbers B(2), B(4) and so on.
constexpr std::array kBernoulli{1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};

// pi * cot(pi * x). The cosine is the sine of the complement, which is exact near its zero.
Value pi_cot_pi(Value x) {
  const Value r = x - round_even(x);
  return std::numbers::pi * sin_pi_over_pi(0.5 - abs(r)) / sin_pi_over_pi(r);
}

// The derivatives of c = pi * cot(pi * x) are polynomials in c, since c' = -(pi^2 + c^2). The terms
// of each have one sign.
Value derivative_of_cotangent(int order, Value c) {
  std::vector<double> terms{0, 1};
  for (int n = 0; n < order; ++n) {
    std::vector<double> next(terms.size() + 1);
    for (std::size_t k = 1; k < terms.size(); ++k) {
      next[k - 1] -= std::numbers::pi * std::numbers::pi * static_cast<double>(k) * terms[k];
      next[k + 1] -= static_cast<double>(k) * terms[k];
    }
    terms = next;
  }
  return polynomial(c, terms);
}

// n! times the sum of (z + k)^-(n + 1) over all k >= 0: a few terms, and Euler and Maclaurin's
// series for the rest.
Value sum_of_inverse_powers(int n, Value z) {
  const bool is_narrow = z.dtype() == float32;
  const int direct_terms = is_narrow ? 4 : 10;
  // (n - 1)! * u^n, one factor at a time, so that it leaves the range only if the result does.
  const auto scaled_power = [](int exponent, Value u) {
    Value product = u;
    for (int k = 1; k < exponent; ++k) product = product * (k * u);
    return product;
  };
  std::vector<double> terms;
  double factor = 1;
  for (int j = 0; j < (is_narrow ? 5 : std::ssize(kBernoulli)); ++j) {
    factor *= (n + 2.0 * j) * (n + 2 * j + 1) / ((2 * j + 1) * (2 * j + 2));
    terms.push_back(factor * kBernoulli.at(j));
  }
  const Value u = 1 / (z + direct_terms);
  Value sum = scaled_power(n, u) * fma(u, fma(u, polynomial(u * u, terms), 0.5 * n), 1);
  for (int k = direct_terms - 1; k >= 0; --k) sum = sum + scaled_power(n + 1, 1 / abs(z + k));
  return sum;
}

}  // namespace

Value stirling_remainder(Value inverse) {
  return inverse * polynomial(inverse * inverse, kStirling[inverse.dtype()]);
}

Value digamma_remainder(Value inverse) {
  return inverse * fma(inverse, polynomial(inverse * inverse, kDigammaTail[inverse.dtype()]), 0.5);
}

// Below 4, the zeros at 1 and 2 are factors, so the error is relative there too. Within 1 / 2 of 0,
// lgamma(x) = lgamma(1 + x) - log |x|. Further left, gamma(x) gamma(-x) = -pi / (x sin(pi x)).
Value lgamma(Value x) {
  const Value a = abs(x);
  const Value is_small = a < 0.5, is_large = a >= kGammaTailStart;
  const Value logarithm = log(a);
  const Value d = select(is_small, x, a - 1);
  // The two sides share a division.
  const Value t = select(is_large, 1, d - 0.5) / select(is_large, a, d + 2.5);
  const Value near =
      fma(fma(d, d, -d), polynomial(t, kLgamma[x.dtype()]), select(is_small, -logarithm, 0));
  const Value far = fma(a - 0.5, logarithm - 1, stirling_remainder(t) + (kLogRootTwoPi - 0.5));
  const Value usual = select(is_large, far, near);

  const Value r = abs(a - round_even(a));
  const Value reflected = select(r > 0, -log(a * sin_pi_over_pi(r)) - usual, kInfinity);
  return select_rarely(x <= -0.5, reflected, usual);
}

// Below 4, the root and the pole are factors. Left of 0, digamma(x) = digamma(1 - x) - pi cot(pi
// x).
Value digamma(Value x) {
  const DType dtype = x.dtype();
  const Value is_negative = x < 0;
  const Value z = select(is_negative, 1 - x, x);
  const Value is_large = z >= kGammaTailStart;
  const auto [root_high, root_low] = kDigammaRoot[dtype];
  const Value t = select(is_large, 1, z - 1.25) / select(is_large, z, z + 3.25);
  const Value p = polynomial(t, kDigamma[dtype]);
  const Value near = fma(z - root_high, p, -root_low * p) / z;
  const Value usual = select(is_large, log(z) - digamma_remainder(t), near);
  return select_rarely(is_negative, select(x == trunc(x), kNan, usual - pi_cot_pi(x)), usual);
}

Value polygamma(int order, Value x) {
  const Value is_negative = x < 0;
  const Value sum = sum_of_inverse_powers(order, select(is_negative, 1 - x, x));
  return select_rarely(is_negative, -sum - derivative_of_cotangent(order, pi_cot_pi(x)),
                       order % 2 == 1 ? sum : -sum);
}

}  // namespace frit::math
