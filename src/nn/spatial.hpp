#pragma once

#include <utility>
#include <vector>

#include "frit/convolution.hpp"
#include "frit/rearranging.hpp"
#include "nn/shared.hpp"

namespace frit::nn {

/// One number for each of so many axes, none less than `least`. A few can be added without
/// overflow.
inline Shape per_axis(std::string_view op, std::string_view what, const Spatial& given,
                      std::size_t axes, std::int64_t least) {
  constexpr std::int64_t kMost = std::int64_t{1} << 59;
  const Shape& list = given.list();
  if (list.size() != 1 && list.size() != axes)
    fail<ValueError>("{}: {} is {}. Give one number, or one for each of {}.", op, what, list, axes);
  for (const std::int64_t each : list) {
    if (at_least(op, what, each, least) > kMost)
      fail<ValueError>("{}: {} of {} is too large.", op, what, each);
  }
  return list.size() == axes ? list : Shape::filled(axes, list[0]);
}

/// Throws unless the input has so many axes after its channels, and at most one before them.
inline void check_spatial(std::string_view op, const Tensor& x, std::size_t axes) {
  if (x.shape().size() == axes + 1 || x.shape().size() == axes + 2) return;
  fail<ValueError>(
      "{}: the input must be (batch, channels, {}), with or without the batch, not {}.", op,
      axes == 1   ? "length"
      : axes == 2 ? "height, width"
                  : "depth, height, width",
      x.shape());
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
