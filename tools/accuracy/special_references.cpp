// The C library lacks most of these, so they are series and iterations, with 75 bits or more.

#include "accuracy/special_references.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <type_traits>

#include "accuracy/generic.hpp"

namespace frit::accuracy {
namespace {

template <typename T>
const T kPi = acos(T(-1));

Exact log_gamma(const Exact& x) {
  Exact result;
  int sign = 0;
  mpfr_lgamma(result.get(), &sign, x.get(), MPFR_RNDN);
  return result;
}

long double log_gamma(long double x) {
  int sign = 0;
  return lgammal_r(x, &sign);
}

// The C library has no vector form, so most float32 numbers take a series.
Batch log_gamma(const Batch& x) {
  if (all_between(x, -0x1p-20, 0x1p-20)) return -log(abs(x)) - std::numbers::egamma * x;
  if (all_between(x, 0x1p8, kInfinity))
    return (x - 0.5) * log(x) - x + std::log(2 * std::numbers::pi) / 2 + 1 / (12 * x);
  if (all_between(x, -kInfinity, -0x1p23)) return kInfinity;
  Batch result;
  std::ranges::transform(x.lanes, result.lanes.begin(), [](double lane) {
    int sign = 0;
    return lgamma_r(lane, &sign);
  });
  return result;
}

Exact digamma(const Exact& x) { return Exact::of(mpfr_digamma, x); }

// The positive root of digamma as a sum, by the secant method.
std::array<long double, 2> digamma_root() {
  Exact before = 1.5, root = 1.46;
  for (int i = 0; i < 6; ++i) {
    const Exact next = root - digamma(root) * (root - before) / (digamma(root) - digamma(before));
    before = root;
    root = next;
  }
  const auto high = static_cast<double>(root);
  return {high, static_cast<long double>(root - high)};
}

// digamma(x) - digamma(root), term by term, so that nothing cancels near the root. Each difference
// has the factor x - root.
template <typename T>
T digamma_near(const T& x) {
  constexpr int kShift = 16;
  // B(2 k) / (2 k), as fractions.
  constexpr std::array<std::array<int, 2>, 8> kTerms{
      {{1, 12}, {-1, 120}, {1, 252}, {-1, 240}, {1, 132}, {-691, 32760}, {1, 12}, {-3617, 8160}}};
  static const auto kRoot = digamma_root();
  const T distance = x - T(kRoot[0]) - T(kRoot[1]);
  const long double root = kRoot[0] + kRoot[1], v = 1 / (root + kShift);
  const T u = 1 / (x + kShift);
  // (v^m - u^m) / (x - root), from m = 1 on.
  T difference = u * T(v);
  T sum = 0.5 * difference;
  long double power = v * v;
  for (int m = 2; m <= 2 * std::ssize(kTerms); ++m, power *= v) {
    difference = u * (difference + T(power));
    if (m % 2 == 0) sum = sum + difference * kTerms.at(m / 2 - 1)[0] / kTerms.at(m / 2 - 1)[1];
  }
  for (int k = 0; k < kShift; ++k) sum = sum + 1 / ((x + k) * T(root + k));
  return distance * sum + log1p(distance * T(v));
}

template <typename T>
T digamma_of_positive(const T& x) {
  const auto far = [&] { return log(x) - (0.5 + (1 - 0.1 / (x * x)) / (12 * x)) / x; };
  const auto tiny = [&] { return T(-std::numbers::egamma_v<long double>) - 1 / x; };
  return branch(x - 0x1p12, far,
                [&] { return branch(x - 0x1p-36, [&] { return digamma_near(x); }, tiny); });
}

template <typename T>
T digamma(const T& x) {
  const auto reflected = [&] {
    const T r = x - rint(x);
    const auto between_poles = [&] {
      return digamma_of_positive(1 - x) - kPi<T> * cos(kPi<T> * r) / sin(kPi<T> * r);
    };
    return branch(abs(r), between_poles, [] { return kNan; });
  };
  return branch(-0x1p-36 - x, reflected, [&] { return digamma_of_positive(x); });
}

template <typename T>
T erfcx(const T& x) {
  const auto far = [&] {
    const T w = 0.5 / (x * x);
    T sum = 1;
    for (int k = 10; k > 0; --k) sum = 1 - (2 * k - 1) * w * sum;
    return sum / (x * sqrt(kPi<T>));
  };
  return branch(x - 25, far, [&] { return exp(x * x) * erfc(x); });
}

template <typename T>
T log_ndtr(const T& x) {
  return branch(
      x, [&] { return log1p(-ndtr(-x)); },
      [&] { return log(0.5 * erfcx(-x * sqrt(T(0.5)))) - 0.5 * x * x; });
}

// In the lower tail, 2 p - 1 would be rounded. There it is Newton's method on log(ndtr(y)), from
// the first terms of the asymptotic series.
template <typename T>
T ndtri(const T& p) {
  const auto tail = [&] {
    const T t = -2 * log(p), root_two_pi = sqrt(2 * kPi<T>);
    T y = -sqrt(t - log(2 * kPi<T> * t));
    for (int i = 0; i < (std::is_same_v<T, Batch> ? 3 : 5); ++i) {
      const T found = ndtr(y);
      y = y - log(found / p) * (found * root_two_pi) * exp(0.5 * y * y);
    }
    return y;
  };
  return branch(
      p - 0x1p-10, [&] { return sqrt(T(2)) * erfinv(2 * p - 1); },
      [&] { return branch(p, tail, [&] { return log(p); }); });
}

template <typename T>
T logit(const T& p) {
  return branch(
      p - 0.25, [&] { return log1p((2 * p - 1) / (1 - p)); }, [&] { return log(p / (1 - p)); });
}

template <typename T>
T xlogy(const T& a, const T& b) {
  return a == 0 && !std::isnan(static_cast<double>(b)) ? T(0) : a * log(b);
}

// Adding 0 makes the zeros positive.
template <typename T>
T sinc(const T& x) {
  const T n = rint(x);
  const T sign = 1 - 2 * abs(n - 2 * rint(0.5 * n));
  return if_positive(0x1p-200 - abs(x), T(1), sign * sin(kPi<T> * (x - n)) / (kPi<T> * x) + 0);
}

// The power series of I(n, x), for n = 0 or 1, and from 32 on the asymptotic one.
template <typename T>
T modified_bessel(int n, const T& x) {
  const T a = abs(x);
  const auto series = [&](int count) {
    const T v = 0.25 * a * a;
    T sum = 1;
    for (int k = count; k > 0; --k) sum = 1 + v * sum / (k * (k + n));
    return n == 0 ? sum : 0.5 * a * sum;
  };
  const auto far = [&] {
    T sum = 1;
    for (int k = 32; k > 0; --k)
      sum = 1 + sum * ((2 * k - 1) * (2 * k - 1) - 4 * n * n) / (8 * k * a);
    return sum * exp(a) / sqrt(2 * kPi<T> * a);
  };
  const auto large = [&] { return branch(a - 750, [] { return kInfinity; }, far); };
  const auto small = [&] {
    return branch(a - 0x1p-12, [&] { return series(56); }, [&] { return series(2); });
  };
  const T size = branch(a - 32, large, small);
  return n == 0 ? size : copysign(size, x);
}

}  // namespace

std::vector<Reference> special_references() {
  const Domain probabilities{.low = 0, .high = 1, .hard = {0.25, 6.2e-4, 4.8e-4, 4.6e-8, 5.8e-17}};
  const Domain bessel{.reach = 40, .hard = {8, 91.9, 92, 713.98, 714}};
  return {
      {.op = "lgamma",
       .formula = unary([](const auto& x) { return log_gamma(x); }),
       .domain = {.reach = 24,
                  .hard = {2.457024738220801, 2.747682646727413, 3.143580888349980, 4, 8, 13, 17,
                           4.085e36, 2.5599e305}},
       .floor = [](double x) { return x < 0 ? -2 * x : 0; }},
      {.op = "digamma",
       .formula = unary([](const auto& x) { return digamma(x); }),
       .domain = {.reach = 24, .hard = {1.4616321449683622, 0.5040830082644554, 1.573498473162, 4}},
       .floor =
           [](double x) { return x < 0 ? std::max(1, std::ilogb(std::max(x, -0x1p64))) : 0.0; }},
      {"erfcx",
       unary([](const auto& x) { return erfcx(x); }),
       {.reach = 30, .hard = {9.382, 10.125, 26.628, 27.25}}},
      {"ndtr", unary([](const auto& x) { return ndtr(x); }), normal_domain()},
      {"log_ndtr", unary([](const auto& x) { return log_ndtr(x); }), normal_domain()},
      {"ndtri", unary([](const auto& x) { return ndtri(x); }), probabilities},
      {"logit", unary([](const auto& x) { return logit(x); }), probabilities},
      {"xlogy",
       binary([](const auto& a, const auto& b) { return xlogy(a, b); }),
       {.hard_pair = with_moderate_factor}},
      {"sinc", unary([](const auto& x) { return sinc(x); }), {.reach = 100, .hard = {1.5, 2.5}}},
      {"i0", unary([](const auto& x) { return modified_bessel(0, x); }), bessel},
      {"i1", unary([](const auto& x) { return modified_bessel(1, x); }), bessel},
  };
}

}  // namespace frit::accuracy
