#include <limits>

#include "support/support.hpp"

namespace frit::testing {
namespace {

constexpr int kLowest = std::numeric_limits<int>::min();
constexpr int kHighest = std::numeric_limits<int>::max();

TEST(Elementwise, OperandsBroadcast) {
  expect_same(reshape(asarray({10, 20}), {2, 1}) + asarray({1, 2, 3}),
              reshape(asarray({11, 12, 13, 21, 22, 23}), {2, 3}));
  EXPECT_EQ((zeros({0, 3}) + ones({3})).shape(), (Shape{0, 3}));
}

TEST(Elementwise, DTypesArePromoted) {
  const Tensor whole = asarray({1, 2});
  expect_same(whole * 2, asarray({2, 4}));
  expect_same(whole * 0.5, asarray({0.5F, 1.0F}));
  expect_same(whole / 2, asarray({0.5F, 1.0F}));
  expect_same(whole + asarray({0.1, 0.2}), asarray({1.1, 2.2}));
  expect_same((whole > 1) + whole, asarray({1, 3}));
  expect_same(sqrt(asarray({4, 9})), asarray({2.0F, 3.0F}));
}

TEST(Elementwise, IntegersWrapAndDivideByTheFloorRule) {
  expect_same(asarray({kHighest}) + 1, asarray({kLowest}));
  const Tensor a = asarray({-7, 7, -7, 5, kLowest});
  const Tensor b = asarray({3, -3, -3, 0, -1});
  expect_same(floor_divide(a, b), asarray({-3, -3, 2, 0, kLowest}));
  expect_same(a % b, asarray({2, -2, -1, 0, 0}));
}

TEST(Elementwise, FloatsDivideByTheFloorRuleToo) {
  const Tensor a = asarray({-7.5, 1.0, 6.0, -1.0, 1.0});
  const Tensor b = asarray({2.0, 0.1, -3.0, double{kInfinity}, 0.0});
  expect_same(floor_divide(a, b), asarray({-4.0, 9.0, -2.0, -0.0, double{kInfinity}}));
  expect_same(a % b, asarray({0.5, 0.09999999999999995, -0.0, double{kInfinity}, double{kNan}}));
}

TEST(Elementwise, NanWinsAndNegativeZeroIsBelowZero) {
  const Tensor a = asarray({kNan, 1.0F, -0.0F, 0.0F, 2.0F});
  const Tensor b = asarray({1.0F, kNan, 0.0F, -0.0F, 3.0F});
  expect_same(maximum(a, b), asarray({kNan, kNan, 0.0F, 0.0F, 3.0F}));
  expect_same(minimum(a, b), asarray({kNan, kNan, -0.0F, -0.0F, 2.0F}));
}

TEST(Elementwise, NothingIsSimplifiedOrContracted) {
  expect_same(asarray({kNan, kInfinity, -1.0F}) * 0, asarray({kNan, kNan, -0.0F}));
  const Tensor x = asarray({1 + 0x1p-12F});
  const Configuration compiled({.jit = runtime::Jit::kAlways});
  expect_same(x * x - 1, asarray({0x1p-11F}));  // An FMA would keep another 2^-24.
}

TEST(Elementwise, ComparisonsWithNanAreFalseExceptNotEqual) {
  const Tensor x = asarray({1.0F, 2.0F, 3.0F, kNan});
  expect_same(x < 2, asarray({true, false, false, false}));
  expect_same(x <= 2, asarray({true, true, false, false}));
  expect_same(x > 2, asarray({false, false, true, false}));
  expect_same(x >= 2, asarray({false, true, true, false}));
  expect_same(x == 2, asarray({false, true, false, false}));
  expect_same(x != 2, asarray({true, false, true, true}));
  expect_same(where(!isnan(x) && x > 1, x, -1), asarray({-1.0F, 2.0F, 3.0F, -1.0F}));
}

TEST(Elementwise, SignsAndBits) {
  const Tensor x = asarray({-3, 0, 6, kLowest});
  expect_same(abs(x), asarray({3, 0, 6, kLowest}));
  expect_same(sign(x), asarray({-1, 0, 1, -1}));
  expect_same(((x & 3) | 8) ^ 1, asarray({8, 9, 11, 9}));
  expect_same(~x, asarray({2, -1, -7, kHighest}));
}

TEST(Astype, FloatsTruncateAndSaturateAndNanIsZero) {
  const Tensor x = asarray({-1.9F, 1.9F, kNan, kInfinity, -kInfinity, 0x1p31F, 0x1.fffffep30F});
  expect_same(astype(x, int32), asarray({-1, 1, 0, kHighest, kLowest, kHighest, 2147483520}));
  expect_same(astype(x, uint8), asarray<std::uint8_t>({0, 1, 0, 255, 0, 255, 255}));
  expect_same(astype(asarray({0x1p64, 0x1p63}), uint64),
              asarray({~std::uint64_t{0}, std::uint64_t{1} << 63}));
  expect_same(astype(asarray({kNan, -0.0F}), bool_), asarray({true, false}));
  expect_same(astype(asarray({257, -1}), uint8), asarray<std::uint8_t>({1, 255}));
}

TEST(Errors, AreThrownAtTheCallAndNameTheOpAndTheValues) {
  const Tensor x = ones({2, 3});
  const Tensor flags = x > 0;
  const Stats stats = measure([&] {
    expect_error<ValueError>([&] { x + ones({4}); }, {"add", "(2, 3)", "(4,)"});
    expect_error<ValueError>([&] { where(flags, x, ones({3, 3})); }, {"where", "(2, 3)", "(3, 3)"});
    expect_error<TypeError>([&] { where(x, x, x); }, {"where", "bool", "float32"});
    expect_error<TypeError>([&] { -flags; }, {"negative", "bool", "int32"});
    expect_error<TypeError>([&] { x & x; }, {"bitwise_and", "float32"});
    expect_error<TypeError>([&] { astype(x, uint64) * astype(x, int8); },
                            {"multiply", "uint64", "int8"});
    expect_error<ValueError>([&] { astype(x, int32) + (1LL << 40); },
                             {"add", "1099511627776", "int32"});
  });
  EXPECT_EQ(stats.launches, 0);
}

TEST(OpTable, IsSortedAndCallsTheOps) {
  const auto ops = elementwise_ops();
  EXPECT_TRUE(std::ranges::is_sorted(ops, {}, &ElementwiseOp::name));
  const ElementwiseOp& op = **std::ranges::find(ops, "subtract", &ElementwiseOp::name);
  const Tensor x = asarray({5});
  expect_same(op.call(std::vector<Operand>{x, 2}), asarray({3}));
  expect_error<TypeError>([&] { op.call({}); }, {"subtract", "2 operands"});
}

}  // namespace
}  // namespace frit::testing
