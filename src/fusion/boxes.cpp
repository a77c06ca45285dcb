#include "fusion/boxes.hpp"

#include <algorithm>

#include "base/shape.hpp"

namespace frit::fusion {
namespace {

/// The first cut after which an index that runs from `first` by `step` passes `low` or `high`.
std::int64_t steps_to_face(std::int64_t first, std::int64_t step, std::int64_t low,
                           std::int64_t high) {
  if (step < 0) return steps_to_face(-first, -step, -high, -low);
  return divide_up((first < low ? low : high + 1) - first, step);
}

}  // namespace

std::optional<Box> Box::walked_by(const Shape& shape, const Layout& layout, const Shape& whole) {
  const Strides strides = contiguous_layout(whole).strides;
  Box box{whole, Shape::filled(whole.size(), 1)};
  std::size_t own = 0;
  for (std::size_t axis = 0; axis < whole.size(); ++axis) {
    box.start[axis] = whole[axis] == 1 ? 0 : layout.offset / strides[axis] % whole[axis];
    while (own < shape.size() && shape[own] == 1) ++own;
    if (own < shape.size() && layout.strides[own] == strides[axis])
      box.extents[axis] = shape[own++];
    if (box.start[axis] + box.extents[axis] > whole[axis]) return std::nullopt;
  }
  if (element_count(box.extents) != element_count(shape)) return std::nullopt;
  return box;
}

Layout Box::within(Layout layout) const {
  for (std::size_t axis = 0; axis < start.size(); ++axis) {
    layout.offset += start[axis] * layout.strides[axis];
    if (extents[axis] == 1) layout.strides[axis] = 0;
  }
  return layout;
}

std::pair<Box, Box> Box::cut(Split split) const {
  const auto [axis, position] = split;
  return {{start, with_extent(extents, axis, position)},
          {with_extent(start, axis, start[axis] + position),
           with_extent(extents, axis, extents[axis] - position)}};
}

std::vector<Box> Box::complement(const Shape& whole) const {
  std::vector<Box> boxes;
  Box rest = all_of(whole);
  for (std::size_t axis = 0; axis < whole.size(); ++axis) {
    const auto [before, others] = rest.cut({axis, start[axis]});
    const auto [level, after] = others.cut({axis, extents[axis]});
    for (const Box& each : {before, after}) {
      if (each.extents[axis] > 0) boxes.push_back(each);
    }
    rest = level;
  }
  return boxes;
}

Meeting meeting_of(const Shape& shape, const Layout& layout, const Box& box, const Shape& whole) {
  using enum Meeting::Kind;
  Meeting meeting{kInside};
  for (std::size_t axis = 0; axis < whole.size(); ++axis) {
    if (box.extents[axis] == whole[axis]) continue;
    const std::optional<Layout> index =
        compose(shape, layout, whole, {with_extent(Strides::filled(whole.size(), 0), axis, 1)});
    if (!index) return {kPartly};
    std::int64_t least = index->offset, greatest = index->offset, moving_axes = 0;
    std::size_t along = 0;
    for (std::size_t own = 0; own < shape.size(); ++own) {
      const std::int64_t reach = index->strides[own] * (shape[own] - 1);
      (reach < 0 ? least : greatest) += reach;
      if (reach == 0) continue;
      ++moving_axes;
      along = own;
    }
    const std::int64_t low = box.start[axis], high = low + box.extents[axis] - 1;
    if (greatest < low || least > high) return {kOutside};
    if (meeting.kind == kPartly || (least >= low && greatest <= high)) continue;
    meeting.kind = kPartly;
    if (moving_axes == 1)
      meeting.split = {along, steps_to_face(index->offset, index->strides[along], low, high)};
  }
  return meeting;
}

}  // namespace frit::fusion
