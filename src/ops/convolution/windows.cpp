#include "ops/convolution/windows.hpp"

#include <algorithm>
#include <array>

#include "frit/views.hpp"
#include "tensor/internals.hpp"

namespace frit::ops {
namespace {

/// A few such numbers can be added without overflow.
constexpr std::int64_t kLongest = std::int64_t{1} << 59;

constexpr std::array<std::string_view, 3> kAxisNames{"length", "height, width",
                                                     "depth, height, width"};

Tensor as_images(std::string_view op, const Tensor& x, std::size_t rank) {
  const Shape& shape = x.shape();
  const bool is_batched = shape.size() == rank + 2;
  if (!is_batched && shape.size() != rank + 1) {
    fail<ValueError>("{0}: the input must be (batch, channels, {1}) or (channels, {1}), not {2}.",
                     op, kAxisNames[rank - 1], shape);
  }
  const Shape images = is_batched ? shape : replace_axes(shape, 0, 0, {1});
  return reshape(x, rank == 1 ? replace_axes(images, 2, 0, {1}) : images);
}

}  // namespace

SpatialCall::SpatialCall(std::string_view own_op, const Tensor& x, std::size_t own_rank)
    : op(own_op), rank(own_rank), input_shape(x.shape()), images(as_images(op, x, rank)) {}

std::string_view SpatialCall::axis_names() const { return kAxisNames[rank - 1]; }

Shape SpatialCall::per_axis(std::string_view name, const Spatial& given, std::int64_t least) const {
  const Shape& list = given.list();
  if (list.size() != 1 && list.size() != rank) {
    fail<ValueError>("{}: {} must be one number{}, not {}.", op, name,
                     rank == 1   ? ""
                     : rank == 2 ? " or two"
                                 : " or three",
                     list);
  }
  for (const std::int64_t each : list) {
    if (each < least)
      fail<ValueError>("{}: {} must be at least {}, not {}.", op, name, least, each);
    if (each > kLongest) fail<ValueError>("{}: {} of {} is too large.", op, name, each);
  }
  if (rank == 1) return {least, list[0]};
  return list.size() == rank ? list : Shape::filled(rank, list[0]);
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
  const AxisSet height = rank == 1 ? axis_bit(2) : 0;
  return reshape(result, select_axes(result.shape(), ~(batch | height)));
}

Patches::Patches(const Shape& images, const Windows& windows) {
  const Strides units = contiguous_layout(images).strides;
  const auto add_axis = [&](std::int64_t extent, std::int64_t step, std::int64_t unit) {
    shape.push_back(extent);
    layout.strides.push_back(extent == 1 ? 0 : step * unit);
  };
  add_axis(images[0], 1, units[0]);
  add_axis(images[1], 1, units[1]);
  for (std::size_t axis = 0; axis < windows.size(); ++axis)
    add_axis(windows[axis].kernel, windows[axis].dilation, units[2 + axis]);
  for (std::size_t axis = 0; axis < windows.size(); ++axis) {
    add_axis(windows[axis].output, windows[axis].stride, units[2 + axis]);
    layout.offset -= windows[axis].padding * units[2 + axis];
  }
}

Tensor patches_of(const Tensor& images, const Windows& windows) {
  const Patches patches(images.shape(), windows);
  check_shape("the windows of a convolution or pooling", patches.shape);
  return tensor::wrap(graph::make_view(tensor::node_of(images), patches.shape, patches.layout));
}

}  // namespace frit::ops
