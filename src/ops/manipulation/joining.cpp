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
  const Shape others = shape;
  for (const Tensor& part : parts) {
    if (part.ndim() != parts[0].ndim() || with_extent(part.shape(), axis, 0) != others) {
      fail<ValueError>("{}: shapes {} and {} may differ only along axis {}.", op, parts[0].shape(),
                       part.shape(), axis);
    }
    shape[axis] += part.shape()[axis];
    check_shape(op, shape);
  }
  return shape;
}

Tensor join(std::string_view op, std::vector<Tensor> parts, std::int64_t given_axis) {
  const std::size_t axis = normalize_axis(op, given_axis, parts[0].shape());
  const Shape shape = joined_shape(op, parts, axis);
  const DType dtype = ops::common_dtype(op, parts);
  constexpr std::size_t kMostFused = 16;
  const bool fuses = parts.size() <= kMostFused;
  Tensor result;
  std::vector<std::int64_t> starts{0};
  for (Tensor& part : parts) {
    part = astype(part, dtype);
    const Layout layout = ops::layout_of_part(part.shape(), shape, axis, starts.back());
    starts.push_back(starts.back() + part.shape()[axis]);
    if (part.size() == 0) continue;
    result = tensor::wrap(result.defined()
                              ? graph::make_overwrite(node_of(result), node_of(part), layout, fuses)
                              : graph::make_first_part(shape, node_of(part), layout, fuses));
  }
  if (!result.defined()) result = zeros(shape, {.dtype = dtype, .device = parts[0].device()});
  const tensor::Reasons reasons = tensor::reasons_of(parts);
  if (reasons.levels == 0 || !is_inexact(dtype)) return result;
  const auto rule = [axis, starts](tensor::AutogradNode& self, std::size_t input,
                                   const Tensor& cotangent) {
    const Shape& own = self.inputs[input].shape();
    return ops::extract(cotangent, own,
                        ops::layout_of_part(own, cotangent.shape(), axis, starts[input]));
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
  return join("concat", std::move(parts), options.axis.value_or(0));
}

Tensor stack(const std::vector<Tensor>& tensors, const StackOptions& options) {
  check_any("stack", tensors);
  const Shape& shape = tensors[0].shape();
  const Shape widened =
      replace_axes(shape, normalize_axis("stack", options.axis, shape, 1), 0, {1});
  check_shape("stack", widened);
  // Convert before reshaping, which would cost a weakly typed number its double precision.
  const DType dtype = ops::common_dtype("stack", tensors);
  std::vector<Tensor> parts;
  parts.reserve(tensors.size());
  for (const Tensor& each : tensors) {
    if (each.shape() != shape)
      fail<ValueError>("stack: shapes {} and {} must be equal.", shape, each.shape());
    parts.push_back(reshape(astype(each, dtype), widened));
  }
  return join("stack", std::move(parts), options.axis);
}

}  // namespace frit
