#pragma once

// What lets one spelling of a reference serve long double, Batch and Exact.

#include <cmath>
#include <numbers>

#include "accuracy/references.hpp"

namespace frit::accuracy {

using std::abs, std::acos, std::acosh, std::asin, std::asinh, std::atan, std::atan2, std::atanh,
    std::cbrt, std::copysign, std::cos, std::cosh, std::erf, std::erfc, std::exp, std::exp2,
    std::expm1, std::hypot, std::log, std::log10, std::log1p, std::log2, std::pow, std::rint,
    std::sin, std::sinh, std::sqrt, std::tan, std::tanh;

template <typename T>
T if_positive(const T& test, const T& a, const T& b) {
  return test > 0 ? a : b;
}

/// `if_positive` of two functions' results, which calls only those that it needs.
template <typename T>
T branch(const T& test, const auto& a, const auto& b) {
  return test > 0 ? T(a()) : T(b());
}
Batch branch(const Batch& test, const auto& a, const auto& b) {
  const int count = count_positive(test);
  if (count == 0) return b();
  return count == Batch::kSize ? Batch(a()) : if_positive(test, Batch(a()), Batch(b()));
}

template <typename T>
T ndtr(const T& x) {
  static const T kScale = -sqrt(T(0.5));
  return 0.5 * erfc(kScale * x);
}

// Winitzki's approximation has 8 bits, and each step of Halley's method nearly triples them.
template <typename T>
T erfinv(const T& x) {
  static const T kHalfRootPi = sqrt(acos(T(-1))) / 2;
  const T size = abs(x);
  const T w = -log1p(-size * size);
  const T b = 4.33 - w / 2;
  T y = sqrt(6.803 * w / (sqrt(b * b + 6.803 * w) + b));
  for (int i = 0; i < 3; ++i) {
    const T excess = if_positive(size - 0.5, 1 - size - erfc(y), erf(y) - size);
    const T step = excess * kHalfRootPi * exp(y * y);
    y = y - step / (1 + y * step);
  }
  // From 1 on, it is infinite or NaN as atanh is.
  return copysign(if_positive(1 - size, y, atanh(size)), x);
}

// Arithmetic on a long double NaN is a hundred times slower than on a number.
inline long double erfinv(long double x) { return abs(x) < 1 ? erfinv<long double>(x) : atanh(x); }

// Fifteen in sixteen float32 numbers are outside the domain, or need two terms of the series.
inline Batch erfinv(const Batch& x) {
  using std::numbers::inv_sqrtpi, std::numbers::pi;
  if (all_between(x, 1, kInfinity) || all_between(x, -kInfinity, -1)) return kNan;
  if (all_between(x, -0x1p-16, 0x1p-16))
    return x * (0.5 / inv_sqrtpi + pi / 24 / inv_sqrtpi * x * x);
  return erfinv<Batch>(x);
}

template <typename Generic>
Formula unary(Generic f) {
  const auto of_first = [f](const auto& x, const auto&) { return f(x); };
  return {.batch = f, .extended = of_first, .exact = of_first};
}

template <typename Generic>
Formula binary(Generic f) {
  return {.batch = nullptr, .extended = f, .exact = f};
}

}  // namespace frit::accuracy
