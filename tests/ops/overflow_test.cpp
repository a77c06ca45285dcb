// A shape whose size overflows is refused at the call. A constant takes no memory, whatever its
// shape.

#include "support/support.hpp"

namespace frit::testing {
namespace {

constexpr std::int64_t kHuge = std::int64_t{1} << 40;

void expect_too_large(std::string_view op, const std::function<Tensor()>& call) {
  expect_error<ValueError>([&] { call(); }, {op, "too large"});
}

TEST(Overflow, IsRefusedWhereTensorsAreMadeOrJoined) {
  const Tensor small = zeros({2, 2}), largest = zeros({std::int64_t{1} << 58});
  expect_too_large("eye", [] { return eye(kHuge); });
  expect_too_large("broadcast_to", [] { return broadcast_to(zeros({}), {kHuge, kHuge}); });
  expect_too_large("pad", [&] { return pad(small, kHuge); });
  expect_too_large("concat", [&] { return concat(std::vector(64, largest)); });
  expect_too_large("stack", [&] { return stack(std::vector(64, largest)); });
}

TEST(Overflow, IsRefusedWhereRowsArePicked) {
  const Tensor table = zeros({2, kHuge}), rows = zeros({kHuge}, {.dtype = int64});
  expect_too_large("take", [&] { return take(table, rows, {.axis = 0}); });
  expect_too_large("index", [&] { return table[rows]; });
  expect_too_large("embedding", [&] { return nn::embedding(rows, table); });
}

TEST(Overflow, IsRefusedInProducts) {
  const Tensor tall = zeros({kHuge, 2}), wide = zeros({2, kHuge});
  expect_too_large("matmul", [&] { return matmul(tall, wide); });
  expect_error<ValueError>([&] { einsum("ik,kj->ij", tall, wide); }, {"too large"});
}

TEST(Overflow, IsRefusedInImages) {
  const Tensor x = zeros({1, 1, 2, 2}), weight = zeros({1, 1, 1, 1});
  expect_too_large("conv2d", [&] { return conv2d(x, weight, {.padding = kHuge}); });
  expect_too_large("conv_transpose2d",
                   [&] { return conv_transpose2d(x, weight, {.stride = kHuge}); });
  expect_too_large("max_pool2d", [&] { return max_pool2d(x, kHuge, {.padding = kHuge / 2}); });
  expect_too_large("upsample_nearest2d", [&] { return upsample_nearest2d(x, kHuge); });
  expect_too_large("adaptive_avg_pool2d", [&] { return nn::adaptive_avg_pool2d(x, kHuge); });
}

TEST(Overflow, IsRefusedBetweenTheTwoAxesOfAnUpsampling) {
  expect_too_large("upsample_nearest2d",
                   [] { return upsample_nearest2d(zeros({1, 1, kHuge, 1}), {1, kHuge}); });
}

TEST(Overflow, IsRefusedInALayersOptions) {
  const Tensor x = zeros({1, 1, 4});
  expect_too_large("stride",
                   [&] { return nn::MaxPool1d(5, {.stride = INT64_MAX, .ceil_mode = true})(x); });
  nn::Conv1d same(1, 1, 33, {.padding = std::nullopt, .dilation = std::int64_t{1} << 59});
  expect_error<ValueError>([&] { same(x); }, {"Conv1d", "33 positions", "too far"});
}

TEST(Overflow, SparesAdaptiveWindowsOnALongAxis) {
  const Tensor x = zeros({1, (std::int64_t{1} << 57) + 1, 1});
  EXPECT_EQ(nn::adaptive_avg_pool2d(x, {100, 1}).shape(), (Shape{1, 100, 1}));
}

}  // namespace
}  // namespace frit::testing
