#include "frit/nn/pooling.hpp"

#include <algorithm>
#include <limits>

#include "frit/autodiff.hpp"
#include "frit/dtype_info.hpp"
#include "frit/indexing.hpp"
#include "frit/joining.hpp"
#include "frit/nn/layers.hpp"
#include "frit/views.hpp"
#include "nn/spatial/axes.hpp"

namespace frit::nn {
namespace {

Scalar least_value(DType dtype) {
  return is_integer(dtype) ? Scalar(iinfo(dtype).min)
                           : Scalar(-std::numeric_limits<double>::infinity());
}

/// For each pooled axis, `windows` has the positions of (window, tap). A window may name one twice.
Pooled largest_among(const Tensor& x, const std::vector<Tensor>& windows) {
  const std::size_t axes = windows.size();
  const Shape image = last_extents(x, axes);
  Shape outputs;
  Tensor positions = zeros({}, {int64, x.device()});
  for (std::size_t axis = 0; axis < axes; ++axis) {
    Shape spread = Shape::filled(2 * axes, 1);
    outputs.push_back(spread[axis] = windows[axis].shape()[0]);
    spread[axes + axis] = windows[axis].shape()[1];
    positions = positions * image[axis] + reshape(windows[axis], spread);
  }
  const auto pooled = static_cast<std::int64_t>(axes);
  positions = flatten(flatten(positions, pooled), 0, pooled - 1);
  const Tensor flat = flatten(x, -pooled);
  const Tensor taps = argmax(take(stop_gradient(flat), positions, {.axis = -1}), {.axis = -1});
  const Tensor firsts = arange(0, positions.size(), positions.shape()[1], {int64, x.device()});
  const Tensor indices = take(positions, firsts + taps);
  const Shape shape = with_last_extents(x, outputs);
  return {reshape(take_along_axis(flat, indices), shape), reshape(indices, shape)};
}

class Pooling {
 public:
  enum Kind : bool { kMax, kAverage };

  /// Checks the options.
  Pooling(std::string op, Kind kind, std::size_t axes, const Spatial& kernel_size,
          const PoolLayerOptions& options)
      : op_(std::move(op)),
        axes_(checked_axes(op_, axes)),
        options_(options),
        kernel_(per_axis(op_, "kernel_size", kernel_size, axes, 1)),
        stride_(options.stride.list().empty() ? kernel_
                                              : per_axis(op_, "stride", options.stride, axes, 1)),
        padding_(per_axis(op_, "padding", options.padding, axes, 0)),
        dilation_(per_axis(op_, "dilation", options.dilation, axes, 1)) {
    if (kind == kMax ? options.divisor_override.has_value() : is_dilated())
      fail<ValueError>("{}: it has no {}.", op_, kind == kMax ? "divisor_override" : "dilation");
    if (options.divisor_override == 0) fail<ValueError>("{}: divisor_override cannot be 0.", op_);
    for (std::size_t axis = 0; axis < axes; ++axis) {
      if (padding_[axis] <= kernel_[axis] / 2) continue;
      fail<ValueError>("{}: padding {} must be at most half of kernel_size {}.", op_,
                       padding_[axis], kernel_[axis]);
    }
  }

  Tensor largest(const Tensor& x) const {
    if (is_dilated()) return with_indices(x).values;
    const Shape more = overhang(x);
    return pool(max_pool2d, grown(x, more, least_value(x.dtype())), padding_);
  }

  Pooled with_indices(const Tensor& x) const {
    const Shape outputs = count_windows(x), image = last_extents(x, axes_);
    const CreationOptions integers{int64, x.device()};
    std::vector<Tensor> windows;
    Tensor is_empty = zeros({}, {bool_, x.device()});
    for (std::size_t axis = 0; axis < axes_; ++axis) {
      // A tap in the padding moves to the window's nearest one in the image.
      const std::int64_t step = dilation_[axis];
      const Tensor start =
          expand_dims(arange(outputs[axis], integers), 1) * stride_[axis] - padding_[axis];
      const Tensor first = maximum(-floor_divide(start, step), 0);
      const Tensor last = floor_divide(image[axis] - 1 - start, step);
      const Tensor taps = minimum(maximum(arange(kernel_[axis], integers), first), last);
      windows.push_back(clip(start + taps * step, 0, image[axis] - 1));
      is_empty = expand_dims(is_empty, -1) || squeeze(first > last, 1);
    }
    Pooled result = largest_among(x, windows);
    if (is_dilated()) result.values = where(is_empty, least_value(x.dtype()), result.values);
    return result;
  }

