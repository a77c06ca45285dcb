#include "frit/nn/layers.hpp"

#include <cmath>

#include "frit/linalg.hpp"
#include "frit/nn/init.hpp"
#include "frit/nn/quantized.hpp"
#include "frit/views.hpp"
#include "internal/autocast.hpp"
#include "internal/grouped_matmul.hpp"
#include "nn/shared.hpp"

namespace frit::nn {

Parameter linear_parameter(const Shape& shape, std::int64_t fan_in,
                           const CreationOptions& creation) {
  const double bound = fan_in > 0 ? 1 / std::sqrt(static_cast<double>(fan_in)) : 0;
  return Parameter(init::uniform(shape, -bound, bound, {creation.dtype, creation.device}));
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  check_linear_shapes(x, weight.shape(), bias);
  const Tensor y = matmul(x, matrix_transpose(weight));
  return bias.defined() ? y + internal::autocast_operand(bias, y.dtype()) : y;
}

Tensor linear(const Tensor& x, const Parameter& weight, const Tensor& bias) {
  // A handle of its own, since in Python another thread may give the parameter a value meanwhile.
  const auto blocks = weight.defined() ? weight.contents()->quantized : nullptr;
  if (blocks == nullptr) return linear(x, *weight, bias);
  const DType dtype = result_type(x.dtype(), weight->dtype());
  const Tensor y = linear(astype(x, dtype), *blocks, bias);
  return astype(y, bias.defined() ? result_type(dtype, bias.dtype()) : dtype);
}

Tensor grouped_mm(const Tensor& mat_a, const Tensor& mat_b, const Tensor& offs) {
  constexpr std::string_view kOp = "grouped_mm";
  const Shape &a = mat_a.shape(), &b = mat_b.shape();
  if (a.size() != 2 || b.size() < 2 || b.size() > 3 || a[1] != b[b.size() - 2]) {
    fail<ValueError>(
        "grouped_mm: shapes {} and {} do not fit. They must be (M, K) and (groups, K, N), or "
        "(K, M) and (M, N).",
        a, b);
  }
  if (!is_integer(offs.dtype()))
    fail<TypeError>("grouped_mm: offs must be integers, not {}.", offs.dtype());
  check_shape_of(kOp, "offs", offs, {b.size() == 3 ? b[0] : offs.size()});
  as_wide_floats(kOp, "mat_a", mat_a);
  as_wide_floats(kOp, "mat_b", mat_b);
  const DType joint = result_type(mat_a.dtype(), mat_b.dtype());
  const DType dtype = detail::autocast_dtype(joint, mat_a.device()).value_or(joint);
  return internal::multiply_groups(astype(mat_a, dtype), astype(mat_b, dtype), offs);
}

void Linear::initialize() {
  at_least("Linear", "in_features", in_features_, 0);
  at_least("Linear", "out_features", out_features_, 0);
  const CreationOptions creation = placement("Linear", options_);
  weight = linear_parameter({out_features_, in_features_}, in_features_, creation);
  if (options_.bias) bias = linear_parameter({out_features_}, in_features_, creation);
}

Tensor Linear::forward(const Tensor& x) {
  Tensor y = linear(x, weight, bias);
  if (!lora_a.defined()) return y;
  return astype(y + linear(linear(x, lora_a), lora_b) * lora_scale, y.dtype());
}

std::string Linear::extra_repr() const {
  const std::string text = Layer::extra_repr();
  return lora_a.defined() ? fmt::format("{}, lora_rank={}", text, lora_a->shape()[0]) : text;
}

Tensor flatten(const Tensor& x, std::int64_t start_dim, std::int64_t end_dim) {
  const Shape given = x.ndim() == 0 ? Shape{1} : x.shape();
  const auto rank = static_cast<std::int64_t>(given.size());
  const std::int64_t first = start_dim < 0 ? start_dim + rank : start_dim;
  const std::int64_t last = end_dim < 0 ? end_dim + rank : end_dim;
  if (first < 0 || first > last || last >= rank) {
    fail<AxisError>("flatten: shape {} has no axes from {} to {}.", x.shape(), start_dim, end_dim);
  }
  Shape shape;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    if (axis <= first || axis > last) shape.push_back(1);
    shape.back() *= given[axis];
  }
  return reshape(x, shape);
}

Tensor Unflatten::forward(const Tensor& x) {
  const std::int64_t axis = dim_ < 0 ? dim_ + x.ndim() : dim_;
  if (axis < 0 || axis >= x.ndim())
    fail<AxisError>("Unflatten: shape {} has no axis {}.", x.shape(), dim_);
  Shape shape(x.shape().begin(), x.shape().begin() + axis);
  try {
    const Tensor parts = reshape(zeros({x.shape()[axis]}), size_);
    for (const std::int64_t each : parts.shape()) shape.push_back(each);
  } catch (const ValueError&) {
    fail<ValueError>("Unflatten: axis {} of shape {} does not split into {}.", dim_, x.shape(),
                     size_);
  }
  for (std::int64_t later = axis + 1; later < x.ndim(); ++later) shape.push_back(x.shape()[later]);
  return reshape(x, shape);
}

}  // namespace frit::nn
