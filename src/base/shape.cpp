#include "base/shape.hpp"

#include <algorithm>
#include <ostream>

#include "base/error.hpp"

namespace frit {

std::int64_t Shape::at(std::size_t axis) const {
  if (axis >= size()) fail<IndexError>("at: shape {} has no axis {}.", *this, axis);
  return (*this)[axis];
}

std::string to_string(const Shape& shape) {
  std::string text = "(";
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    text += (axis == 0 ? "" : ", ") + std::to_string(shape[axis]);
  }
  return text + (shape.size() == 1 ? ",)" : ")");
}

std::ostream& operator<<(std::ostream& stream, const Shape& shape) {
  return stream << to_string(shape);
}

void check_shape(std::string_view op, const Shape& shape) {
  constexpr int kSizeBits = 58;
  if (shape.size() > kMaxRank) {
    fail<ValueError>("{}: {} axes are too many; the limit is {}.", op, shape.size(), kMaxRank);
  }
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0) fail<ValueError>("{}: shape {} has a negative extent.", op, shape);
    // The other extents must fit even if one is zero, since strides are their products.
    if (__builtin_mul_overflow(count, std::max<std::int64_t>(extent, 1), &count) ||
        count > std::int64_t{1} << kSizeBits) {
      fail<ValueError>("{}: shape {} is too large; the limit is 2^{} elements.", op, shape,
                       kSizeBits);
    }
  }
}

Shape select_axes(const Shape& shape, AxisSet axes) {
  Shape selected;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (has_axis(axes, axis)) selected.push_back(shape[axis]);
  }
  return selected;
}

Shape replace_axes(const Shape& shape, std::size_t first, std::size_t count, const Shape& others) {
  Shape result(shape.begin(), shape.begin() + first);
  for (const std::int64_t extent : others) result.push_back(extent);
  for (std::size_t axis = first + count; axis < shape.size(); ++axis) result.push_back(shape[axis]);
  return result;
}

std::optional<Shape> try_to_broadcast(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t& extent = result[result.size() - shorter.size() + axis];
    if (extent == 1) {
      extent = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != extent) {
      return std::nullopt;
    }
  }
  return result;
}

std::size_t normalize_axis(std::string_view op, std::int64_t axis, const Shape& shape,
                           std::size_t added) {
  const auto rank = static_cast<std::int64_t>(shape.size() + added);
  if (rank == 0) {
    fail<AxisError>("{}: axis {} is out of range for shape (), which has no axes.", op, axis);
  }
  if (axis < -rank || axis >= rank) {
    fail<AxisError>("{}: axis {} is out of range for shape {}. Use one from {} to {}.", op, axis,
                    shape, -rank, rank - 1);
  }
  return static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
}

AxisSet normalize_axes(std::string_view op, const Shape& axes, const Shape& shape,
                       std::size_t added) {
  if (added > 0) check_shape(op, Shape::filled(shape.size() + added, 1));
  AxisSet set = 0;
  for (const std::int64_t given : axes) {
    const std::size_t axis = normalize_axis(op, given, shape, added);
    if (has_axis(set, axis)) {
      fail<ValueError>("{}: axes {} name axis {} of shape {} twice.", op, axes, axis, shape);
    }
    set |= axis_bit(axis);
  }
  return set;
}

}  // namespace frit
