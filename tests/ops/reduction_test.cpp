#include <limits>

#include "support/support.hpp"

namespace frit::testing {
namespace {

TEST(Reductions, TakeAnyAxes) {
  const Tensor x = reshape(arange(24), {2, 3, 4});
  expect_same(sum(x), asarray(276));
  expect_same(sum(x, {.axis = {0, -1}}), longs({60, 92, 124}));
  expect_same(max(x, {.axis = {1, 2}, .keepdims = true}), reshape(longs({11, 23}), {2, 1, 1}));
  expect_same(min(x, {.axis = {0, 1}}), longs({0, 1, 2, 3}));
  expect_same(mean(x, {.axis = {1, 2}}), asarray({5.5F, 17.5F}));
  expect_same(sum(x, {.axis = Shape{}}), x);
}

TEST(Reductions, SumsOfNarrowTypesWiden) {
  expect_same(sum(full({1000}, 100, {.dtype = int8})), asarray(100000));
  expect_same(sum(full({3}, true)), asarray(3));
  EXPECT_EQ(sum(ones({3}, {.dtype = uint8})).dtype(), uint64);
  expect_same(sum(full({3}, 100, {.dtype = int8}), {.dtype = int8}), asarray(44, {.dtype = int8}));
}

TEST(Reductions, LongColumnSumsLoseNothing) {
  const Tensor x = ones({1 << 25, 2});
  eval(x);
  expect_same(sum(x, {.axis = 0}), full({2}, 0x1p25));
}

TEST(Reductions, ExtremesLetNanWinAndOrderZeros) {
  const Tensor x = reshape(
      asarray({1.0F, kNan, -kNan, 1.0F, -0.0F, 0.0F, -kInfinity, kInfinity, -3.0F, -2.0F}), {5, 2});
  expect_same(max(x, {.axis = 1}), asarray({kNan, kNan, 0.0F, kInfinity, -2.0F}));
  expect_same(min(x, {.axis = 1}), asarray({kNan, kNan, -0.0F, -kInfinity, -3.0F}));
  expect_same(max(astype(x, float64), {.axis = 1}), astype(max(x, {.axis = 1}), float64));
  expect_same(sum(asarray({-0.0F, -0.0F})), asarray(-0.0));
}

TEST(Reductions, ArgmaxGivesTheFirstLargestOrTheFirstNan) {
  expect_same(argmax(asarray({3.0F, kNan, 5.0F, kNan})), asarray(1));
  const Tensor x = reshape(asarray({1, 7, 7, 9, 0, 9}), {2, 3});
  expect_same(argmax(x), asarray(3));
  expect_same(argmax(x, {.axis = 1}), longs({1, 0}));
  expect_same(argmin(x, {.axis = 0}), longs({0, 1, 0}));
  expect_same(argmax(x > 7, {.axis = 1}), longs({0, 0}));
}

TEST(Reductions, EmptyAndZeroDimensionalTensors) {
  EXPECT_EQ(sum(zeros({0, 10}), {.axis = 1}).shape(), (Shape{0}));
  EXPECT_EQ(max(zeros({0, 10}), {.axis = 1}).shape(), (Shape{0}));
  expect_same(sum(zeros({0, 2}), {.axis = 0}), zeros({2}));
  expect_same(mean(zeros({0})), asarray(kNan));
  expect_same(max(asarray(2.5)), asarray(2.5));
  expect_same(argmax(asarray(2.5)), asarray(0));
  expect_error<ValueError>([] { max(zeros({0, 10}), {.axis = 0}); }, {"max", "(0, 10)", "empty"});
  expect_error<ValueError>([] { argmax(zeros({0})); }, {"argmax", "(0,)"});
}

TEST(Reductions, ABadAxisIsNamed) {
  const Tensor x = ones({2, 3});
  expect_error<ValueError>([&] { sum(x, {.axis = 2}); }, {"sum", "axis 2", "(2, 3)"});
  expect_error<ValueError>([&] { mean(x, {.axis = -3}); }, {"mean", "axis -3", "(2, 3)"});
  expect_error<ValueError>([&] { min(x, {.axis = {1, -1}}); }, {"min", "(1, -1)", "twice"});
}

}  // namespace
}  // namespace frit::testing
