#include "support/support.hpp"

namespace frit::testing {
namespace {

Tensor shaped(const Shape& shape, const std::vector<float>& values) {
  return reshape(asarray(values), shape);
}

TEST(Convolution, SlidesItsWeightWithoutReversingIt) {
  const Tensor x = shaped({1, 4}, {1, 2, 3, 4}), weight = shaped({1, 1, 2}, {10, 1});
  expect_same(conv1d(x, weight), shaped({1, 3}, {12, 23, 34}));
  expect_same(conv1d(x, weight, {.bias = ones({1}), .stride = 2, .padding = 1}),
              shaped({1, 3}, {2, 24, 41}));
  expect_same(conv_transpose1d(x, weight, {.stride = 2, .padding = 1}),
              shaped({1, 6}, {1, 20, 2, 30, 3, 40}));
}

TEST(Convolution, TakesANumberForEachAxis) {
  const Tensor x = ones({2, 4, 5, 8}), weight = ones({4, 2, 2, 3});
  expect_same(conv2d(x, weight, {.stride = {1, 2}, .dilation = {3, 1}, .groups = 2}),
              full({2, 4, 2, 3}, 12.0));
  expect_same(conv_transpose2d(x, weight, {.stride = {2, 3}}), full({2, 2, 10, 24}, 4.0));
}

TEST(Pooling, TakesANumberForEachAxis) {
  const Tensor x = shaped({1, 2, 4}, {1, 2, 3, 4, 5, 6, 7, 8});
  expect_same(max_pool2d(x, 2), shaped({1, 1, 2}, {6, 8}));
  expect_same(avg_pool2d(x, {1, 2}, {.stride = {1, 4}, .padding = {0, 1}}),
              shaped({1, 2, 2}, {0.5, 2, 2.5, 4}));
  expect_same(upsample_nearest1d(x, 2), shaped({1, 2, 2}, {1, 3, 5, 7}));
  expect_same(upsample_nearest2d(x, {4, 1}), shaped({1, 4, 1}, {1, 1, 5, 5}));
}

}  // namespace
}  // namespace frit::testing
