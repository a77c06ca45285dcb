#include "ops/convolution/windows.hpp"

#include <algorithm>

#include "frit/creation.hpp"
#include "frit/views.hpp"
#include "ops/indexing/movement.hpp"
#include "tensor/internals.hpp"

namespace frit::ops {
namespace {

/// A few such numbers can be added without overflow.
constexpr std::int64_t kLongest = std::int64_t{1} << 59;

Tensor as_images(std::string_view op, const Tensor& x, std::size_t rank) {
  const Shape& shape = x.shape();
  const bool is_batched = shape.size() == rank + 2;
  if (!is_batched && shape.size() != rank + 1) {
    fail<ValueError>("{0}: the input must be (batch, channels, {1}) or (channels, {1}), not {2}.",
                     op, rank == 1 ? "length" : "height, width", shape);
  }
  return reshape(x, {is_batched ? shape[0] : 1, shape[is_batched ? 1 : 0],
                     rank == 1 ? 1 : shape[shape.size() - 2], shape.back()});
}

}  // namespace

SpatialCall::SpatialCall(std::string_view own_op, const Tensor& x, std::size_t own_rank)
    : op(own_op), rank(own_rank), input_shape(x.shape()), images(as_images(op, x, rank)) {}

std::array<std::int64_t, 2> SpatialCall::per_axis(std::string_view name, const Spatial& given,
                                                  std::int64_t least) const {
  const Shape& list = given.list();
  if (list.size() != 1 && list.size() != rank) {
    fail<ValueError>("{}: {} must be one number{}, not {}.", op, name, rank == 1 ? "" : " or two",
                     list);
  }
  for (const std::int64_t each : list) {
    if (each < least)
      fail<ValueError>("{}: {} must be at least {}, not {}.", op, name, least, each);
    if (each > kLongest) fail<ValueError>("{}: {} of {} is too large.", op, name, each);
  }
  return {rank == 1 ? least : list.front(), list.back()};
}

std::int64_t SpatialCall::reach(std::int64_t count, std::int64_t step) const {
  if (count - 1 > kLongest / step)
    fail<ValueError>("{}: {} positions that lie {} apart reach too far.", op, count, step);
  return (count - 1) * step;
}

void SpatialCall::count_outputs(Windows& windows) const {
  for (Window& window : windows) {
    const std::int64_t span = reach(window.kernel, window.dilation) + 1;
    const std::int64_t room = window.input + 2 * window.padding;
    if (span > room) {
      fail<ValueError>(
          "{}: a window that spans {} does not fit an axis of {} in shape {} with padding {}. Use "
          "a smaller kernel or more padding.",
          op, span, window.input, input_shape, window.padding);
    }
    window.output = (room - span) / window.stride + 1;
  }
}

Tensor SpatialCall::restore(const Tensor& result) const {
  const AxisSet batch = input_shape.size() == rank + 2 ? 0 : axis_bit(0);
  const AxisSet height = rank == 2 ? 0 : axis_bit(2);
  return reshape(result, select_axes(result.shape(), ~(batch | height)));
}

Tensor pad_for(Windows& windows, const Tensor& images, Scalar fill) {
  Shape shape = images.shape();
  Windows interior;
  for (std::size_t axis = 0; axis < 2; ++axis) {
    Window& window = windows[axis];
    interior[axis] = {.output = window.input, .padding = -window.padding};
    window.input += window.padding + std::max<std::int64_t>(window.overhang(), 0);
    window.padding = 0;
    shape[2 + axis] = window.input;
  }
  if (shape == images.shape()) return images;
  const Tensor background = full(shape, fill, {images.dtype(), images.device()});
  const Patches place(shape, interior);
  return overwrite(background, reshape(images, place.shape), place.layout);
}

Patches::Patches(const Shape& images, const Windows& windows) {
  const auto& [rows, columns] = windows;
  const std::int64_t width = images[3];
  const auto add_axis = [&](std::int64_t extent, std::int64_t step, std::int64_t unit) {
    shape.push_back(extent);
    layout.strides.push_back(extent == 1 ? 0 : step * unit);
  };
  add_axis(images[0], images[1], images[2] * width);
  add_axis(images[1], 1, images[2] * width);
  add_axis(rows.kernel, rows.dilation, width);
  add_axis(columns.kernel, columns.dilation, 1);
  add_axis(rows.output, rows.stride, width);
  add_axis(columns.output, columns.stride, 1);
  layout.offset = -rows.padding * width - columns.padding;
}

Tensor patches_of(const Tensor& images, const Windows& windows) {
  const Patches patches(images.shape(), windows);
  check_shape("the windows of a convolution or pooling", patches.shape);
  return tensor::wrap(graph::make_view(tensor::node_of(images), patches.shape, patches.layout));
}

}  // namespace frit::ops
