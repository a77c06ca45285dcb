// Views that keep every element: each is a `Layout` over its input, and the view that undoes it.

#include "frit/views.hpp"

#include <utility>

#include "internal/mutation.hpp"
#include "ops/shared.hpp"
#include "tensor/history.hpp"

namespace frit {
namespace {

Tensor view(const Tensor& x, const Shape& shape, const Layout& layout, auto transpose) {
  return tensor::recorded_linear(tensor::wrap(graph::make_view(tensor::node_of(x), shape, layout)),
                                 x, std::move(transpose));
}

/// Replaces a -1 by what makes the sizes equal.
Shape complete_shape(const Tensor& x, const Shape& given) {
  Shape shape = given;
  std::int64_t* unknown = nullptr;
  for (std::int64_t& extent : shape) {
    if (extent != -1) continue;
    if (unknown != nullptr) fail<ValueError>("reshape: shape {} has more than one -1.", given);
    unknown = &extent;
    extent = 1;
  }
  check_shape("reshape", shape);
  const std::int64_t known = element_count(shape);
  if (unknown != nullptr && known != 0) *unknown = x.size() / known;
  if (element_count(shape) != x.size() || (unknown != nullptr && known == 0)) {
    fail<ValueError>("reshape: shape {}, with {} elements, cannot become {}.", x.shape(), x.size(),
                     given);
  }
  return shape;
}

}  // namespace

Tensor reshape(const Tensor& x, const Shape& shape) {
  if (shape == x.shape()) return internal::unchanged(x);
  const Shape complete = complete_shape(x, shape);
  return view(x, complete, contiguous_layout(complete), reshape);
}

Tensor permute_dims(const Tensor& x, const Shape& axes) {
  const Shape& from = x.shape();
  if (normalize_axes("permute_dims", axes, from) != first_axes(from.size())) {
    fail<ValueError>("permute_dims: axes {} must name each axis of shape {} once.", axes, from);
  }
  const Strides strides = contiguous_layout(from).strides;
  Shape shape;
  Shape inverse = axes;
  Layout layout;
  for (const std::int64_t given : axes) {
    const std::size_t axis = normalize_axis("permute_dims", given, from);
    inverse[axis] = std::ssize(shape);
    shape.push_back(from[axis]);
    layout.strides.push_back(strides[axis]);
  }
  return view(x, shape, layout, [inverse](const Tensor& cotangent, const Shape&) {
    return permute_dims(cotangent, inverse);
  });
}

Tensor moveaxis(const Tensor& x, const Axes& source, const Axes& destination) {
  const Shape from = source.list().value_or(Shape()), to = destination.list().value_or(Shape());
  if (from.size() != to.size())
    fail<ValueError>("moveaxis: the axes {} and their places {} differ in number.", from, to);
  const AxisSet moved = normalize_axes("moveaxis", from, x.shape());
  const AxisSet taken = normalize_axes("moveaxis", to, x.shape());
  const Shape all = ops::count_from(0, x.ndim());
  Shape axes = all;
  const Shape others = select_axes(all, ~moved);
  const std::int64_t* next = others.begin();
  for (const std::int64_t place : select_axes(all, ~taken)) axes[place] = *next++;
  for (std::size_t i = 0; i < to.size(); ++i)
    axes[normalize_axis("moveaxis", to[i], x.shape())] = from[i];
  return permute_dims(x, axes);
}

Tensor transpose(const Tensor& x, std::int64_t a, std::int64_t b) {
  const std::size_t first = normalize_axis("transpose", a, x.shape());
  const std::size_t second = normalize_axis("transpose", b, x.shape());
  Shape axes = ops::count_from(0, x.ndim());
  std::swap(axes[first], axes[second]);
  return permute_dims(x, axes);
}

Tensor matrix_transpose(const Tensor& x) {
  if (x.ndim() < 2)
    fail<ValueError>("matrix_transpose: needs two axes or more, not shape {}.", x.shape());
  return transpose(x, -2, -1);
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  if (shape == x.shape()) return internal::unchanged(x);
  check_shape("broadcast_to", shape);
  if (try_to_broadcast(x.shape(), shape) != shape) {
    fail<ValueError>(
        "broadcast_to: shape {} does not broadcast to {}. Only new leading axes and axes of extent "
        "1 can grow.",
        x.shape(), shape);
  }
  return view(x, shape, broadcast_layout(x.shape(), shape), ops::sum_to_shape);
}

Tensor expand_dims(const Tensor& x, const AxisOptions& options) {
  const Shape given = options.axis.list().value_or(Shape{0});
  const AxisSet added = normalize_axes("expand_dims", given, x.shape(), given.size());
  Shape shape;
  const std::int64_t* next = x.shape().begin();
  for (std::size_t axis = 0; axis < x.shape().size() + given.size(); ++axis) {
    shape.push_back(has_axis(added, axis) ? 1 : *next++);
  }
  return reshape(x, shape);
}

Tensor squeeze(const Tensor& x, const AxisOptions& options) {
  const Shape& shape = x.shape();
  AxisSet units = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    units |= shape[axis] == 1 ? axis_bit(axis) : 0;
  const std::optional<Shape>& given = options.axis.list();
  const AxisSet dropped = given ? normalize_axes("squeeze", *given, shape) : units;
  if (given && (dropped & ~units) != 0) {
    fail<ValueError>("squeeze: axes {} of shape {} must all have extent 1.", *given, shape);
  }
  return reshape(x, select_axes(shape, ~dropped));
}

Tensor flip(const Tensor& x, const AxisOptions& options) {
  const Shape& shape = x.shape();
  const std::optional<Shape>& given = options.axis.list();
  const AxisSet reversed = given ? normalize_axes("flip", *given, shape) : first_axes(shape.size());
  Layout layout = contiguous_layout(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!has_axis(reversed, axis)) continue;
    layout.offset += (shape[axis] - 1) * layout.strides[axis];
    layout.strides[axis] = -layout.strides[axis];
  }
  return view(x, shape, layout, [options](const Tensor& cotangent, const Shape&) {
    return flip(cotangent, options);
  });
}

}  // namespace frit
