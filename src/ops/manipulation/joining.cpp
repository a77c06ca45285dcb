// A chain of overwrites puts each part in its place. Kernels read a few parts where they lie, and
// many are computed straight into the result.

#include "frit/joining.hpp"

#include "frit/creation.hpp"
#include "frit/views.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/shared.hpp"
#include "tensor/history.hpp"

namespace frit {
namespace {

using tensor::node_of;

void check_any(std::string_view op, const std::vector<Tensor>& tensors) {
  if (tensors.empty()) fail<ValueError>("{}: needs at least one tensor.", op);
}

Shape joined_shape(std::string_view op, const std::vector<Tensor>& parts, std::size_t axis) {
  Shape shape = with_extent(parts[0].shape(), axis, 0);
  for (const Tensor& part : parts) {
    const Shape& own = part.shape();
    if (own.size() != shape.size() || with_extent(own, axis, shape[axis]) != shape) {
      fail<ValueError>("{}: shapes {} and {} may differ only along axis {}.", op, parts[0].shape(),
                       part.shape(), axis);
    }
    shape[axis] += part.shape()[axis];
    check_shape(op, shape);
  }
  return shape;
}

/// Where a part goes. One that is stacked lacks the axis.
Layout place_of(const Shape& part, const Shape& whole, std::size_t axis, std::int64_t start) {
  if (part.size() == whole.size()) return ops::layout_of_part(part, whole, axis, start);
  const Strides strides = contiguous_layout(whole).strides;
  return {replace_axes(strides, axis, 1, {}), start * strides[axis]};
}

Tensor join(std::string_view op, std::vector<Tensor> parts, const Shape& shape, std::size_t axis) {
  constexpr std::size_t kMostFused = 16;
  const bool fuses = parts.size() <= kMostFused;
  const DType dtype = ops::common_dtype(op, parts);
  const tensor::Reasons reasons = tensor::reasons_of(parts);
  const bool is_recorded = reasons.levels != 0 && is_inexact(dtype);
  Tensor result;
  std::vector<std::int64_t> starts;
  std::int64_t start = 0;
  for (Tensor& part : parts) {
    if (is_recorded || part.dtype() != dtype) part = astype(part, dtype);
    if (is_recorded) starts.push_back(start);
    const Shape& own = part.shape();
    const Layout layout = place_of(own, shape, axis, start);
    start += own.size() == shape.size() ? own[axis] : 1;
    if (part.size() == 0) continue;
    result = tensor::wrap(result.defined()
                              ? graph::make_overwrite(node_of(result), node_of(part), layout, fuses)
                              : graph::make_first_part(shape, node_of(part), layout, fuses));
  }
  if (!result.defined()) result = zeros(shape, {.dtype = dtype, .device = parts[0].device()});
  if (!is_recorded) return result;
  const auto rule = [axis, starts](tensor::AutogradNode& self, std::size_t input,
                                   const Tensor& cotangent) {
    const Shape& own = self.inputs[input].shape();
    return ops::extract(cotangent, own, place_of(own, cotangent.shape(), axis, starts[input]));
  };
  tensor::attach_node(result, reasons, tensor::save_all(parts), rule);
  return result;
}

}  // namespace

Tensor concat(const std::vector<Tensor>& tensors, const ConcatOptions& options) {
  check_any("concat", tensors);
  std::vector<Tensor> parts = tensors;
  if (!options.axis) {
    for (Tensor& part : parts) part = reshape(part, {part.size()});
  }
  const std::size_t axis = normalize_axis("concat", options.axis.value_or(0), parts[0].shape());
  const Shape shape = joined_shape("concat", parts, axis);
  return join("concat", std::move(parts), shape, axis);
}

Tensor stack(const std::vector<Tensor>& tensors, const StackOptions& options) {
  check_any("stack", tensors);
  const Shape& shape = tensors[0].shape();
  const std::size_t axis = normalize_axis("stack", options.axis, shape, 1);
  const Shape whole = replace_axes(shape, axis, 0, {tensors.size()});
  check_shape("stack", whole);
  for (const Tensor& each : tensors) {
    if (each.shape() != shape)
      fail<ValueError>("stack: shapes {} and {} must be equal.", shape, each.shape());
  }
  return join("stack", tensors, whole, axis);
}

}  // namespace frit