  Tensor average(const Tensor& x) const {
    const Shape none = Shape::filled(axes_, 0), more = overhang(x);
    const bool is_plain = more == none && (options_.count_include_pad || padding_ == none);
    if (is_plain && axes_ < 3 && !options_.divisor_override) return pool(avg_pool2d, x, padding_);
    const Tensor means =
        pool(avg_pool2d, grown(as_wide_floats(op_, "the input", x), more, 0), padding_);
    if (options_.divisor_override) {
      double factor = 1 / static_cast<double>(*options_.divisor_override);
      for (const std::int64_t extent : kernel_) factor *= static_cast<double>(extent);
      return astype(means * factor, x.dtype());
    }
    if (is_plain) return astype(means, x.dtype());
    const Tensor counted =
        pad_last(expand_dims(ones(last_extents(x, axes_), {means.dtype(), x.device()}), 0),
                 padding_, padding_, {.constant_values = options_.count_include_pad ? 1 : 0});
    return astype(means / pool(avg_pool2d, grown(counted, more, 0), none), x.dtype());
  }

 private:
  bool is_dilated() const { return dilation_ != Shape::filled(axes_, 1); }

  /// Checks the input. With `ceil_mode`, no window starts in the padding after it.
  Shape count_windows(const Tensor& x) const {
    check_spatial(op_, x, axes_);
    check_has_pixels(op_, x, axes_);
    Shape counts = last_extents(x, axes_);
    for (std::size_t axis = 0; axis < axes_; ++axis) {
      const std::int64_t length = counts[axis], stride = stride_[axis];
      const std::int64_t span = span_of(op_, kernel_[axis], dilation_[axis]);
      const std::int64_t room =
          length + 2 * padding_[axis] - span + (options_.ceil_mode ? stride - 1 : 0);
      if (room < 0) refuse_window(op_, span, length, x, padding_[axis]);
      counts[axis] =
          std::min(room, options_.ceil_mode ? length + padding_[axis] - 1 : room) / stride + 1;
    }
    return counts;
  }

  /// How much the input must grow at its ends for all the windows to fit.
  Shape overhang(const Tensor& x) const {
    Shape more = count_windows(x);
    const Shape image = last_extents(x, axes_);
    for (std::size_t axis = 0; axis < axes_; ++axis) {
      const std::int64_t end = (more[axis] - 1) * stride_[axis] + kernel_[axis];
      more[axis] = std::max<std::int64_t>(end - image[axis] - 2 * padding_[axis], 0);
    }
    return more;
  }

  Tensor grown(const Tensor& x, const Shape& more, Scalar fill) const {
    const Shape none = Shape::filled(axes_, 0);
    return more == none ? x : pad_last(x, none, more, {.constant_values = fill});
  }

  /// A sequence is an image of one row. A volume is pooled slice by slice, and then in depth.
  Tensor pool(decltype(&max_pool2d) images, const Tensor& x, const Shape& padding) const {
    if (axes_ == 2) return images(x, kernel_, {stride_, padding});
    if (axes_ == 1) {
      return squeeze(
          images(expand_dims(x, -2), {1, kernel_[0]}, {{1, stride_[0]}, {0, padding[0]}}), -2);
    }
    const Tensor slices = images(flatten(x, 0, -4), {kernel_[1], kernel_[2]},
                                 {{stride_[1], stride_[2]}, {padding[1], padding[2]}});
    const Tensor columns =
        images(flatten(slices, 2), {kernel_[0], 1}, {{stride_[0], 1}, {padding[0], 0}});
    return reshape(
        columns, with_last_extents(x, {columns.shape()[1], slices.shape()[2], slices.shape()[3]}));
  }

