#include "frit/nn/patches.hpp"

#include "frit/nn/layers.hpp"
#include "frit/views.hpp"
#include "internal/axis_map.hpp"
#include "nn/spatial/axes.hpp"

namespace frit::nn {
namespace {

/// (channels, height, width)
Shape shuffled_extents(std::string_view op, const Tensor& x, std::string_view what,
                       std::int64_t factor) {
  at_least(op, what, factor, 1);
  if (x.ndim() < 3)
    fail<ValueError>("{}: the input must be (..., channels, height, width), not {}.", op,
                     x.shape());
  return last_extents(x, 3);
}

/// The windows of `unfold`.
class Patching {
 public:
  Patching(std::string_view op, const Spatial& kernel_size, const PatchOptions& options)
      : kernel(per_axis(op, "kernel_size", kernel_size, 2, 1)),
        op_(op),
        dilation_(per_axis(op, "dilation", options.dilation, 2, 1)),
        padding_(per_axis(op, "padding", options.padding, 2, 0)),
        stride_(per_axis(op, "stride", options.stride, 2, 1)) {}

  /// From an axis of the image to its (tap, window). `x` is only for messages.
  internal::AxisMap along(std::size_t axis, std::int64_t length, const Tensor& x) const {
    const std::int64_t span = span_of(op_, kernel[axis], dilation_[axis]);
    const std::int64_t room = length + 2 * padding_[axis] - span;
    if (room < 0) refuse_window(op_, span, length, x, padding_[axis]);
    const std::int64_t windows = room / stride_[axis] + 1;
    internal::AxisMap::check_size(op_,
                                  static_cast<double>(windows) * static_cast<double>(kernel[axis]));
    internal::AxisMap map{length, kernel[axis] * windows};
    for (std::int64_t output = 0; output < map.outputs; ++output) {
      const std::int64_t input =
          output / windows * dilation_[axis] + output % windows * stride_[axis] - padding_[axis];
      if (input >= 0 && input < length) map.terms.push_back({output, input});
    }
    return map;
  }

  const Shape kernel;

 private:
  std::string_view op_;
  Shape dilation_, padding_, stride_;
};

}  // namespace

Tensor pixel_shuffle(const Tensor& x, std::int64_t upscale_factor) {
  const std::int64_t factor = upscale_factor;
  const Shape last = shuffled_extents("pixel_shuffle", x, "upscale_factor", factor);
  if (last[0] % factor != 0 || last[0] / factor % factor != 0) {
    fail<ValueError>("pixel_shuffle: the channels of shape {} do not divide by the square of {}.",
                     x.shape(), factor);
  }
  const std::int64_t channels = last[0] / factor / factor;
  const Tensor parts =
      reshape(x, with_last_extents(x, {channels, factor, factor, last[1], last[2]}, 3));
  return flatten(flatten(moveaxis(parts, {-4, -3}, {-3, -1}), -2), -3, -2);
}

Tensor pixel_unshuffle(const Tensor& x, std::int64_t downscale_factor) {
  const std::int64_t factor = downscale_factor;
  const Shape last = shuffled_extents("pixel_unshuffle", x, "downscale_factor", factor);
  if (last[1] % factor != 0 || last[2] % factor != 0) {
    fail<ValueError>("pixel_unshuffle: the height and width of shape {} must divide by {}.",
                     x.shape(), factor);
  }
  const Tensor parts =
      reshape(x, with_last_extents(x, {last[1] / factor, factor, last[2] / factor, factor}, 2));
  return flatten(moveaxis(parts, {-3, -1}, {-4, -3}), -5, -3);
}

Tensor unfold(const Tensor& x, const Spatial& kernel_size, const PatchOptions& options) {
  const Patching patching("unfold", kernel_size, options);
  check_spatial("unfold", x, 2);
  const Shape image = last_extents(x, 2), &kernel = patching.kernel;
  const auto rows = patching.along(0, image[0], x), columns = patching.along(1, image[1], x);
  const Shape parts{kernel[0], rows.outputs / kernel[0], kernel[1], columns.outputs / kernel[1]};
  const Tensor all = reshape(rows.apply(columns.apply(x, -1), -2), with_last_extents(x, parts, 2));
  return flatten(flatten(transpose(all, -3, -2), -2), -4, -2);
}

Tensor fold(const Tensor& x, const Spatial& output_size, const Spatial& kernel_size,
            const PatchOptions& options) {
  const Patching patching("fold", kernel_size, options);
  const Shape image = per_axis("fold", "output_size", output_size, 2, 1), &kernel = patching.kernel;
  for (const std::int64_t length : image)
    internal::AxisMap::check_size("fold", static_cast<double>(length));
  const auto rows = patching.along(0, image[0], x), columns = patching.along(1, image[1], x);
  const std::int64_t down = rows.outputs / kernel[0], across = columns.outputs / kernel[1];
  const std::int64_t taps = kernel[0] * kernel[1];
  if ((x.ndim() != 2 && x.ndim() != 3) || x.shape().back() != down * across ||
      last_extents(x, 2)[0] % taps != 0) {
    fail<ValueError>(
        "fold: the input must be (batch, channels * {}, {}), with or without the batch, not {}.",
        taps, down * across, x.shape());
  }
  const Shape parts{last_extents(x, 2)[0] / taps, kernel[0], kernel[1], down, across};
  const Tensor wide = is_floating(x.dtype()) ? astype(x, widened(x.dtype())) : x;
  const Tensor all = flatten(
      flatten(transpose(reshape(wide, with_last_extents(x, parts, 2)), -3, -2), -2), -3, -2);
  return astype(columns.transposed().apply(rows.transposed().apply(all, -2), -1), x.dtype());
}

void PixelShuffle::initialize() { at_least("PixelShuffle", "upscale_factor", factor_, 1); }

void PixelUnshuffle::initialize() { at_least("PixelUnshuffle", "downscale_factor", factor_, 1); }

void Unfold::initialize() { static_cast<void>(Patching("Unfold", kernel_size_, options_)); }

void Fold::initialize() {
  per_axis("Fold", "output_size", output_size_, 2, 1);
  static_cast<void>(Patching("Fold", kernel_size_, options_));
}

}  // namespace frit::nn
