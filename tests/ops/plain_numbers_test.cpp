// The C++ spellings. The tests in Python try many more values.

#include <numbers>

#include "support/support.hpp"

namespace frit::testing {
namespace {

TEST(PlainNumbers, KeepDoublePrecisionThroughOpsOnThemAlone) {
  const Tensor root = sqrt(divide(4, 2));
  EXPECT_EQ(root.dtype(), float32);
  EXPECT_EQ((ones({1}, {float64}) * root).item<double>(), std::numbers::sqrt2);
  EXPECT_EQ((ones({1}, {bfloat16}) * root).dtype(), bfloat16);
}

TEST(PlainNumbers, CompareWithHalvesAndIntegers) {
  EXPECT_TRUE((full({1}, -10000.0, {bfloat16}) == -10000.0).item<bool>());
  EXPECT_TRUE((asarray(1700000005) > 1700000004.5).item<bool>());
}

TEST(PlainNumbers, AreNotTruncatedWhenAddedToSomeIntegers) {
  Tensor x = arange(3);
  expect_error<TypeError>([&] { x.at(0) += 0.5; }, {"float32", "int64", "astype"});
}

}  // namespace
}  // namespace frit::testing
