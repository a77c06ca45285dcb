#include <cmath>
#include <limits>
#include <numeric>

#include "support/support.hpp"

namespace frit::testing {
namespace {

constexpr double kWideInfinity = std::numeric_limits<double>::infinity();

/// The value of a finite, positive bit pattern, from the format's definition.
double value_of(int bits, DType dtype) {
  const int fraction_bits = dtype == float16 ? 10 : 7;
  const int bias = dtype == float16 ? 15 : 127;
  const int exponent = bits >> fraction_bits;
  const int significand =
      (bits & ((1 << fraction_bits) - 1)) | (exponent == 0 ? 0 : 1 << fraction_bits);
  return std::ldexp(significand, std::max(exponent, 1) - bias - fraction_bits);
}

Tensor with_bits(const std::vector<std::uint16_t>& bits, DType dtype) {
  return copy_from({.data = bits.data(), .dtype = dtype, .shape = {std::ssize(bits)}});
}

struct Way {
  DType dtype;
  runtime::Jit jit;
};

class Half : public ::testing::TestWithParam<Way> {
 protected:
  static Tensor half(std::initializer_list<double> values) {
    return asarray(values, {.dtype = dtype()});
  }
  static DType dtype() { return GetParam().dtype; }
  static int infinity_bits() { return dtype() == float16 ? 0x7c00 : 0x7f80; }
  static double epsilon() { return dtype() == float16 ? 0x1p-10 : 0x1p-7; }

  Configuration configuration_{{.jit = GetParam().jit}};
};

INSTANTIATE_TEST_SUITE_P(DTypesAndTiers, Half,
                         ::testing::Values(Way{float16, runtime::Jit::kOff},
                                           Way{float16, runtime::Jit::kAlways},
                                           Way{bfloat16, runtime::Jit::kOff},
                                           Way{bfloat16, runtime::Jit::kAlways}));

TEST_P(Half, EveryValueWidensExactlyAndEveryTieRoundsToEven) {
  std::vector<std::uint16_t> bits(static_cast<std::size_t>(infinity_bits()));
  std::iota(bits.begin(), bits.end(), 0);
  std::vector<double> values;
  std::vector<double> ties;
  std::vector<std::uint16_t> above;
  std::vector<std::uint16_t> even;
  for (const int each : bits) {
    values.push_back(value_of(each, dtype()));
    ties.push_back((values.back() + value_of(each + 1, dtype())) / 2);
    above.push_back(static_cast<std::uint16_t>(each + 1));
    even.push_back(static_cast<std::uint16_t>(each + each % 2));
  }
  const Tensor all = with_bits(bits, dtype());
  const Tensor tie = asarray(ties);
  EXPECT_EQ(all.to_vector<double>(), values);
  expect_same(astype(astype(tie, float32), dtype()), with_bits(even, dtype()));
  expect_same(astype(-tie, dtype()), -with_bits(even, dtype()));
  // These differ from a tie by less than float32 can tell.
  expect_same(astype(tie * (1 + 0x1p-40), dtype()), with_bits(above, dtype()));
  expect_same(astype(tie * (1 - 0x1p-40), dtype()), all);
  expect_same(nextafter(all, kWideInfinity), with_bits(above, dtype()));
}

TEST_P(Half, PlainNumbersAreRoundedOnce) {
  const double just_above_a_tie = 1 + epsilon() / 2 + 0x1p-40;
  EXPECT_EQ(full({}, just_above_a_tie, {.dtype = dtype()}).item<double>(), 1 + epsilon());
  EXPECT_EQ(full({}, -1e300, {.dtype = dtype()}).item<double>(), -kWideInfinity);
  EXPECT_TRUE(std::isnan(full({}, std::nan(""), {.dtype = dtype()}).item<double>()));
}

TEST_P(Half, EachOperationRoundsEvenWhenFused) {
  const Tensor small = half({epsilon() / 4});
  expect_same((1 + small) - 1, half({0}));
  const Tensor large = half({dtype() == float16 ? 300 : 2e19});
  expect_same(isinf(large * large), asarray({true}));
}

TEST_P(Half, ANumberBesideItKeepsFloat32Precision) {
  // Rounded to the half type first, the number would be 1 and the result 0.
  expect_same((1 + epsilon() / 4) - half({1}), half({epsilon() / 4}));
  expect_same(half({0.5}) * 100000, half({50000}));
}

TEST_P(Half, SumsMeansAndProductsAccumulateInFloat32) {
  const Tensor x = ones({4096}, {.dtype = dtype()});
  expect_same(sum(x), half({4096})[0]);
  expect_same(matmul(x, x), half({4096})[0]);
  expect_same(mean(x * 60000), half({60000})[0]);
  expect_same(max(half({-1, 3, 2})), half({3})[0]);
}

TEST_P(Half, GradientsHaveTheirDTypeAndNoOverflowOnTheWay) {
  const Tensor x = half({2, 300});
  expect_same(grad([](const Tensor& v) { return sum(v * 0.5); })(x), half({0.5, 0.5}));
  // The derivative, 2^17, is more than float16 holds; the gradient is not.
  expect_same(grad([](const Tensor& v) { return sum(log(v) * 0x1p-10); })(half({0x1p-17})),
              half({128}));
}

TEST(HalfCasts, LargeIntegersAreRoundedOnce) {
  for (int top = 24; top < 63; ++top) {
    const std::int64_t tie = (std::int64_t{1} << top) + (std::int64_t{1} << (top - 8));
    const double below = std::ldexp(1, top);
    const double above = below * (1 + 0x1p-7);
    const Tensor x = asarray({tie - 1, tie, tie + 1, -tie - 1, 1 - tie});
    const std::vector expected{below, below, above, -above, -below};
    EXPECT_EQ(astype(x, bfloat16).to_vector<double>(), expected) << top;
    if (top < 31) {
      EXPECT_EQ(astype(astype(x, int32), bfloat16).to_vector<double>(), expected) << top;
    }
  }
}

TEST(HalfCasts, TheTwoTypesMeetInFloat32) {
  EXPECT_EQ(result_type(float16, bfloat16), float32);
  EXPECT_EQ(result_type(int64, float16), float16);
  EXPECT_EQ(result_type(bfloat16, complex64), complex64);
}

}  // namespace
}  // namespace frit::testing
