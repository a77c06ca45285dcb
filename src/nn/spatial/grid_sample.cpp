#include <limits>

#include "frit/autodiff.hpp"
#include "frit/indexing.hpp"
#include "frit/nn/layers.hpp"
#include "frit/nn/resampling.hpp"
#include "frit/views.hpp"
#include "nn/spatial/axes.hpp"
#include "nn/spatial/cubic.hpp"

namespace frit::nn {
namespace {

/// For each point: a pixel, its weight, and whether it lies in the image.
struct Tap {
  Tensor position, weight, is_inside;
};

/// Finds the pixels around coordinates along one axis.
class AxisSampler {
 public:
  AxisSampler(std::int64_t length, const GridSampleOptions& options)
      : length_(static_cast<double>(length)), options_(options) {}

  std::vector<Tap> taps(const Tensor& normalized) const {
    const Tensor at = options_.align_corners ? (normalized + 1) / 2 * (length_ - 1)
                                             : ((normalized + 1) * length_ - 1) / 2;
    if (options_.mode == Interpolation::kNearest) return {tap(round(padded(at)), ones_like(at))};
    if (options_.mode == Interpolation::kBilinear) {
      const Tensor within = padded(at), below = floor(within), past = within - below;
      return {tap(below, 1 - past), tap(below + 1, past)};
    }
    // The cubic filter stays where it is, and each of its taps is padded.
    const Tensor center = options_.padding_mode == GridPadding::kReflection ? at : nearby(at);
    const Tensor below = floor(center), past = center - below;
    return {tap(padded(below - 1), cubic_far(past + 1, kSharpCubic)),
            tap(padded(below), cubic_near(past, kSharpCubic)),
            tap(padded(below + 1), cubic_near(1 - past, kSharpCubic)),
            tap(padded(below + 2), cubic_far(2 - past, kSharpCubic))};
  }

 private:
  /// Further out nothing changes any more, and an infinity would give NaN.
  Tensor nearby(const Tensor& at) const { return clip(at, -3, length_ + 2); }

  Tensor padded(const Tensor& at) const {
    if (options_.padding_mode == GridPadding::kZeros) return nearby(at);
    const Tensor x = options_.padding_mode == GridPadding::kReflection ? reflected(at) : at;
    return where(x <= 0, 0, where(x >= length_ - 1, length_ - 1, x));
  }

  Tensor reflected(const Tensor& at) const {
    const double edge = options_.align_corners ? 0 : -0.5;
    const double span = options_.align_corners ? length_ - 1 : length_;
    if (span == 0) return at;
    const Tensor turned = abs(at - edge) % (2 * span);
    return where(turned < span, turned, 2 * span - turned) + edge;
  }

  Tap tap(const Tensor& pixel, const Tensor& weight) const {
    const Tensor whole = stop_gradient(pixel);
    const Tensor is_inside = whole >= 0 && whole < length_;
    return {astype(where(is_inside, whole, 0), int64), weight, is_inside};
  }

  double length_;
  const GridSampleOptions& options_;
};

std::size_t check_grid(const Tensor& x, const Tensor& grid, Interpolation mode) {
  const std::int64_t axes = x.ndim() - 2;
  if ((axes != 2 && axes != 3) || grid.ndim() != x.ndim() || grid.shape().back() != axes ||
      grid.shape()[0] != x.shape()[0]) {
    fail<ValueError>(
        "grid_sample: an input of shape {} does not fit a grid of shape {}. They must be (batch, "
        "channels, height, width) and (batch, height, width, 2), or have a depth too and end in 3.",
        x.shape(), grid.shape());
  }
  check_has_pixels("grid_sample", x, axes);
  if (mode != Interpolation::kBilinear && mode != Interpolation::kNearest &&
      (mode != Interpolation::kBicubic || axes != 2)) {
    fail<ValueError>(
        "grid_sample: mode must be 'bilinear', 'nearest', or for images 'bicubic', not '{}'.",
        choice_of(&mode).name());
  }
  return axes;
}

}  // namespace

Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options) {
  constexpr std::string_view kOp = "grid_sample";
  const std::size_t axes = check_grid(x, grid, options.mode);
  const Tensor pixels = flatten(as_wide_floats(kOp, "the input", x), 2);
  const Tensor given = as_wide_floats(kOp, "the grid", grid);
  // (batch, 1, points, axes), so that all channels share the taps.
  const Tensor points = expand_dims(flatten(given, 1, -2), 1);
  const Device device = x.device();
  std::vector<Tap> corners{
      {zeros({}, {int64, device}), ones({}, {given.dtype(), device}), ones({}, {bool_, device})}};
  Shape shape{x.shape()[0], x.shape()[1]};
  for (std::size_t axis = 0; axis < axes; ++axis) {
    const std::int64_t length = x.shape()[2 + axis];
    const std::vector<Tap> taps =
        AxisSampler(length, options).taps(points[{ellipsis, axes - 1 - axis}]);
    for (const Tap& corner : std::exchange(corners, {})) {
      for (const Tap& tap : taps) {
        corners.push_back({corner.position * length + tap.position, corner.weight * tap.weight,
                           corner.is_inside && tap.is_inside});
      }
    }
    shape.push_back(grid.shape()[1 + axis]);
  }
  Tensor total = where(any(isnan(points), {.axis = -1}), std::numeric_limits<double>::quiet_NaN(),
                       zeros({}, {pixels.dtype(), device}));
  for (const auto& [position, weight, is_inside] : corners)
    total += where(is_inside, take_along_axis(pixels, position), 0) * weight;
  return astype(reshape(total, shape), x.dtype());
}

Tensor affine_grid(const Tensor& theta, const Shape& size, bool align_corners) {
  const auto axes = static_cast<std::int64_t>(size.size()) - 2;
  if ((axes != 2 && axes != 3) || theta.shape() != Shape{size[0], axes, axes + 1}) {
    fail<ValueError>(
        "affine_grid: theta of shape {} does not fit size {}. They must be (batch, 2, 3) and "
        "(batch, channels, height, width), or (batch, 3, 4) with a depth.",
        theta.shape(), size);
  }
  const Tensor matrices = as_wide_floats("affine_grid", "theta", theta);
  Shape spread = Shape::filled(size.size(), 1);
  spread[0] = size[0];
  spread.back() = axes;
  Tensor grid = reshape(matrices[{ellipsis, axes}], spread);
  for (std::int64_t column = 0; column < axes; ++column) {
    const std::int64_t length = at_least("affine_grid", "size", size[axes + 1 - column], 1);
    const Tensor steps = 2 * arange(length, {matrices.dtype(), theta.device()}) + (1 - length);
    Shape line = Shape::filled(2 + column, 1);
    line[0] = length;
    grid += reshape(steps / (align_corners && length > 1 ? length - 1 : length), line) *
            reshape(matrices[{ellipsis, column}], spread);
  }
  return astype(grid, theta.dtype());
}

}  // namespace frit::nn
