// Lanes that go backwards or a few elements apart, and rows too short to fill a vector.

#include <complex>

#include "support/support.hpp"

namespace frit::testing {
namespace {

using runtime::Jit;
using runtime::VectorUnit;

void on_each_tier_and_unit(const std::function<void()>& check) {
  for (const VectorUnit unit : {VectorUnit::kAvx512, VectorUnit::kAvx2, VectorUnit::kBaseline}) {
    const bool compiles = unit != VectorUnit::kBaseline && has_compiler();
    const Configuration configuration({.jit = compiles ? Jit::kAlways : Jit::kOff});
    runtime::settings().widest_unit = unit;
    check();
  }
}

Tensor counting(const Shape& shape, DType dtype) {
  std::int64_t size = 1;
  for (const std::int64_t extent : shape) size *= extent;
  Tensor x = astype(reshape(arange(size) % 101, shape), dtype);
  eval(x);
  return x;
}

// Kernels are cached whatever the unit, so each unit takes dtypes of its own.
TEST(SmallStrides, LoadsAndStoresReachTheRightElements) {
  std::vector<std::vector<DType>> dtypes{{int32}, {float64, int16}, {float32, uint8}};
  on_each_tier_and_unit([&] {
    for (const DType dtype : dtypes.back()) {
      for (const int step : {-1, 2, 3, 7}) {
        for (const int count : {2, 31, 32, 77}) {
          const int length = (count - 1) * std::abs(step) + 1;
          std::vector<int> taken, expected(length);
          for (int i = 0; i < count; ++i)
            taken.push_back((step < 0 ? count - 1 - i : i * step) % 101 + 1);
          for (int i = 0; i < length; ++i) expected[i] = i % 101 + (i % step == 0 ? 1 : 0);
          Tensor x = counting({length}, dtype);
          const Tensor part = x[{Slice{.step = step}}] + 1;
          EXPECT_EQ(part.to_vector<int>(), taken) << dtype << " by " << step;
          x.at({Slice{.step = step}}) = part;
          EXPECT_EQ(x.to_vector<int>(), expected) << dtype << " by " << step;
        }
      }
    }
    dtypes.pop_back();
  });
}

TEST(SmallStrides, TheTwoPartsOfComplexNumbersAreStoredSideBySide) {
  std::vector<DType> dtypes{complex64, complex128, complex64};
  on_each_tier_and_unit([&] {
    for (const int count : {3, 64, 77}) {
      const Tensor z = counting({count}, dtypes.back()) * std::complex(2.0, -3.0);
      eval(z);
      std::vector<std::complex<double>> expected(count);
      for (int i = 0; i < count; ++i) expected[i] = {2.0 * i, -3.0 * i};
      EXPECT_EQ(z.to_vector<std::complex<double>>(), expected) << dtypes.back();
    }
    dtypes.pop_back();
  });
}

TEST(ShortRows, SharedRowsColumnsAndPositionsLineUp) {
  std::vector<DType> dtypes{int64, float64, float32};
  on_each_tier_and_unit([&] {
    for (const auto& [rows, length] : {std::pair{77, 3}, {1100, 3}, {1024, 7}, {1031, 20}}) {
      const DType dtype = dtypes.back();
      const Tensor x = counting({rows, length}, dtype);
      const Tensor with_row = x * counting({length}, dtype) + reshape(arange(x.size()), x.shape());
      std::vector<int> by_row, by_column;
      for (int i = 0; i < rows * length; ++i) {
        by_row.push_back(i % 101 * (i % length) + i);
        by_column.push_back(i % 101 - i / length % 101);
      }
      EXPECT_EQ(with_row.to_vector<int>(), by_row) << rows << " of " << length;
      EXPECT_EQ((x - counting({rows, 1}, dtype)).to_vector<int>(), by_column)
          << rows << " of " << length;
    }
    dtypes.pop_back();
  });
}

}  // namespace
}  // namespace frit::testing