  std::string op_;
  std::size_t axes_;
  const PoolLayerOptions& options_;
  Shape kernel_, stride_, padding_, dilation_;
};

/// Windows of unequal lengths are listed one by one, so their number along an axis is limited.
constexpr std::int64_t kMostUnevenWindows = std::int64_t{1} << 24;

/// One for each axis. Those of -1 are the image's.
Shape output_sizes(std::string_view op, const Spatial& given, const Shape& image) {
  Shape size =
      per_axis(op, "output_size", given, image.size(), std::numeric_limits<std::int64_t>::min());
  for (std::size_t axis = 0; axis < size.size(); ++axis)
    size[axis] = size[axis] == -1 ? image[axis] : at_least(op, "output_size", size[axis], 1);
  return size;
}

/// The checked `output_size` of adaptive pooling.
Shape adaptive_size(std::string_view op, const Tensor& x, std::size_t axes, const Spatial& given) {
  check_spatial(op, x, checked_axes(op, axes));
  const Shape image = last_extents(x, axes), size = output_sizes(op, given, image);
  for (std::size_t axis = 0; axis < axes; ++axis) {
    if (image[axis] == 0)
      fail<ValueError>("{}: images of shape {} have nothing to pool.", op, image);
    if (image[axis] % size[axis] == 0 || std::ranges::max(size) <= kMostUnevenWindows) continue;
    fail<ValueError>(
        "{}: output_size {} is too large. Where it does not divide {}, the limit is {} along each "
        "axis.",
        op, size, image, kMostUnevenWindows);
  }
  return size;
}

/// Window `i` runs from `i * length / size`, rounded down, to `(i + 1) * length / size`, rounded
/// up. It takes numbers or tensors, and avoids `i * length`, which may overflow.
template <typename Number>
std::pair<Number, Number> adaptive_window(const Number& i, std::int64_t length, std::int64_t size) {
  const std::int64_t whole = length / size, rest = length % size;
  const auto over_size = [&](const Number& x) -> Number {
    if constexpr (std::is_integral_v<Number>) {
      return x / size;
    } else {
      return floor_divide(x, size);
    }
  };
  return {i * whole + over_size(i * rest), (i + 1) * whole + over_size((i + 1) * rest + size - 1)};
}

Tensor average_to(const Tensor& x, std::int64_t axis, std::int64_t size) {
  std::vector<Tensor> means;
  for (std::int64_t i = 0; i < size; ++i) {
    const auto [first, end] = adaptive_window(i, x.shape()[x.ndim() + axis], size);
    means.push_back(mean(narrow(x, axis, first, end - first), {.axis = axis, .keepdims = true}));
  }
  return concat(means, {.axis = axis});
}

}  // namespace

Tensor max_pool(const Tensor& x, std::size_t axes, const Spatial& kernel_size,
                const PoolLayerOptions& options) {
  return Pooling(fmt::format("max_pool{}d", axes), Pooling::kMax, axes, kernel_size, options)
      .largest(x);
}

Pooled max_pool_with_indices(const Tensor& x, std::size_t axes, const Spatial& kernel_size,
                             const PoolLayerOptions& options) {
  return Pooling(fmt::format("max_pool{}d", axes), Pooling::kMax, axes, kernel_size, options)
      .with_indices(x);
}

Tensor avg_pool(const Tensor& x, std::size_t axes, const Spatial& kernel_size,
                const PoolLayerOptions& options) {
  return Pooling(fmt::format("avg_pool{}d", axes), Pooling::kAverage, axes, kernel_size, options)
      .average(x);
}

Pooled adaptive_max_pool(const Tensor& x, std::size_t axes, const Spatial& output_size) {
  const Shape size = adaptive_size(fmt::format("adaptive_max_pool{}d", axes), x, axes, output_size);
  const Shape image = last_extents(x, axes);
  const CreationOptions integers{int64, x.device()};
  std::vector<Tensor> windows;
  for (std::size_t axis = 0; axis < axes; ++axis) {
    const auto [first, end] =
        adaptive_window(expand_dims(arange(size[axis], integers), 1), image[axis], size[axis]);
    const std::int64_t longest = image[axis] / size[axis] + (image[axis] % size[axis] != 0 ? 2 : 0);
    windows.push_back(minimum(first + arange(longest, integers), end - 1));
  }
  return largest_among(x, windows);
}

Tensor adaptive_avg_pool(const Tensor& x, std::size_t axes, const Spatial& output_size) {
  const std::string op = fmt::format("adaptive_avg_pool{}d", axes);
  const Shape size = adaptive_size(op, x, axes, output_size), image = last_extents(x, axes);
  Tensor wide = as_wide_floats(op, "the input", x);
  Shape windows(x.shape().begin(), x.shape().end() - axes), within;
  bool divides = true;
  for (std::size_t axis = 0; axis < axes; ++axis) {
    divides &= image[axis] % size[axis] == 0;
    windows.push_back(size[axis]);
    within.push_back(static_cast<std::int64_t>(windows.size()));
    windows.push_back(image[axis] / size[axis]);
  }
  if (divides) return astype(mean(reshape(wide, windows), {.axis = within}), x.dtype());
  for (auto axis = -static_cast<std::int64_t>(axes); const std::int64_t each : size)
    wide = average_to(wide, axis++, each);
  return astype(wide, x.dtype());
}

template <std::size_t kAxes>
void MaxPool<kAxes>::initialize() {
  static_cast<void>(Pooling(MaxPool::class_name(), Pooling::kMax, kAxes, kernel_size_, options_));
}

template <std::size_t kAxes>
void AvgPool<kAxes>::initialize() {
  static_cast<void>(
      Pooling(AvgPool::class_name(), Pooling::kAverage, kAxes, kernel_size_, options_));
}

template <std::size_t kAxes>
void AdaptiveMaxPool<kAxes>::initialize() {
  output_sizes(AdaptiveMaxPool::class_name(), output_size_, Shape::filled(kAxes, 1));
}

template <std::size_t kAxes>
void AdaptiveAvgPool<kAxes>::initialize() {
  output_sizes(AdaptiveAvgPool::class_name(), output_size_, Shape::filled(kAxes, 1));
}

template class MaxPool<1>;
template class MaxPool<2>;
template class MaxPool<3>;
template class AvgPool<1>;
template class AvgPool<2>;
template class AvgPool<3>;
template class AdaptiveMaxPool<1>;
template class AdaptiveMaxPool<2>;
template class AdaptiveMaxPool<3>;
template class AdaptiveAvgPool<1>;
template class AdaptiveAvgPool<2>;
template class AdaptiveAvgPool<3>;

}  // namespace frit::nn
