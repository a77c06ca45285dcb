#include <numbers>
#include <optional>

#include "math/complex_parts.hpp"
#include "math/double_word.hpp"
#include "math/functions.hpp"

namespace frit::math::complex {
namespace {

struct Base {
  // The base's own function keeps log10(1000) exact.
  Value (*real_log)(Value);
  double log_of_e;
  double log_of_two;
};
constexpr Base kNatural{.real_log = math::log, .log_of_e = 1, .log_of_two = std::numbers::ln2};
constexpr Base kBinary{.real_log = math::log2, .log_of_e = std::numbers::log2e, .log_of_two = 1};
constexpr Base kDecimal{.real_log = math::log10,
                        .log_of_e = std::numbers::log10e,
                        .log_of_two = std::numbers::ln2 * std::numbers::log10e};

// |z|^2. Near the unit circle, the logarithm is made of the bits that a single float would drop.
DoubleWord precise_norm(Complex z) {
  // In this order, a NaN reaches one of the two.
  const Value larger = max(abs(z.re), abs(z.im));
  const Value smaller = min(abs(z.im), abs(z.re));
  const DoubleWord first = exact_product(larger, larger);
  const DoubleWord second = exact_product(smaller, smaller);
  const auto [high, low] = exact_ordered_sum(first.high, second.high);
  return {.high = high, .low = low + (first.low + second.low)};
}

// log(|z|^2) / 2 + i * arg(z). The real part of z may have a low word.
Complex complex_logarithm(Complex z, const Base& base, std::optional<Value> re_low = std::nullopt) {
  const Moderated w = moderate(z);
  auto [high, low] = precise_norm(w.z);
  if (re_low) low = fma(w.z.re + w.z.re, *re_low * w.inverse_root * w.inverse_root, low);
  // log(high + low) = log(high) + low / high. At zero that quotient is NaN, which max drops.
  const Value log_of_norm = fma(max(low / high, -1), base.log_of_e, base.real_log(high));
  const Value re = fma(w.exponent, base.log_of_two, log_of_norm * 0.5);
  return {select(is_infinite(z), kInfinity, re), atan2(z.im, z.re) * base.log_of_e};
}

}  // namespace

Complex log(Complex z) { return complex_logarithm(z, kNatural); }

Complex log2(Complex z) { return complex_logarithm(z, kBinary); }

Complex log10(Complex z) { return complex_logarithm(z, kDecimal); }

// The sum is exact until x is so large that the 1 makes no difference.
Complex log1p(Complex z) {
  const auto [high, low] = exact_ordered_sum(1, z.re);
  return complex_logarithm({high, z.im}, kNatural, low);
}

}  // namespace frit::math::complex
