// The C++ spellings. The tests in Python go through every operation.

#include <numbers>
#include <vector>

#include "support/support.hpp"

namespace frit::testing {
namespace {

class DoubleByDefault : public ::testing::Test {
 protected:
  void SetUp() override { set_default_dtype(float64); }
  void TearDown() override { set_default_dtype(float32); }
};

TEST_F(DoubleByDefault, NewFloatsHaveDoublePrecision) {
  for (const Tensor& x : {zeros({2}), eye(2), eye(2, {.k = 1}), linspace(0, 1, 2), arange(0.5),
                          full({2}, 0.5), random::normal({2}), mean(arange(3))})
    EXPECT_EQ(x.dtype(), float64);
  EXPECT_EQ((1 / asarray(3)).item<double>(), 1.0 / 3);
  EXPECT_EQ(sqrt(asarray(2)).item<double>(), std::numbers::sqrt2);
  EXPECT_EQ(asarray(Scalar::from_parts(0, 1)).dtype(), complex128);
}

TEST_F(DoubleByDefault, OtherFloatsKeepTheirDtypes) {
  EXPECT_EQ((asarray({1.0F}) * 0.1 * sqrt(divide(4, 2))).dtype(), float32);
  const Tensor pending = ones({2}) / 3;
  set_default_dtype(float32);
  EXPECT_EQ(pending.to_vector<double>(), std::vector(2, 1.0 / 3));
}

TEST(Masks, MultiplyAndAddAsInNumPy) {
  const Tensor a = asarray({false, false, true, true}), b = asarray({false, true, false, true});
  EXPECT_EQ((a * b).dtype(), bool_);
  EXPECT_EQ((a * b).to_vector<int>(), (std::vector{0, 0, 0, 1}));
  EXPECT_EQ((a + b).to_vector<int>(), (std::vector{0, 1, 1, 1}));
}

TEST(Around, RoundsToADecimalPlace) {
  EXPECT_EQ(around(asarray({1.234, -0.125}), 2).to_vector<double>(), (std::vector{1.23, -0.12}));
  EXPECT_EQ(around(asarray({15, 25, -26}), -1).to_vector<int>(), (std::vector{20, 20, -30}));
}

}  // namespace
}  // namespace frit::testing
