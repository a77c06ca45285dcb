#include "support/support.hpp"

namespace frit::testing {
namespace {

void expect_view(const Tensor& x, const Shape& shape, const std::vector<int>& values) {
  EXPECT_EQ(x.shape(), shape);
  EXPECT_EQ((x + 0).to_vector<int>(), values);
  EXPECT_EQ(x.to_vector<int>(), values);
}

/// Views must mean the same on pending and on computed tensors.
class Views : public ::testing::TestWithParam<bool> {
 protected:
  static Tensor counting(const Shape& shape) {
    Tensor x = reshape(arange(zeros(shape).size()), shape);
    if (GetParam()) eval(x);
    return x;
  }
};
INSTANTIATE_TEST_SUITE_P(Computed, Views, ::testing::Bool());

TEST_P(Views, ReorderAxes) {
  expect_view(transpose(counting({2, 3}), 0, -1), {3, 2}, {0, 3, 1, 4, 2, 5});
  expect_view(permute_dims(counting({2, 1, 3}), {2, 0, 1}), {3, 2, 1}, {0, 3, 1, 4, 2, 5});
  expect_view(reshape(matrix_transpose(counting({2, 3})), {2, -1}), {2, 3}, {0, 3, 1, 4, 2, 5});
}

TEST_P(Views, Broadcast) {
  expect_view(broadcast_to(counting({2, 1}), {2, 3}), {2, 3}, {0, 0, 0, 1, 1, 1});
  expect_view(reshape(broadcast_to(counting({3}), {2, 3}), {6}), {6}, {0, 1, 2, 0, 1, 2});
}

TEST_P(Views, SliceByPythonsRules) {
  expect_view(counting({6})[Slice{1, -1, 2}], {2}, {1, 3});
  expect_view(counting({6})[Slice{.step = -2}], {3}, {5, 3, 1});
  expect_view(counting({6})[Slice{-100, 100, 5}], {2}, {0, 5});
  expect_view(counting({6})[Slice{4, 2}], {0}, {});
  expect_view(counting({6})[Slice{.step = std::numeric_limits<std::int64_t>::min()}], {1}, {5});
  expect_view(counting({2, 3, 2})[{-1, ellipsis, newaxis, 0}], {3, 1}, {6, 8, 10});
  expect_view(narrow(counting({2, 4}), 1, -3, 2), {2, 2}, {1, 2, 5, 6});
}

TEST_P(Views, AddAndDropAxesOfExtentOne) {
  EXPECT_EQ(expand_dims(counting({2, 3}), {.axis = {0, -1}}).shape(), (Shape{1, 2, 3, 1}));
  EXPECT_EQ(squeeze(counting({1, 2, 1}), {.axis = -1}).shape(), (Shape{1, 2}));
  EXPECT_EQ(squeeze(counting({1, 1})).shape(), Shape{});
}

TEST(ViewErrors, NameTheOpAndTheValues) {
  const Tensor x = ones({2, 3});
  expect_error<ValueError>([&] { reshape(x, {4, -1}); }, {"reshape", "(2, 3)", "(4, -1)"});
  expect_error<ValueError>([&] { reshape(x, {-1, -1}); }, {"reshape", "more than one -1"});
  expect_error<ValueError>([&] { reshape(zeros({0}), {0, -1}); }, {"reshape", "(0, -1)"});
  expect_error<ValueError>([&] { permute_dims(x, {0}); }, {"permute_dims", "(0,)", "(2, 3)"});
  expect_error<ValueError>([&] { transpose(x, 0, 2); }, {"transpose", "axis 2"});
  expect_error<ValueError>([&] { broadcast_to(x, {3}); }, {"broadcast_to", "(2, 3)", "(3,)"});
  expect_error<ValueError>([&] { squeeze(x, {.axis = 0}); }, {"squeeze", "(2, 3)"});
  expect_error<ValueError>([&] { x[Slice{.step = 0}]; }, {"step"});
  expect_error<IndexError>([&] { x[{0, -4}]; }, {"-4", "axis 1", "(2, 3)"});
  expect_error<IndexError>([&] { x[std::size_t{0} - 1]; }, {"axis 0", "(2, 3)"});
  expect_error<IndexError>([&] { x[{0, 0, 0}]; }, {"3 indices", "(2, 3)"});
  expect_error<IndexError>([&] { narrow(x, 1, 2, 2); }, {"narrow", "(2, 3)"});
}

}  // namespace
}  // namespace frit::testing
