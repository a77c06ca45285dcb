// Sums must follow the documented order exactly, whichever schedule, tier and device computes them.

#include <bit>
#include <cmath>

#include "support/support.hpp"

namespace frit::testing {
namespace {

template <typename T>
T fold(std::vector<T> values) {
  values.resize(std::bit_ceil(values.size()), -T{0});
  for (std::size_t half = values.size() / 2; half > 0; half /= 2) {
    for (std::size_t i = 0; i < half; ++i) values[i] += values[i + half];
  }
  return values[0];
}

template <typename T>
T sum_in_documented_order(std::span<const T> values) {
  std::vector<T> blocks;
  for (std::size_t first = 0; first < values.size(); first += 4096) {
    std::vector<T> lanes(32, -T{0});
    for (std::size_t i = first; i < std::min(first + 4096, values.size()); ++i)
      lanes[i % 32] += values[i];
    blocks.push_back(fold(lanes));
  }
  return fold(blocks);
}

/// The same values in row-major order in the memory of that device.
Tensor contiguous(const Tensor& x, Device device) {
  return copy_from(memory_of(x)).to_device(device);
}

/// Sums the last two of three axes, laid out as rows, as columns and apart.
void expect_documented_order(const Shape& shape, Device device) {
  SCOPED_TRACE(to_string(shape) + " on " + to_string(device));
  const Tensor x = normal(shape, 1);
  const std::vector<float> values = x.to_vector<float>();
  const auto length = static_cast<std::size_t>(shape[1] * shape[2]);
  std::vector<float> expected;
  for (std::size_t first = 0; first < values.size(); first += length) {
    expected.push_back(sum_in_documented_order<float>(std::span(values).subspan(first, length)));
  }
  const Tensor columns = contiguous(permute_dims(x, {1, 2, 0}), device);
  const Tensor scattered = contiguous(permute_dims(x, {1, 0, 2}), device);
  const Tensor swapped = permute_dims(contiguous(permute_dims(x, {0, 2, 1}), device), {0, 2, 1});
  EXPECT_EQ(sum(x.to_device(device), {.axis = {1, 2}}).to_vector<float>(), expected);
  EXPECT_EQ(sum(columns, {.axis = {0, 1}}).to_vector<float>(), expected);
  EXPECT_EQ(sum(scattered, {.axis = {0, 2}}).to_vector<float>(), expected);
  EXPECT_EQ(sum(swapped, {.axis = {1, 2}}).to_vector<float>(), expected);
}

std::vector<Shape> shapes() {
  return {{3, 1, 2},    {9, 1, 7},    {9, 3, 11},   {5, 1, 32},     {600, 5, 13},
          {70, 7, 600}, {1, 9, 4099}, {3, 64, 512}, {17, 1201, 19}, {1, 300, 4100}};
}

class ReductionOrder : public ::testing::TestWithParam<runtime::Jit> {};
INSTANTIATE_TEST_SUITE_P(Tiers, ReductionOrder,
                         ::testing::Values(runtime::Jit::kOff, runtime::Jit::kAlways));

TEST_P(ReductionOrder, IsTheSameForRowsColumnsAndScatteredAxes) {
  for (const int threads : {1, 2, 3}) {
    SCOPED_TRACE(std::to_string(threads) + " threads");
    const Configuration configuration({.jit = GetParam(), .threads = threads});
    for (const Shape& shape : shapes()) expect_documented_order(shape, "cpu");
  }
}

TEST_P(ReductionOrder, HoldsForEachNumberOfLanesInUse) {
  const Configuration configuration({.jit = GetParam(), .threads = 1});
  for (std::int64_t length = 1; length < 170; length += length < 34 ? 1 : 15)
    expect_documented_order({141, 1, length}, "cpu");
}

// Compiled, they fill the 32 lanes in two steps.
TEST_P(ReductionOrder, DoublesFollowItToo) {
  const Configuration configuration({.jit = GetParam(), .threads = 1});
  for (const std::int64_t length : {16, 47, 48, 100, 4200}) {
    const Tensor x = contiguous(astype(normal({length}, 5), float64) / 3, "cpu");
    EXPECT_EQ(sum(x).item<double>(), sum_in_documented_order<double>(x.to_vector<double>()));
  }
}

// A few long columns spread such values out, to lie as their elements do.
TEST_P(ReductionOrder, ValuesOfEachColumnAreSummedAndWrittenAsTheyAre) {
  const Tensor x = normal({2000, 5}, 1), weights = normal({5}, 2);
  const auto total = [&](const Tensor& y) { return sum(broadcast_to(y, x.shape()), {.axis = 0}); };
  const auto computed = [&](bool fuse) {
    const Configuration configuration({.jit = GetParam(), .fuse = fuse});
    const Tensor top = max(x, {.axis = 0});
    const std::vector<Tensor> all{total(weights) + top,
                                  total(top),
                                  total(x - total(weights * 2)),
                                  total(x - total(ones({}))),
                                  total(x * max(broadcast_to(top, x.shape()), {.axis = 0})),
                                  where(x > 9, x, top),
                                  broadcast_to(top, x.shape()) + weights};
    eval(all);
    return concat(all, {.axis = std::nullopt}).to_vector<float>();
  };
  EXPECT_EQ(computed(true), computed(false));
}

// Short rows go through the passes a tile at a time, and short columns keep their exponentials.
TEST_P(ReductionOrder, SeveralPassesGiveWhatEachOpGivesAlone) {
  const auto weigh = [](const Tensor& x, int axis) {
    const Tensor e = exp(x - max(x, {.axis = axis, .keepdims = true}));
    return e / sqrt(sum(e, {.axis = axis, .keepdims = true}) / 3);
  };
  for (const Shape& shape :
       {Shape{2, 3, 601}, Shape{3, 64, 530}, Shape{1, 65, 512}, Shape{2, 131, 9}, Shape{3, 77, 64},
        Shape{1, 8300, 20}, Shape{1, 1025, 3}, Shape{1, 1100, 47}}) {
    const Tensor x = normal(shape, 3);
    for (const int axis : {1, 2}) {
      SCOPED_TRACE(to_string(shape) + " along " + std::to_string(axis));
      const auto computed = [&](bool fuse, runtime::Jit jit, int threads) {
        const Configuration configuration({.jit = jit, .fuse = fuse, .threads = threads});
        return weigh(x, axis).to_vector<float>();
      };
      EXPECT_EQ(computed(true, GetParam(), 2), computed(false, runtime::Jit::kOff, 1));
    }
  }
}

TEST(ReductionOrderOnGpus, IsTheSameForRowsColumnsAndScatteredAxes) {
  std::size_t seed = 0;
  for (const Shape& shape : shapes()) {
    for (const Device gpu : sample_of_gpus(seed++)) expect_documented_order(shape, gpu);
  }
}

TEST(ReductionOrderOnGpus, AGeneratedMatmulAddsAsTheCpuDoes) {
  const Configuration configuration({.libraries = false});
  const Tensor a = normal({5, 777}, 1), b = normal({777, 70}, 2);
  for (const Device gpu : sample_of_gpus(0)) {
    for (const Tensor& left : {a, a[0]})
      expect_same(matmul(left.to_device(gpu), b.to_device(gpu)).to_device("cpu"), matmul(left, b));
  }
}

}  // namespace
}  // namespace frit::testing
