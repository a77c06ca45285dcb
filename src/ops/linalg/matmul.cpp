#include "frit/elementwise.hpp"
#include "frit/linalg.hpp"
#include "frit/views.hpp"
#include "ops/linalg/operands.hpp"
#include "runtime/settings.hpp"
#include "tensor/history.hpp"

namespace frit {
namespace {

Shape all_but_last(const Shape& shape, std::size_t count) {
  return select_axes(shape, first_axes(shape.size() - std::min(count, shape.size())));
}

/// The shape of the product. A vector contributes no axis.
Shape checked_shape(const Shape& a, const Shape& b) {
  if (a.empty() || b.empty()) {
    fail<ValueError>("matmul: shapes {} and {} must each have an axis. To scale a tensor, use *.",
                     a, b);
  }
  const std::int64_t depth = b[b.size() == 1 ? 0 : b.size() - 2];
  if (a.back() != depth) {
    fail<ValueError>("matmul: shapes {} and {} do not fit: {} != {}.{}", a, b, a.back(), depth,
                     a.back() == b.back() ? " Transpose the second argument?" : "");
  }
  std::optional<Shape> shape = try_to_broadcast(all_but_last(a, 2), all_but_last(b, 2));
  if (!shape)
    fail<ValueError>("matmul: the batch axes of shapes {} and {} do not broadcast.", a, b);
  if (a.size() > 1) shape->push_back(a[a.size() - 2]);
  if (b.size() > 1) shape->push_back(b.back());
  // A generated kernel needs one more axis, for the depth.
  if (std::max(a.size(), b.size()) == kMaxRank)
    fail<ValueError>("matmul: takes at most {} axes.", kMaxRank - 1);
  check_shape("matmul", *shape);
  return *shape;
}

/// The shape of all the batch's rows as one matrix.
Shape stacked(const Shape& shape) { return {element_count(all_but_last(shape, 1)), shape.back()}; }

/// Nothing for work that will be written contiguously.
std::optional<Layout> layout_of(const graph::Node& node) {
  const graph::Kind kind = node.kind();
  if (kind == graph::Kind::kView) return *node.layout;
  if (kind == graph::Kind::kBuffer && node.size > 0) return node.storage().layout(node.shape);
  return std::nullopt;
}

/// One tall product is faster than a batch that shares its second matrix. But if stacking the first
/// takes a copy, that pays only for matrices of few rows.
bool is_worth_stacking(const graph::Node& a, std::int64_t columns) {
  constexpr std::int64_t kManyRows = 64;
  const std::optional<Layout> layout = layout_of(a);
  if (!layout || a.shape[a.shape.size() - 2] < std::min(columns, kManyRows)) return true;
  const Shape tall = stacked(a.shape);
  return compose(tall, contiguous_layout(tall), a.shape, *layout).has_value();
}

/// `matmul(a, b)`, laid out as `like` is. So the gradient of a matrix that was used transposed
/// comes out contiguous, with the same bits.
Tensor product_like(const graph::Node& like, const Tensor& a, const Tensor& b) {
  const std::optional<Layout> layout = layout_of(like);
  const std::size_t row_axis = like.shape.size() - 2;
  if (!layout || layout->strides[row_axis] != 1 || layout->strides.back() <= 1) return matmul(a, b);
  return matrix_transpose(matmul(matrix_transpose(b), matrix_transpose(a)));
}

Tensor pull_back(tensor::AutogradNode& record, std::size_t input, const Tensor& cotangent) {
  const Shape& shape = record.inputs[input].shape();
  const Tensor other = record.input(1 - input);
  if (input == 0) return ops::sum_to_shape(matmul(cotangent, matrix_transpose(other)), shape);
  const graph::Node& like = record.inputs[1].node();
  if (shape.size() > 2)
    return ops::sum_to_shape(product_like(like, matrix_transpose(other), cotangent), shape);
  // Always stacked, so that the order of this sum does not depend on strides.
  return product_like(like, matrix_transpose(reshape(other, stacked(other.shape()))),
                      reshape(cotangent, stacked(cotangent.shape())));
}

Tensor multiply_matrices(const Tensor& a, const Tensor& b) {
  Tensor product = tensor::wrap(graph::make_matmul(tensor::node_of(a), tensor::node_of(b),
                                                   checked_shape(a.shape(), b.shape())));
  return tensor::recorded(std::move(product), {&a, &b}, pull_back, tensor::Reads::kInputs);
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  const runtime::Device& device = tensor::node_of(a).device;
  const DType dtype = ops::product_dtype("matmul", a, b);
  const Shape shape = checked_shape(a.shape(), b.shape());
  if (is_half(dtype) && (!runtime::settings().libraries || device.matmul_library(dtype).empty()))
    return astype(matmul(astype(a, float32), astype(b, float32)), dtype);
  if (is_complex(dtype)) return ops::multiply_by_parts(astype(a, dtype), astype(b, dtype), matmul);
  Tensor left = astype(a, dtype);
  Tensor right = astype(b, dtype);
  if (b.ndim() == 1) right = reshape(right, {b.size(), 1});
  if (a.ndim() == 1 || (a.ndim() > 2 && right.ndim() == 2 &&
                        is_worth_stacking(tensor::node_of(left), right.shape()[1]))) {
    left = reshape(left, stacked(a.shape()));
  }
  return reshape(multiply_matrices(left, right), shape);
}

}  // namespace frit
