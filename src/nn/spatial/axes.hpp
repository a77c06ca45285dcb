#pragma once

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "frit/convolution.hpp"
#include "frit/rearranging.hpp"
#include "nn/shared.hpp"

namespace frit::nn {

inline constexpr std::int64_t kLongestAxis = std::int64_t{1} << 59;

/// One number for each of so many axes, none less than `least`. A few can be added without
/// overflow.
inline Shape per_axis(std::string_view op, std::string_view what, const Spatial& given,
                      std::size_t axes, std::int64_t least) {
  const Shape& list = given.list();
  if (list.size() != 1 && list.size() != axes)
    fail<ValueError>("{}: {} is {}. Give one number, or one for each of {}.", op, what, list, axes);
  for (const std::int64_t each : list) {
    if (at_least(op, what, each, least) > kLongestAxis)
      fail<ValueError>("{}: {} of {} is too large.", op, what, each);
  }
  return list.size() == axes ? list : Shape::filled(axes, list[0]);
}

inline std::size_t checked_axes(std::string_view op, std::size_t axes) {
  if (axes < 1 || axes > 3) fail<ValueError>("{}: it works along 1 to 3 axes, not {}.", op, axes);
  return axes;
}

inline std::string_view names_of_axes(std::size_t axes) {
  return std::array{"length", "height, width", "depth, height, width"}.at(axes - 1);
}

/// Throws unless the input has so many axes after its channels, and at most one before them.
inline void check_spatial(std::string_view op, const Tensor& x, std::size_t axes) {
  if (x.shape().size() == axes + 1 || x.shape().size() == axes + 2) return;
  fail<ValueError>(
      "{}: the input must be (batch, channels, {}), with or without the batch, not {}.", op,
      names_of_axes(axes), x.shape());
}

inline Shape last_extents(const Tensor& x, std::size_t axes) {
  return {x.shape().end() - axes, x.shape().end()};
}

inline void check_has_pixels(std::string_view op, const Tensor& x, std::size_t axes) {
  if (std::ranges::count(last_extents(x, axes), 0) > 0)
    fail<ValueError>("{}: a spatial axis of shape {} is empty.", op, x.shape());
}

/// The tensor's shape, with those extents in place of its last `replaced`, or of as many.
inline Shape with_last_extents(const Tensor& x, const Shape& extents, std::size_t replaced = 0) {
  Shape shape(x.shape().begin(), x.shape().end() - (replaced > 0 ? replaced : extents.size()));
  for (const std::int64_t each : extents) shape.push_back(each);
  return shape;
}

/// How many positions a window covers. A few such numbers can be added without overflow.
inline std::int64_t span_of(std::string_view op, std::int64_t taps, std::int64_t dilation) {
  if (taps - 1 > kLongestAxis / dilation)
    fail<ValueError>("{}: {} positions that lie {} apart reach too far.", op, taps, dilation);
  return (taps - 1) * dilation + 1;
}

[[noreturn]] inline void refuse_window(std::string_view op, std::int64_t span, std::int64_t length,
                                       const Tensor& x, std::int64_t padding) {
  fail<ValueError>(
      "{}: a window that spans {} does not fit an axis of {}, for shape {} with padding {}. Use a "
      "smaller kernel or more padding.",
      op, span, length, x.shape(), padding);
}

/// Pads the last axes.
inline Tensor pad_last(const Tensor& x, const Shape& before, const Shape& after,
                       const PadOptions& options) {
  std::vector<std::pair<std::int64_t, std::int64_t>> widths(x.shape().size() - before.size());
  for (std::size_t axis = 0; axis < before.size(); ++axis)
    widths.emplace_back(before[axis], after[axis]);
  return pad(x, widths, options);
}

}  // namespace frit::nn
