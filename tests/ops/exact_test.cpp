// Operations that need no approximation, against the C library or their definitions.

#include <cmath>
#include <limits>

#include "support/support.hpp"

namespace frit::testing {
namespace {

template <typename T>
void expect_as_the_c_library() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{0,
                        Limits::denorm_min(),
                        Limits::min(),
                        std::nextafter(T{0.5}, T{0}),
                        0.5,
                        1,
                        1.5,
                        2.5,
                        1 / Limits::epsilon() - T{0.5},
                        1 / Limits::epsilon() + 1,
                        Limits::max(),
                        kInfinity};
  for (const T each : std::vector(values)) values.push_back(-each);
  values.push_back(kNan);
  const Tensor x = asarray(values);
  const auto each = [&](const auto& f) {
    std::vector<decltype(f(T{}))> results;
    for (const T value : values) results.push_back(f(value));
    return asarray(results);
  };
  expect_same(floor(x), each([](T v) { return std::floor(v); }));
  expect_same(ceil(x), each([](T v) { return std::ceil(v); }));
  expect_same(trunc(x), each([](T v) { return std::trunc(v); }));
  expect_same(round(x), each([](T v) { return std::nearbyint(v); }));
  expect_same(round_away(x), each([](T v) { return std::round(v); }));
  expect_same(signbit(x), each([](T v) { return std::signbit(v); }));
  expect_same(isinf(x), each([](T v) { return std::isinf(v); }));
  expect_same(isfinite(x), each([](T v) { return std::isfinite(v); }));
  expect_same(reciprocal(x), each([](T v) { return 1 / v; }));
  expect_same(pow(x, 0.5), each([](T v) {
                return v == -kInfinity ? -v : v == 0 ? 0 : std::sqrt(v);
              }));
  for (const T other : values) {
    expect_same(nextafter(x, other), each([&](T v) { return std::nextafter(v, other); }));
    expect_same(copysign(x, other), each([&](T v) { return std::copysign(v, other); }));
    expect_same(fma(x, other, -1), each([&](T v) { return std::fma(v, other, T{-1}); }));
  }
}

TEST(Exact, Float32AgreesWithTheCLibrary) { expect_as_the_c_library<float>(); }
TEST(Exact, Float64AgreesWithTheCLibrary) { expect_as_the_c_library<double>(); }

TEST(Exact, ShiftsPastTheWidthLeaveOnlyTheSign) {
  const Tensor counts = asarray({1, 31, 32, 100, -1});
  expect_same(3 << counts, asarray({6, std::numeric_limits<int>::min(), 0, 0, 0}));
  expect_same(-8 >> counts, asarray({-4, -1, -1, -1, -1}));
  expect_same(8 >> counts, asarray({4, 0, 0, 0, 0}));
  expect_same(asarray<std::uint64_t>({1}) << 64, asarray<std::uint64_t>({0}));
  expect_same(asarray<std::uint8_t>({200}) >> 8, asarray<std::uint8_t>({0}));
}

TEST(Exact, IntegerPowersWrapAndTruncate) {
  expect_same(
      pow(asarray({-2, 3, 0, 3, 2, -1, -1, 1, 0}), asarray({3, 19, 0, 21, -1, -3, -2, -5, -1})),
      asarray({-8, 1162261467, 1, 1870418611, 0, -1, 1, 1, 0}));
  expect_same(pow(asarray({-3}), 3), asarray({-27}));
  expect_same(pow(asarray({4}), 0.5), asarray({2.0F}));
  expect_error<ValueError>([] { pow(asarray({2}), -1); }, {"pow", "int32", "-1"});
}

TEST(Exact, ClipAndReluKeepNan) {
  const Tensor x = asarray({kNan, -2.0F, -0.0F, 0.5F, 2.0F});
  expect_same(relu(x), asarray({kNan, 0.0F, 0.0F, 0.5F, 2.0F}));
  expect_same(leaky_relu(x, 0.25), asarray({kNan, -0.5F, -0.0F, 0.5F, 2.0F}));
  expect_same(clip(x, 0, 1), asarray({kNan, 0.0F, 0.0F, 0.5F, 1.0F}));
  expect_same(clip(x, kNan, 1), full({5}, kNan));
  expect_same(clip(asarray({-5, 5}), -kInfinity, 2), asarray({-5, 2}));
  expect_same(affine(asarray({1, 2}), 3, -1), asarray({2, 5}));
  expect_same(grad([](const Tensor& v) { return sum(relu(v)); })(asarray({0.0, 1.0})),
              asarray({0.0, 1.0}));
}

TEST(OpTable, EachOpTakesOrRefusesEachDTypeAsItSays) {
  for (const ElementwiseOp* op : elementwise_ops()) {
    for (const DType dtype : all_dtypes()) {
      SCOPED_TRACE(std::string(op->name()) + " on " + std::string(name_of(dtype)));
      const Tensor x = ones({3}, {.dtype = dtype});
      const Tensor condition = full({3}, true);
      std::vector<Operand> operands(op->arity(), x);
      if (op->name() == "where") operands[0] = condition;
      if (op->takes(dtype)) {
        EXPECT_EQ(memory_of(op->call(operands)).shape, Shape{3});
      } else {
        expect_error<TypeError>([&] { op->call(operands); },
                                {op->name(), name_of(dtype), "it takes "});
      }
    }
  }
}

}  // namespace
}  // namespace frit::testing
