// Several tensors brought to one shape or dtype.

#include "frit/views.hpp"
#include "ops/shared.hpp"

namespace frit {

Shape ops::common_shape(std::string_view op, const Shape& a, const Shape& b) {
  const std::optional<Shape> both = try_to_broadcast(a, b);
  if (!both) {
    fail<ValueError>(
        "{}: shapes {} and {} do not broadcast. From the last axis back, extents must be equal or "
        "1.",
        op, a, b);
  }
  check_shape(op, *both);
  return *both;
}

Shape broadcast_shapes(const std::vector<Shape>& shapes) {
  Shape common;
  for (const Shape& each : shapes) {
    check_shape("broadcast_shapes", each);
    common = ops::common_shape("broadcast_shapes", common, each);
  }
  return common;
}

Shape ops::common_shape(std::string_view op, std::span<const Tensor> tensors) {
  Shape common;
  for (const Tensor& each : tensors) common = common_shape(op, common, each.shape());
  return common;
}

DType ops::common_dtype(std::string_view op, std::span<const Tensor> tensors) {
  DType dtype = bool_;  // The identity of promotion.
  for (const Tensor& each : tensors) {
    check_same_device(op, tensors[0], each);
    dtype = promote(op, dtype, each.dtype());
  }
  return dtype;
}

std::vector<Tensor> broadcast_arrays(const std::vector<Tensor>& tensors) {
  const Shape common = ops::common_shape("broadcast_arrays", tensors);
  std::vector<Tensor> results;
  results.reserve(tensors.size());
  for (const Tensor& each : tensors) results.push_back(broadcast_to(each, common));
  return results;
}

std::vector<Tensor> meshgrid(const std::vector<Tensor>& tensors, const MeshgridOptions& options) {
  std::vector<Tensor> lines;
  for (const Tensor& each : tensors) {
    if (each.ndim() > 1)
      fail<ValueError>("meshgrid: each tensor must have one axis, not the shape {}.", each.shape());
    const bool is_swapped =
        options.indexing == Indexing::kXy && tensors.size() > 1 && lines.size() < 2;
    const std::size_t axis = is_swapped ? 1 - lines.size() : lines.size();
    lines.push_back(
        reshape(each, with_extent(Shape::filled(tensors.size(), 1), axis, each.size())));
  }
  return broadcast_arrays(lines);
}

}  // namespace frit
