#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "frit/dtype.hpp"
#include "frit/shape.hpp"

namespace frit {

/// A set of axes: bit `i` stands for axis `i`.
using AxisSet = std::uint64_t;

constexpr AxisSet axis_bit(std::size_t axis) { return AxisSet{1} << axis; }
constexpr bool has_axis(AxisSet axes, std::size_t axis) { return (axes & axis_bit(axis)) != 0; }
constexpr AxisSet first_axes(std::size_t count) {
  return count == kMaxRank ? ~AxisSet{0} : axis_bit(count) - 1;
}

constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) {
  return a / b + static_cast<std::int64_t>(a % b != 0);
}

inline std::int64_t element_count(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count *= extent;
  return count;
}

/// Throws unless a tensor can have this shape: no negative extent, at most `kMaxRank` axes, and so
/// few elements that any dtype's bytes can be counted in 63 bits.
void check_shape(std::string_view op, const Shape& shape);

/// The extents of the axes in the set.
Shape select_axes(const Shape& shape, AxisSet axes);

/// The shape of all of a batch's rows as one matrix.
inline Shape stacked_rows(const Shape& shape) {
  return {element_count(select_axes(shape, first_axes(shape.size() - 1))), shape.back()};
}

/// The shape with `count` axes from `first` on replaced by others.
Shape replace_axes(const Shape& shape, std::size_t first, std::size_t count, const Shape& others);

/// The shape with another extent along one axis.
inline Shape with_extent(Shape shape, std::size_t axis, std::int64_t extent) {
  shape[axis] = extent;
  return shape;
}

/// The shape that both broadcast to, if there is one.
std::optional<Shape> try_to_broadcast(const Shape& a, const Shape& b);

/// The axis counted from the front. Throws if `shape`, with `added` more axes, lacks it.
std::size_t normalize_axis(std::string_view op, std::int64_t axis, const Shape& shape,
                           std::size_t added = 0);

/// The same for a list, in which no axis may appear twice.
AxisSet normalize_axes(std::string_view op, const Shape& axes, const Shape& shape,
                       std::size_t added = 0);

}  // namespace frit
