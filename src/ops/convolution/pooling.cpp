// Pooling and upsampling. Each works along one axis at a time, which costs the sum of a window's
// sides instead of their product.

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "frit/convolution.hpp"
#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/views.hpp"
#include "internal/mutation.hpp"
#include "ops/convolution/windows.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/shared.hpp"
#include "tensor/history.hpp"

namespace frit {
namespace {

using ops::SpatialCall;
using ops::Window;
using ops::Windows;

constexpr std::size_t kHeight = 2, kWidth = 3;

/// Values to combine have the shape (batch, channels, taps, height, width).
constexpr std::int64_t kTapAxis = 2;
/// Up to so many taps are combined by element-wise operations, which fuse with anything.
constexpr std::int64_t kMostUnrolledTaps = 7;

/// The taps in the pieces in which they are combined: each by itself, or all together.
std::vector<Tensor> in_pieces(const Tensor& taps) {
  const std::int64_t count = taps.shape()[kTapAxis];
  if (count > kMostUnrolledTaps) return {taps};
  std::vector<Tensor> pieces;
  for (std::int64_t tap = 0; tap < count; ++tap) pieces.push_back(narrow(taps, kTapAxis, tap, 1));
  return pieces;
}

/// Images, from the pieces combined over all their taps.
Tensor combine(const std::vector<Tensor>& pieces, ir::Op op) {
  const auto pair = op == ir::Op::kAdd ? add : op == ir::Op::kMax ? maximum : minimum;
  Tensor all = pieces[0];
  for (const Tensor& piece : std::span(pieces).subspan(1)) all = pair(all, piece);
  if (all.shape()[kTapAxis] == 1) return squeeze(all, kTapAxis);
  if (op == ir::Op::kAdd) return sum(all, {.axis = kTapAxis});
  return op == ir::Op::kMax ? max(all, {.axis = kTapAxis}) : min(all, {.axis = kTapAxis});
}

/// The elements of windows along one axis, in pieces without history.
std::vector<Tensor> taps_of(const Tensor& images, std::size_t axis, const Window& window) {
  const Shape& shape = images.shape();
  Windows windows{{.output = shape[kHeight]}, {.output = shape[kWidth]}};
  windows[axis - kHeight] = window;
  return in_pieces(
      reshape(ops::patches_of(images, windows),
              {shape[0], shape[1], window.kernel, windows[0].output, windows[1].output}));
}

/// Where along the axis each window has its first maximum.
Tensor first_maxima(const Tensor& x, std::size_t axis, const Window& window) {
  const std::vector<Tensor> taps = taps_of(x, axis, window);
  const Tensor best = expand_dims(combine(taps, ir::Op::kMax), kTapAxis);
  std::vector<Tensor> places = taps_of(ops::positions_along(x, axis, window.input), axis, window);
  for (std::size_t i = 0; i < taps.size(); ++i)
    places[i] = where(taps[i] == best || isnan(taps[i]), places[i], window.input);
  return combine(places, ir::Op::kMin);
}

std::int64_t most_windows_over_one(const Window& window) {
  return std::min(divide_up(window.kernel, window.stride), window.output);
}

Tensor last_window_over(const Tensor& position, const Window& window) {
  return minimum(floor_divide(position, window.stride), window.output - 1);
}

/// The bits of a scatter of the windows' values to their places. Each position looks for its own,
/// which suits a GPU better than a row to each thread.
Tensor collect(const Tensor& values, const Tensor& places, std::size_t axis, const Window& window) {
  const Tensor position = ops::positions_along(values, axis, window.input);
  const Tensor last = last_window_over(position, window);
  const auto from = [&](std::int64_t earlier) {
    const Tensor source = maximum(last - earlier, 0);
    const Tensor is_own = last >= earlier && ops::gather_along(places, source, axis) == position;
    return where(is_own, ops::gather_along(tensor::detached(values), source, axis), 0);
  };
  const bool overlaps = window.stride < window.kernel;
  Tensor total = zeros({}, {values.dtype(), values.device()});
  for (std::int64_t earlier = most_windows_over_one(window); earlier-- > 0;)
    total = overlaps ? total + from(earlier) : from(earlier);
  const auto rule = [=](tensor::AutogradNode& self, std::size_t, const Tensor& cotangent) {
    return ops::gather_along(cotangent, self.input(1), axis,
                             overlaps ? ops::Repeats::kMay : ops::Repeats::kNever);
  };
  return tensor::recorded(total, {&values, &places}, rule, tensor::Reads::kNone);
}

/// The input is padded already, and `first_real` is where the padding before it ends.
Tensor max_along(const Tensor& x, std::size_t axis, const Window& window, std::int64_t first_real) {
  return tensor::recorded(
      combine(taps_of(x, axis, window), ir::Op::kMax), {&x},
      [=](tensor::AutogradNode& self, std::size_t, const Tensor& cotangent) {
        const Tensor input = self.input(0);
        // Padding ties with a window that is all minus infinity.
        const Tensor places = maximum(first_maxima(input, axis, window), first_real);
        if (!tensor::node_of(input).device.is_host() &&
            most_windows_over_one(window) <= kMostUnrolledTaps)
          return collect(cotangent, places, axis, window);
        if (window.stride < window.kernel)
          return ops::scatter_add_along(zeros_like(input), places, cotangent, axis);
        return ops::scatter_along(zeros_like(input), places, cotangent, axis, ops::Repeats::kNever);
      });
}

Tensor sum_along(const Tensor& x, std::size_t axis, const Window& window);

/// For each position of the input, the sum of the values of the windows that it is in.
Tensor spread(const Tensor& values, std::size_t axis, const Window& window) {
  if (window.stride == 1 && window.kernel <= window.output) {
    Windows windows{{.input = values.shape()[kHeight]}, {.input = values.shape()[kWidth]}};
    windows[axis - kHeight] = {window.output, window.kernel, window.input, 1, window.kernel - 1};
    const Tensor padded = ops::pad_for(windows, values, 0);
    return sum_along(padded, axis, windows[axis - kHeight]);
  }
  const Tensor position = ops::positions_along(values, axis, window.input);
  const Tensor last = last_window_over(position, window);
  if (window.kernel == window.stride && window.overhang() == 0)
    return ops::gather_along(values, last, axis);
  const std::int64_t most = most_windows_over_one(window);
  const auto with_taps = [](const Tensor& x) { return expand_dims(x, kTapAxis); };
  std::vector<Tensor> terms;
  for (const Tensor& earlier : in_pieces(ops::positions_in(values, {1, 1, most, 1, 1}))) {
    const Tensor source = with_taps(last) - earlier;
    const Tensor tap = with_taps(position) - source * window.stride;
    terms.push_back(where(source >= 0 && tap < window.kernel,
                          ops::gather_along(with_taps(values), maximum(source, 0), axis + 1), 0));
  }
  return combine(terms, ir::Op::kAdd);
}

Tensor sum_along(const Tensor& x, std::size_t axis, const Window& window) {
  return tensor::recorded(combine(taps_of(x, axis, window), ir::Op::kAdd), {&x},
                          [=](tensor::AutogradNode&, std::size_t, const Tensor& cotangent) {
                            return spread(cotangent, axis, window);
                          });
}

void check_has_pixels(const SpatialCall& call) {
  if (call.images.shape()[kHeight] == 0 || call.images.shape()[kWidth] == 0)
    fail<ValueError>("{}: a spatial axis of shape {} is empty.", call.op, call.input_shape);
}

Windows pooling_windows(const SpatialCall& call, const Spatial& kernel_size,
                        const PoolOptions& options) {
  check_has_pixels(call);
  const auto kernel = call.per_axis("kernel_size", kernel_size, 1);
  const auto stride =
      call.per_axis("stride", options.stride.list().empty() ? kernel_size : options.stride, 1);
  const auto padding = call.per_axis("padding", options.padding, 0);
  Windows windows(2);
  for (std::size_t i = 0; i < 2; ++i) {
    if (padding[i] > kernel[i] / 2) {
      fail<ValueError>("{}: padding {} must be at most half of kernel_size {}.", call.op,
                       padding[i], kernel[i]);
    }
    windows[i] = {.input = call.images.shape()[kHeight + i],
                  .kernel = kernel[i],
                  .stride = stride[i],
                  .padding = padding[i]};
  }
  call.count_outputs(windows);
  const Shape& images = call.images.shape();
  check_shape(call.op, {images[0], images[1], images[kHeight] + 2 * padding[0],
                        images[kWidth] + 2 * padding[1]});
  return windows;
}

Tensor stretch(const SpatialCall& call, const Tensor& x, std::size_t axis, std::int64_t size) {
  const std::int64_t extent = x.shape()[axis];
  if (size == extent) return internal::unchanged(x);
  const Tensor position = ops::positions_along(x, axis, size);
  // PyTorch scales in float32, and models that were trained on it expect its very choices. That
  // would skip elements of a long axis.
  constexpr std::int64_t kLongestInFloat32 = std::int64_t{1} << 22;
  if (std::max(extent, size) > kLongestInFloat32) {
    const std::int64_t common = std::gcd(extent, size);
    call.reach(size, extent / common);
    return ops::gather_along(x, floor_divide(position * (extent / common), size / common), axis);
  }
  const float scale = static_cast<float>(extent) / static_cast<float>(size);
  return ops::gather_along(x, minimum(astype(astype(position, float32) * scale, int64), extent - 1),
                           axis);
}

Tensor upsample(const SpatialCall& call, const Spatial& size) {
  check_has_pixels(call);
  const Shape sizes = call.per_axis("size", size, 1);
  const std::int64_t height = sizes[0], width = sizes[1];
  const Tensor& x = call.images;
  // The rows are stretched first, while there are still as many as the input has.
  for (const std::int64_t rows : {height, x.shape()[kHeight]})
    check_shape(call.op, {x.shape()[0], x.shape()[1], rows, width});
  // A half type is widened for the sake of the sums in its gradient.
  const Tensor wide = tensor::reasons_of(x).levels == 0 ? x : astype(x, widened(x.dtype()));
  return call.restore(
      astype(stretch(call, stretch(call, wide, kWidth, width), kHeight, height), x.dtype()));
}

}  // namespace

Tensor max_pool2d(const Tensor& x, const Spatial& kernel_size, const PoolOptions& options) {
  const SpatialCall call("max_pool2d", x, 2);
  ops::check_real(call.op, x.dtype());
  const Windows given = pooling_windows(call, kernel_size, options);
  Windows windows = given;
  const DType wide = widened(x.dtype());
  const Tensor images = astype(call.images, wide);
  const Tensor padded = ops::pad_for(windows, images, lowest_of(wide));
  // The first row's first maximum is the first in row-major order.
  const Tensor in_rows = max_along(padded, kWidth, windows[1], given[1].padding);
  return call.restore(astype(max_along(in_rows, kHeight, windows[0], given[0].padding), x.dtype()));
}

Tensor avg_pool2d(const Tensor& x, const Spatial& kernel_size, const PoolOptions& options) {
  const SpatialCall call("avg_pool2d", x, 2);
  Windows windows = pooling_windows(call, kernel_size, options);
  const DType dtype = is_inexact(x.dtype()) ? x.dtype() : default_dtype();
  const Tensor padded = ops::pad_for(windows, astype(call.images, widened(dtype)), 0);
  const Tensor total = sum_along(sum_along(padded, kHeight, windows[0]), kWidth, windows[1]);
  return call.restore(astype(total / (windows[0].kernel * windows[1].kernel), dtype));
}

Tensor upsample_nearest1d(const Tensor& x, const Spatial& size) {
  return upsample({"upsample_nearest1d", x, 1}, size);
}

Tensor upsample_nearest2d(const Tensor& x, const Spatial& size) {
  return upsample({"upsample_nearest2d", x, 2}, size);
}

}  // namespace frit
