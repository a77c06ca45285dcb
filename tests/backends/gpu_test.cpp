// The corners of the GPU schedule that ordinary programs seldom reach.

#include "support/programs.hpp"
#include "support/support.hpp"

namespace frit::testing {
namespace {

using Function = std::function<Tensor(const Tensor&)>;

void expect_same_on_gpus(const Function& f, const Tensor& x, std::size_t seed) {
  const Configuration configuration({.libraries = false});
  for (const Device device : sample_of_gpus(seed)) {
    SCOPED_TRACE(to_string(x.shape()) + " on " + to_string(device));
    expect_same(f(x.to_device(device)), f(x));
  }
}

/// `x` plus a few bits of positions that lie 2^33 apart along its last axis, which take no memory.
Tensor with_far_positions(const Tensor& x) {
  constexpr std::int64_t kStep = (std::int64_t{1} << 33) + 1;
  const Tensor far = arange(x.shape().back() * kStep, {.device = x.device()})[Slice{.step = kStep}];
  return x + astype(far % 13, float32);
}

TEST(Gpus, AHalfPrecisionLayerIsOneGeneratedKernel) {
  const Configuration configuration({.libraries = false});
  for (const Device device : sample_of_gpus(0)) {
    const auto make = [&](const Shape& shape) {
      return astype(normal(shape, 1), bfloat16).to_device(device);
    };
    const Tensor x = make({3, 20, 33}), weight = make({70, 33}), bias = make({70});
    eval(x, weight, bias);
    const Tensor y = gelu(nn::linear(x, weight, bias));
    const Profile profiled = profile();
    eval(y);
    ASSERT_EQ(profiled.kernels().size(), 1U);
    EXPECT_EQ(profiled.kernels()[0].bytes, 2 * (60 * 33 + 70 * 33 + 70 + 60 * 70));
  }
}

TEST(Gpus, PositionsPast32BitsAreRightInEachForm) {
  std::size_t seed = 0;
  expect_same_on_gpus(with_far_positions, normal({3, 50}, 1), seed++);
  for (const std::int64_t length : {100, 5000}) {
    for (const int axis : {0, 1}) {
      const Shape shape = axis == 0 ? Shape{length, 9} : Shape{9, length};
      expect_same_on_gpus(
          [&](const Tensor& x) { return softmax_by_hand(with_far_positions(x), axis); },
          normal(shape, 1), seed++);
    }
  }
}

TEST(Gpus, BlockResultsOfSeveralSizesDoNotOverlap) {
  const Function mixed = [](const Tensor& x) {
    const Tensor any_large = max(x > 3.5, {.axis = 1});
    const Tensor least = min(astype(x * 100, int16), {.axis = 1});
    return where(any_large, sum(x, {.axis = 1}), least) + sum(x > 0, {.axis = 1});
  };
  expect_same_on_gpus(mixed, normal({7, 9000}, 2), 0);
}

TEST(Gpus, ASumThatUnderflowsIsPositiveZeroAsOnTheCpu) {
  const Configuration configuration({.libraries = false});
  for (const Device device : sample_of_gpus(1)) {
    const Tensor tiny = full({5, 3}, 1e-30, {.device = device});
    expect_same(matmul(tiny, -matrix_transpose(tiny)), full({5, 5}, 0.0));
  }
}

TEST(Gpus, ANewSizeInTheSameClassBuildsNothing) {
  for (const Device device : sample_of_gpus(2)) {
    const auto run = [&](const Shape& shape) {
      const Tensor x = normal(shape, 3).to_device(device);
      eval(x);
      return measure([&] { eval(softmax_by_hand(x)); });
    };
    for (const auto& [first, second] : {std::pair{41, 127}, {72, 128}}) {
      run({4, first});
      const Stats again = run({77, second});
      EXPECT_EQ(again.launches, 1);
      EXPECT_EQ(again.compilations + again.native_compilations, 0);
    }
  }
}

TEST(Gpus, AGridPastTheLimitIsRefusedBeforeAnyMemoryIsTaken) {
  for (const Device device : sample_of_gpus(0)) {
    const Tensor vast = arange(std::int64_t{1} << 50, {.device = device});
    expect_error<DeviceError>([&] { eval(sum(vast)); }, {to_string(device), "workgroups"});
  }
}

}  // namespace
}  // namespace frit::testing
