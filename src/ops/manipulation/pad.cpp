#include <algorithm>

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/rearranging.hpp"
#include "internal/mutation.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/manipulation/pad_with_copies.hpp"
#include "ops/shared.hpp"

namespace frit {
namespace {

using Widths = std::vector<std::pair<std::int64_t, std::int64_t>>;

template <typename T>
std::vector<std::pair<T, T>> for_each_axis(const PerSide<T>& given, const Shape& shape,
                                           std::string_view name) {
  const std::vector<std::pair<T, T>>& pairs = given.pairs();
  if (pairs.size() == 1) return std::vector(shape.size(), pairs[0]);
  if (pairs.size() != shape.size()) {
    fail<ValueError>("pad: {} has {} pairs for shape {}. Give one, or one for each axis.", name,
                     pairs.size(), shape);
  }
  return pairs;
}

Shape padded_shape(Shape shape, const Widths& widths) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    for (const std::int64_t width : {widths[axis].first, widths[axis].second}) {
      if (width < 0)
        fail<ValueError>("pad: the width {} is negative. To crop, take a slice.", width);
      check_shape("pad", {width});
      shape[axis] += width;
    }
  }
  check_shape("pad", shape);
  return shape;
}

/// The padded tensor's constants. Where `x` will go, its values are unspecified.
Tensor surroundings(const Tensor& x, const Shape& shape, const Widths& widths,
                    const PerSide<Scalar>& constants) {
  const DType dtype = x.dtype();
  const auto values = for_each_axis(constants, shape, "constant_values");
  const auto filled = [&](Scalar value) {
    return full(shape, ops::checked("pad", value, dtype), {dtype, x.device()});
  };
  const Scalar first = values[0].first;
  Tensor result = filled(first);
  bool is_uniform = true;
  const auto paint = [&](const Tensor& place, Scalar value) {
    is_uniform &= to_parts(ops::checked("pad", value, dtype), dtype) == to_parts(first, dtype);
    if (!is_uniform) result = where(place, filled(value), result);
  };
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Tensor position = ops::positions_along(x, axis, shape[axis]);
    paint(position < widths[axis].first, values[axis].first);
    paint(position >= shape[axis] - widths[axis].second, values[axis].second);
  }
  return result;
}

Tensor pad_with_constants(const Tensor& x, const Shape& shape, const Widths& widths,
                          const PerSide<Scalar>& constants) {
  Layout inside = contiguous_layout(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    inside.offset += widths[axis].first * inside.strides[axis];
    if (x.shape()[axis] == 1) inside.strides[axis] = 0;
  }
  return ops::overwrite(surroundings(x, shape, widths, constants), x, inside, true);
}

}  // namespace

Tensor pad(const Tensor& x, const PerSide<std::int64_t>& pad_width, const PadOptions& options) {
  const Widths widths = for_each_axis(pad_width, x.shape(), "pad_width");
  const Shape shape = padded_shape(x.shape(), widths);
  const auto is_given = [](const std::pair<Scalar, Scalar>& sides) {
    return sides.first.as<bool>() || sides.second.as<bool>();
  };
  if (options.mode != PadMode::kConstant &&
      std::ranges::any_of(options.constant_values.pairs(), is_given))
    fail<ValueError>("pad: only the constant mode uses constant_values. Leave them out.");
  if (shape == x.shape()) return internal::unchanged(x);
  if (options.mode == PadMode::kConstant)
    return pad_with_constants(x, shape, widths, options.constant_values);
  return ops::pad_with_copies(x, shape, widths, options.mode);
}

}  // namespace frit
