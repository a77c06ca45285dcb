#include "frit/elementwise.hpp"
#include "frit/linalg.hpp"
#include "frit/views.hpp"
#include "internal/autocast.hpp"
#include "ops/linalg/operands.hpp"
#include "ops/quantized/quantized.hpp"
#include "tensor/history.hpp"

namespace frit {
namespace {

Shape batch_axes(const Shape& shape) {
  return shape.size() > 2 ? select_axes(shape, first_axes(shape.size() - 2)) : Shape{};
}

/// The shape of the result. A vector contributes no axis.
Shape checked_shape(const Shape& a, const Shape& b) {
  if (a.empty() || b.empty()) {
    fail<ValueError>("matmul: shapes {} and {} must each have an axis. To scale a tensor, use *.",
                     a, b);
  }
  const std::int64_t k = b[b.size() == 1 ? 0 : b.size() - 2];
  if (a.back() != k) {
    fail<ValueError>("matmul: shapes {} and {} do not fit: {} != {}.{}", a, b, a.back(), k,
                     a.back() == b.back() ? " Transpose the second argument?" : "");
  }
  std::optional<Shape> shape = try_to_broadcast(batch_axes(a), batch_axes(b));
  if (!shape)
    fail<ValueError>("matmul: the batch axes of shapes {} and {} do not broadcast.", a, b);
  if (a.size() > 1) shape->push_back(a[a.size() - 2]);
  if (b.size() > 1) shape->push_back(b.back());
  // A generated kernel needs one more axis, for K.
  if (std::max(a.size(), b.size()) == kMaxRank)
    fail<ValueError>("matmul: takes at most {} axes.", kMaxRank - 1);
  check_shape("matmul", *shape);
  return *shape;
}

/// Whether the operand's matrices lie column by column, or did before it was widened.
bool is_transposed(const graph::Node& operand) {
  const std::lock_guard lock(graph::graph_mutex());
  const bool is_widened = !operand.is_computed() && operand.formula == &graph::kConversion;
  const graph::Node& node = is_widened ? *operand.inputs()[0] : operand;
  const graph::Kind kind = node.kind();
  if (kind != graph::Kind::kView && (kind != graph::Kind::kBuffer || node.size == 0)) return false;
  const Strides strides =
      (kind == graph::Kind::kView ? *node.layout : node.storage().layout(node.shape)).strides;
  return strides[strides.size() - 2] == 1 && strides.back() > 1;
}

Tensor pull_back(tensor::AutogradNode& node, std::size_t input, const Tensor& cotangent,
                 DType precision) {
  const auto multiply = [&](const Tensor& a, const Tensor& b) {
    return ops::multiply_matrices(a, b, precision);
  };
  const Shape& shape = node.inputs[input].shape();
  const Tensor other = node.input(1 - input);
  if (input == 0) return ops::sum_to_shape(multiply(cotangent, matrix_transpose(other)), shape);
  // A shared matrix's gradient is one sum over all the rows of the batch.
  const Tensor a = shape.size() > 2 ? other : reshape(other, stacked_rows(other.shape()));
  const Tensor b =
      shape.size() > 2 ? cotangent : reshape(cotangent, stacked_rows(cotangent.shape()));
  // For `x @ w.T`, this is the formula for the gradient of `w`, so the two transposes cancel.
  return ops::sum_to_shape(is_transposed(node.inputs[1].node())
                               ? matrix_transpose(multiply(matrix_transpose(b), a))
                               : multiply(matrix_transpose(a), b),
                           shape);
}

}  // namespace

Tensor ops::multiply_matrices(const Tensor& a, const Tensor& b, DType precision) {
  return tensor::recorded(
      tensor::wrap(graph::make_matmul(tensor::node_of(a), tensor::node_of(b),
                                      checked_shape(a.shape(), b.shape()), precision)),
      {&a, &b},
      [precision](tensor::AutogradNode& node, std::size_t input, const Tensor& cotangent) {
        return pull_back(node, input, cotangent, precision);
      },
      tensor::Reads::kInputs);
}

Tensor matmul(const Tensor& a, const Tensor& b) {
  const DType dtype = ops::bilinear_dtype("matmul", a, b);
  return ops::plain_matmul(internal::autocast_operand(a, dtype),
                           internal::autocast_operand(b, dtype));
}

Tensor ops::plain_matmul(const Tensor& a, const Tensor& b) {
  const DType dtype = ops::bilinear_dtype("matmul", a, b);
  const Shape shape = checked_shape(a.shape(), b.shape());
  if (is_complex(dtype))
    return ops::multiply_by_parts(astype(a, dtype), astype(b, dtype), plain_matmul);
  Tensor left = astype(a, widened(dtype));
  Tensor right = astype(b, widened(dtype));
  if (a.ndim() == 1) left = reshape(left, {1, a.size()});
  if (b.ndim() == 1) right = reshape(right, {b.size(), 1});
  Tensor result = ops::try_dequantizing_matmul(left, right);
  if (!result.defined())
    result = ops::multiply_matrices(left, right, is_half(dtype) ? dtype : float32);
  return astype(reshape(result, shape), dtype);
}

}  // namespace frit
