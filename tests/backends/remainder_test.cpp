// Remainders are taken by way of a rounded quotient, where that is exact. Each run of values here
// has one magnitude, so that whole vectors take the same way.

#include <cmath>
#include <random>

#include "support/support.hpp"

namespace frit::testing {
namespace {

constexpr int kRunLength = 64;

void compiled_and_interpreted(const std::function<void()>& check) {
  for (const bool compiles : {false, has_compiler()}) {
    const Configuration configuration(
        {.jit = compiles ? runtime::Jit::kAlways : runtime::Jit::kOff});
    check();
  }
}

template <typename T>
void check_float_remainders() {
  using Limits = std::numeric_limits<T>;
  std::mt19937_64 random(1);
  std::uniform_real_distribution<T> fraction(1, 2);
  std::vector<T> a, b, expected;
  for (const int scale : {Limits::min_exponent - 9, -3, Limits::max_exponent - 70}) {
    for (int bits = 0; bits < Limits::digits + 8; ++bits) {
      for (int i = 0; i < kRunLength; ++i) {
        b.push_back(std::ldexp(i % 2 == 0 ? fraction(random) : -fraction(random), scale));
        // Just beside a multiple, the quotient rounds to the wrong side of a whole number.
        const T multiple = std::floor(std::ldexp(fraction(random), bits - 1)) * b.back();
        const T near = std::nextafter(multiple, i % 3 == 0 ? 0 : multiple * T(i % 3));
        a.push_back(i % 4 < 2 ? near : -near);
      }
    }
  }
  for (std::size_t i = 0; i < a.size(); ++i) {
    const T rest = std::fmod(a[i], b[i]);
    expected.push_back(rest != 0 && (rest < 0) != (b[i] < 0) ? rest + b[i] : rest);
  }
  compiled_and_interpreted(
      [&] { EXPECT_EQ(remainder(asarray(a), asarray(b)).template to_vector<T>(), expected); });
}

template <typename T>
void check_integer_division() {
  std::mt19937_64 random(1);
  const auto of_width = [&](int bits) {
    const auto magnitude = static_cast<T>(random() >> (64 - bits) | 1);
    return std::is_signed_v<T> && random() % 2 == 0 ? static_cast<T>(-magnitude) : magnitude;
  };
  std::vector<T> a, b, quotients, rests;
  for (int bits = 1; bits <= std::numeric_limits<T>::digits; ++bits) {
    for (const int divisor_bits : {1, (bits + 1) / 2, bits}) {
      for (int i = 0; i < kRunLength; ++i) {
        const T divisor = of_width(divisor_bits), any = of_width(bits);
        const auto multiple = static_cast<T>(any - any % divisor);
        const T dividend = i % 2 == 0 ? any : static_cast<T>(multiple - (multiple > 0 ? 1 : 0));
        const bool borrows =
            dividend % divisor != 0 && std::cmp_less(+dividend, 0) != std::cmp_less(+divisor, 0);
        a.push_back(dividend);
        b.push_back(divisor);
        quotients.push_back(static_cast<T>(dividend / divisor - (borrows ? 1 : 0)));
        rests.push_back(static_cast<T>(dividend % divisor + (borrows ? divisor : 0)));
      }
    }
  }
  compiled_and_interpreted([&] {
    EXPECT_EQ(floor_divide(asarray(a), asarray(b)).template to_vector<T>(), quotients);
    EXPECT_EQ(remainder(asarray(a), asarray(b)).template to_vector<T>(), rests);
  });
}

TEST(Remainders, OfFloatsAreExactBesideEachMultiple) {
  check_float_remainders<float>();
  check_float_remainders<double>();
}

TEST(Remainders, AndQuotientsOfIntegersAreExactAtEachWidth) {
  check_integer_division<std::int16_t>();
  check_integer_division<std::int32_t>();
  check_integer_division<std::uint32_t>();
  check_integer_division<std::int64_t>();
  check_integer_division<std::uint64_t>();
}

}  // namespace
}  // namespace frit::testing
