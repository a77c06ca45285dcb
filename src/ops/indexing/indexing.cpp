// The functions that index one axis, with PyTorch's and the Array API's meanings.

#include "frit/indexing.hpp"

#include "frit/views.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/shared.hpp"

namespace frit {
namespace {

/// As in PyTorch, a tensor without axes counts as one element along one.
Tensor with_an_axis(const Tensor& x) { return x.ndim() == 0 ? reshape(x, {1}) : x; }

Tensor indices_into(std::string_view op, const Tensor& x, const Tensor& index, std::size_t axis) {
  ops::check_same_device(op, x, index);
  return ops::checked_indices(op, index, x.shape()[axis]);
}

/// The source in the dtype of `x`, which must be of its kind or a higher one. Terms to add to a
/// half type stay in float32, in which they are summed.
Tensor source_for(std::string_view op, const Tensor& x, const Tensor& source,
                  ops::Scatter scatter = ops::scatter_along) {
  ops::check_same_device(op, x, source);
  ops::check_kind_fits(op, source.dtype(), x.dtype());
  return astype(source, scatter == ops::scatter_add_along ? widened(x.dtype()) : x.dtype());
}

void check_within(std::string_view op, const Shape& part, const Tensor& index,
                  std::string_view name, const Tensor& whole) {
  bool fits = index.ndim() == whole.ndim();
  for (std::size_t axis = 0; fits && axis < part.size(); ++axis)
    fits = part[axis] <= whole.shape()[axis];
  if (fits) return;
  fail<ValueError>(
      "{}: an index of shape {} does not fit {} of shape {}. It needs as many axes, and extents "
      "that are no larger.",
      op, index.shape(), name, whole.shape());
}

/// The shape of the part of `x` that the index can reach: its own, but whole along the axis.
Shape reached_by(std::string_view op, const Tensor& index, const Tensor& x, std::size_t axis) {
  Shape shape = index.shape();
  if (axis < shape.size()) shape[axis] = x.shape()[axis];
  check_within(op, shape, index, "a tensor", x);
  return shape;
}

Tensor scatter_with(ops::Scatter scatter, std::string_view op, const Tensor& x, const Tensor& index,
                    const Tensor& source, const IndexOptions& options) {
  const Tensor base = with_an_axis(x);
  const Tensor places = with_an_axis(index);
  const Tensor values = with_an_axis(source_for(op, x, source, scatter));
  const std::size_t axis = normalize_axis(op, options.axis, base.shape());
  const Shape shape = reached_by(op, places, base, axis);
  check_within(op, places.shape(), places, "a source", values);
  const Layout layout = ops::layout_of_part(shape, base.shape());
  const Tensor changed = scatter(
      ops::extract(base, shape, layout), indices_into(op, base, places, axis),
      ops::extract(values, places.shape(), ops::layout_of_part(places.shape(), values.shape())),
      axis, ops::Repeats::kMay);
  return reshape(ops::overwrite(base, changed, layout), x.shape());
}

Tensor as_list(std::string_view op, const Tensor& index) {
  if (index.ndim() > 1)
    fail<ValueError>("{}: the index must have one axis, not shape {}.", op, index.shape());
  return with_an_axis(index);
}

Tensor take_from(std::string_view op, const Tensor& x, const Tensor& indices, std::int64_t given) {
  const std::size_t axis = normalize_axis(op, given, x.shape());
  check_shape(op, replace_axes(x.shape(), axis, 1, indices.shape()));
  return ops::take_along(x, indices_into(op, x, indices, axis), axis);
}

}  // namespace

Tensor gather(const Tensor& x, const Tensor& index, const IndexOptions& options) {
  constexpr std::string_view kOp = "gather";
  const Tensor table = with_an_axis(x);
  const Tensor places = with_an_axis(index);
  const std::size_t axis = normalize_axis(kOp, options.axis, table.shape());
  const Shape shape = reached_by(kOp, places, table, axis);
  return reshape(
      ops::gather_along(ops::extract(table, shape, ops::layout_of_part(shape, table.shape())),
                        indices_into(kOp, table, places, axis), axis),
      index.shape());
}

Tensor index_select(const Tensor& x, const Tensor& index, const IndexOptions& options) {
  constexpr std::string_view kOp = "index_select";
  const Tensor taken = take_from(kOp, with_an_axis(x), as_list(kOp, index), options.axis);
  return x.ndim() == 0 && index.size() == 1 ? reshape(taken, {}) : taken;
}

Tensor take(const Tensor& x, const Tensor& indices, const TakeOptions& options) {
  return take_from("take", options.axis ? x : reshape(x, {x.size()}), indices,
                   options.axis.value_or(0));
}

Tensor take_along_axis(const Tensor& x, const Tensor& indices,
                       const TakeAlongAxisOptions& options) {
  constexpr std::string_view kOp = "take_along_axis";
  const std::size_t axis = normalize_axis(kOp, options.axis, x.shape());
  const std::optional<Shape> shape =
      indices.ndim() == x.ndim()
          ? try_to_broadcast(with_extent(x.shape(), axis, 1), indices.shape())
          : std::nullopt;
  if (!shape) {
    fail<ValueError>(
        "{}: indices of shape {} do not fit shape {}. They need as many axes, and all but axis {} "
        "must broadcast.",
        kOp, indices.shape(), x.shape(), axis);
  }
  check_shape(kOp, *shape);
  return ops::gather_along(x, indices_into(kOp, x, indices, axis), axis);
}

Tensor scatter(const Tensor& x, const Tensor& index, const Tensor& source,
               const IndexOptions& options) {
  return scatter_with(ops::scatter_along, "scatter", x, index, source, options);
}

Tensor scatter_add(const Tensor& x, const Tensor& index, const Tensor& source,
                   const IndexOptions& options) {
  ops::check_numeric("scatter_add", x.dtype());
  return scatter_with(ops::scatter_add_along, "scatter_add", x, index, source, options);
}

Tensor index_add(const Tensor& x, const Tensor& index, const Tensor& source,
                 const IndexOptions& options) {
  constexpr std::string_view kOp = "index_add";
  ops::check_numeric(kOp, x.dtype());
  const Tensor base = with_an_axis(x);
  const Tensor places = as_list(kOp, index);
  const Tensor values = with_an_axis(source_for(kOp, x, source, ops::scatter_add_along));
  const std::size_t axis = normalize_axis(kOp, options.axis, base.shape());
  if (const Shape wanted = with_extent(base.shape(), axis, places.size());
      values.shape() != wanted) {
    fail<ValueError>("{}: {} indices along axis {} of shape {} need a source of shape {}, not {}.",
                     kOp, places.size(), axis, x.shape(), wanted, source.shape());
  }
  return reshape(ops::put_along(ops::scatter_add_along, base, indices_into(kOp, base, places, axis),
                                values, axis),
                 x.shape());
}

Tensor slice_scatter(const Tensor& x, const Tensor& source, const SliceScatterOptions& options) {
  constexpr std::string_view kOp = "slice_scatter";
  const std::size_t axis = normalize_axis(kOp, options.axis, x.shape());
  if (source.ndim() != x.ndim() ||
      with_extent(x.shape(), axis, source.shape()[axis]) != source.shape()) {
    fail<ValueError>("{}: shapes {} and {} may differ only along axis {}.", kOp, x.shape(),
                     source.shape(), axis);
  }
  const std::int64_t extent = x.shape()[axis];
  const std::int64_t first = options.start < 0 ? options.start + extent : options.start;
  if (first < 0 || source.shape()[axis] > extent - first) {
    fail<IndexError>("{}: {} positions from {} do not fit axis {} of shape {}.", kOp,
                     source.shape()[axis], options.start, axis, x.shape());
  }
  return ops::overwrite(x, source_for(kOp, x, source),
                        ops::layout_of_part(source.shape(), x.shape(), axis, first));
}

}  // namespace frit
