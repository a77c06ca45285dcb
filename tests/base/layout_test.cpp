#include "base/layout.hpp"

#include <random>

#include "base/shape.hpp"
#include "support/support.hpp"

namespace frit::testing {
namespace {

std::int64_t position_at(std::int64_t flat, const Shape& shape, const Layout& layout) {
  std::int64_t position = layout.offset;
  for (std::size_t axis = shape.size(); axis-- > 0; flat /= shape[axis])
    position += flat % shape[axis] * layout.strides[axis];
  return position;
}

TEST(Layout, ContiguousStridesAreZeroOnAxesOfExtentOne) {
  EXPECT_EQ(contiguous_layout({2, 1, 3}).strides, (Strides{3, 0, 1}));
  EXPECT_EQ(broadcast_layout({4, 1}, {2, 4, 5}).strides, (Strides{0, 1, 0}));
}

TEST(Layout, AFlattenedTransposeIsNotAffine) {
  EXPECT_FALSE(compose({6}, contiguous_layout({6}), {3, 2}, {{1, 3}}));
  EXPECT_EQ(compose({2, 2, 3}, contiguous_layout({2, 2, 3}), {4, 3}, {{1, 4}, 5}),
            (Layout{{2, 1, 4}, 5}));
}

TEST(Layout, ComposingAgreesWithFollowingBothMaps) {
  std::mt19937 random(1);
  const auto between = [&](int low, int high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  const auto make = [&](Shape& shape, int largest_extent) {
    Layout layout{.offset = between(0, 20)};
    for (int axis = between(0, 3); axis > 0; --axis) {
      shape.push_back(between(1, largest_extent));
      layout.strides.push_back(shape.back() == 1 ? 0 : between(-6, 8));
    }
    return layout;
  };
  int composed = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    Shape outer_shape;
    Shape inner_shape;
    const Layout outer = make(outer_shape, 3);
    const Layout inner = make(inner_shape, 6);
    std::vector<std::int64_t> middle;
    for (std::int64_t i = 0; i < element_count(outer_shape); ++i)
      middle.push_back(position_at(i, outer_shape, outer));
    if (std::ranges::min(middle) < 0 || std::ranges::max(middle) >= element_count(inner_shape))
      continue;
    const std::optional<Layout> both = compose(outer_shape, outer, inner_shape, inner);
    if (!both) continue;
    ++composed;
    for (std::size_t i = 0; i < middle.size(); ++i) {
      ASSERT_EQ(position_at(static_cast<std::int64_t>(i), outer_shape, *both),
                position_at(middle[i], inner_shape, inner));
    }
  }
  EXPECT_GT(composed, 1000);
}

TEST(Shape, HoldsMoreAxesThanFitInline) {
  const std::vector<std::int64_t> extents{1, 2, 3, 4, 5, 6, 7, 8};
  const Shape shape = extents;
  EXPECT_EQ(std::vector<std::int64_t>(shape.begin(), shape.end()), extents);
  EXPECT_EQ(to_string(shape), "(1, 2, 3, 4, 5, 6, 7, 8)");
  EXPECT_EQ(to_string(Shape{3}), "(3,)");
}

}  // namespace
}  // namespace frit::testing
