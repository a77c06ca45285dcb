#include <algorithm>
#include <limits>

#include "frit/dtype_info.hpp"
#include "frit/joining.hpp"
#include "frit/nn/spatial.hpp"
#include "frit/views.hpp"
#include "nn/spatial.hpp"

namespace frit::nn {
namespace {

enum class Pool : bool { kMax, kAverage };

/// Pooling along one axis is pooling of images that are one row high.
class Pooling {
 public:
  /// Checks the options.
  Pooling(std::string op, std::size_t axes, const Spatial& kernel_size,
          const PoolLayerOptions& options)
      : op_(std::move(op)), axes_(axes), options_(options) {
    const auto both = [&](std::string_view what, const Spatial& given, std::int64_t least) {
      const Shape list = per_axis(op_, what, given, axes, least);
      return axes == 1 ? Shape{least, list[0]} : list;
    };
    kernel_ = both("kernel_size", kernel_size, 1);
    stride_ = options.stride.list().empty() ? kernel_ : both("stride", options.stride, 1);
    padding_ = both("padding", options.padding, 0);
  }

  Tensor operator()(Pool kind, const Tensor& x) const {
    check_spatial(op_, x, axes_);
    const Tensor images = axes_ == 1 ? expand_dims(x, -2) : x;
    const Tensor pooled = kind == Pool::kMax ? largest(images) : average(images);
    return axes_ == 1 ? squeeze(pooled, -2) : pooled;
  }

 private:
  /// How much the images must grow at their ends for the windows of `ceil_mode` to fit. None starts
  /// in the padding.
  Shape overhang(const Tensor& images) const {
    Shape more{0, 0};
    for (std::size_t axis = 0; axis < 2 && options_.ceil_mode; ++axis) {
      const std::int64_t length = images.shape()[images.shape().size() - 2 + axis];
      const std::int64_t room = length + 2 * padding_[axis] - kernel_[axis];
      const std::int64_t short_by = (stride_[axis] - room % stride_[axis]) % stride_[axis];
      if (room + short_by < length + padding_[axis]) more[axis] = short_by;
    }
    return more;
  }

  Tensor largest(const Tensor& images) const {
    const Shape more = overhang(images);
    if (more == Shape{0, 0}) return max_pool2d(images, kernel_, {stride_, padding_});
    const Scalar lowest = is_integer(images.dtype())
                              ? Scalar(iinfo(images.dtype()).min)
                              : Scalar(-std::numeric_limits<double>::infinity());
    return max_pool2d(pad_last(images, {0, 0}, more, {.constant_values = lowest}), kernel_,
                      {stride_, padding_});
  }

  Tensor average(const Tensor& images) const {
    const Shape none{0, 0}, more = overhang(images);
    if (more == none && (options_.count_include_pad || padding_ == none))
      return avg_pool2d(images, kernel_, {stride_, padding_});
    const Tensor wide = as_wide_floats(op_, "the input", images);
    const Shape& shape = images.shape();
    Tensor counted =
        ones({1, shape[shape.size() - 2], shape.back()}, {wide.dtype(), wide.device()});
    counted = pad_last(counted, padding_, padding_,
                       {.constant_values = options_.count_include_pad ? 1 : 0});
    return astype(avg_pool2d(pad_last(wide, none, more, {}), kernel_, {stride_, padding_}) /
                      avg_pool2d(pad_last(counted, none, more, {}), kernel_, {stride_}),
                  images.dtype());
  }

  std::string op_;
  std::size_t axes_;
  const PoolLayerOptions& options_;
  Shape kernel_, stride_, padding_;
};

/// Windows of unequal lengths are averaged one by one, so their number along an axis is limited.
constexpr std::int64_t kMostUnevenWindows = std::int64_t{1} << 24;

/// Window `i` runs from `i * length / size`, rounded down, to `(i + 1) * length / size`, rounded
/// up.
Tensor average_to(const Tensor& x, std::int64_t axis, std::int64_t size) {
  const std::int64_t length = x.shape()[static_cast<std::size_t>(x.ndim() + axis)];
  const std::int64_t whole = length / size, rest = length % size;  // `i * length` may overflow.
  std::vector<Tensor> means;
  for (std::int64_t i = 0; i < size; ++i) {
    const std::int64_t first = i * whole + i * rest / size;
    const std::int64_t end = (i + 1) * whole + ((i + 1) * rest + size - 1) / size;
    means.push_back(mean(narrow(x, axis, first, end - first), {.axis = axis, .keepdims = true}));
  }
  return concat(means, {.axis = axis});
}

}  // namespace

template <std::size_t kAxes>
void MaxPool<kAxes>::initialize() {
  static_cast<void>(Pooling(MaxPool::class_name(), kAxes, kernel_size_, options_));
}

template <std::size_t kAxes>
Tensor MaxPool<kAxes>::forward(const Tensor& x) {
  return Pooling(MaxPool::class_name(), kAxes, kernel_size_, options_)(Pool::kMax, x);
}

template <std::size_t kAxes>
void AvgPool<kAxes>::initialize() {
  static_cast<void>(Pooling(AvgPool::class_name(), kAxes, kernel_size_, options_));
}

template <std::size_t kAxes>
Tensor AvgPool<kAxes>::forward(const Tensor& x) {
  return Pooling(AvgPool::class_name(), kAxes, kernel_size_, options_)(Pool::kAverage, x);
}

template class MaxPool<1>;
template class MaxPool<2>;
template class AvgPool<1>;
template class AvgPool<2>;

Tensor adaptive_avg_pool2d(const Tensor& x, const Spatial& output_size) {
  constexpr std::string_view kOp = "adaptive_avg_pool2d";
  check_spatial(kOp, x, 2);
  const Shape size = per_axis(kOp, "output_size", output_size, 2, 1);
  const Tensor wide = as_wide_floats(kOp, "the input", x);
  const Shape image(x.shape().end() - 2, x.shape().end());
  if (image[0] == 0 || image[1] == 0)
    fail<ValueError>("adaptive_avg_pool2d: images of shape {} have nothing to average.", image);
  if (image[0] % size[0] != 0 || image[1] % size[1] != 0) {
    if (std::max(size[0], size[1]) > kMostUnevenWindows) {
      fail<ValueError>(
          "adaptive_avg_pool2d: output_size {} is too large. Where it does not divide {}, the "
          "limit is {} along each axis.",
          size, image, kMostUnevenWindows);
    }
    return astype(average_to(average_to(wide, -2, size[0]), -1, size[1]), x.dtype());
  }
  Shape windows(x.shape().begin(), x.shape().end() - 2);
  for (const std::int64_t extent : {size[0], image[0] / size[0], size[1], image[1] / size[1]})
    windows.push_back(extent);
  return astype(mean(reshape(wide, windows), {.axis = {-3, -1}}), x.dtype());
}

void AdaptiveAvgPool2d::initialize() {
  per_axis("AdaptiveAvgPool2d", "output_size", output_size_, 2, 1);
}

}  // namespace frit::nn
