#include "ops/linalg/functions/shared.hpp"

#include <algorithm>
#include <cmath>

#include "frit/creation.hpp"
#include "frit/dtype_info.hpp"
#include "frit/linalg.hpp"

namespace frit::ops::matrices {
namespace {

/// All the columns of a batch, as one matrix of the same rank.
Tensor side_by_side(const Tensor& x) {
  return with_rank(reshape(moveaxis(x, -2, 0), {rows_of(x), -1}), x.shape().size());
}

bool is_one_matrix(const Shape& shape) { return element_count(batch_of(shape)) == 1; }

Key key_with(Key key, std::uint64_t variant) {
  key.push_back(variant);
  return key;
}

}  // namespace

void check_matrices(std::string_view op, const Tensor& x) {
  if (x.ndim() < 2)
    fail<ValueError>("{}: a matrix needs two axes, but the shape is {}.", op, x.shape());
}

void check_square(std::string_view op, const Tensor& x) {
  check_matrices(op, x);
  if (rows_of(x) != columns_of(x))
    fail<ValueError>("{}: the last two axes of shape {} must be equal.", op, x.shape());
}

Tensor as_list(const Tensor& row, DType dtype) { return astype(squeeze(row, -2), dtype); }

Tensor as_number(const Tensor& one_by_one, DType dtype) {
  return astype(reshape(one_by_one, batch_of(one_by_one.shape())), dtype);
}

Tensor with_rank(const Tensor& x, std::size_t rank) {
  const Shape& shape = x.shape();
  return rank == shape.size()
             ? x
             : reshape(x, followed_by(Shape::filled(rank - shape.size(), 1), shape));
}

System::System(std::string_view op, const Tensor& matrix, const Tensor& right_side)
    : dtype(result_dtype(promote(op, matrix.dtype(), right_side.dtype()))),
      is_vector(right_side.ndim() == 1) {
  check_matrices(op, matrix);
  check_same_device(op, matrix, right_side);
  b = is_vector ? expand_dims(right_side, 1) : right_side;
  if (b.ndim() == 0 || rows_of(b) != rows_of(matrix)) {
    const bool may_be_vectors = b.ndim() > 1 && !is_vector && columns_of(b) == rows_of(matrix);
    fail<ValueError>("{}: a right side of shape {} does not have the {} rows of shape {}.{}", op,
                     right_side.shape(), rows_of(matrix), matrix.shape(),
                     may_be_vectors ? " Give a batch of vectors a last axis: b[..., None]." : "");
  }
  const auto common = try_to_broadcast(batch_of(matrix.shape()), batch_of(b.shape()));
  if (!common) {
    fail<ValueError>("{}: the batch axes of shapes {} and {} do not broadcast.", op, matrix.shape(),
                     right_side.shape());
  }
  batch = *common;
  check_shape(op, followed_by(batch, {columns_of(matrix), columns_of(b)}));
  a = with_rank(astype(matrix, widened(dtype)), batch.size() + 2);
  b = with_rank(astype(b, widened(dtype)), batch.size() + 2);
}

Tensor System::finished(const Tensor& x) const {
  return astype(is_vector ? squeeze(x, -1) : x, dtype);
}

Tensor System::zeros() const { return ops::plain_matmul(matrix_transpose(a), b); }

Tensor is_diagonal(const Tensor& like, std::int64_t size) {
  const std::size_t rank = like.shape().size();
  return positions_along(like, rank - 2, size) == positions_along(like, rank - 1, size);
}

Tensor identity_for(const Tensor& x, std::int64_t size) {
  return broadcast_to(astype(is_diagonal(x, size), x.dtype()),
                      followed_by(batch_of(x.shape()), {size, size}));
}

bool is_unused(const Tensor& cotangent) {
  const graph::Node& node = tensor::node_of(cotangent);
  return node.kind() == graph::Kind::kConstant && node.value == Parts{} &&
         !is_differentiated(cotangent);
}

Tensor summed_outer(const Tensor& u, const Tensor& v, const Shape& shape) {
  if (is_one_matrix(shape) && !is_one_matrix(u.shape()))
    return ops::plain_matmul(side_by_side(u), adjoint(side_by_side(v)));
  return sum_to_shape(ops::plain_matmul(u, adjoint(v)), shape);
}

Basis first_columns(const Tensor& unitary, const Tensor& cotangent, std::int64_t count) {
  const auto first = [&](const Tensor& x) { return narrow(x, -1, 0, count); };
  const auto rest = [&](const Tensor& x) { return narrow(x, -1, count, columns_of(x) - count); };
  if (count == columns_of(unitary)) return {unitary, cotangent};
  const Tensor vectors = first(unitary);
  if (is_unused(cotangent)) return {vectors, zeros_like(vectors)};
  return {vectors, first(cotangent) -
                       ops::plain_matmul(rest(unitary),
                                         ops::plain_matmul(adjoint(rest(cotangent)), vectors))};
}

Tensor is_no_gap(const Tensor& gaps, const Tensor& values) {
  const double noise =
      4 * std::sqrt(static_cast<double>(columns_of(values))) * finfo(values.dtype()).eps;
  const Tensor largest = max(abs(tensor::detached(values)), {.axis = -1, .keepdims = true});
  return abs(tensor::detached(gaps)) <= noise * largest;
}

Tensor over_gaps(const Tensor& x, const Tensor& gaps, const Tensor& values) {
  const Tensor is_noise = is_no_gap(gaps, values);
  return where(is_noise, 0, x / where(is_noise, 1, gaps));
}

Tensors with_batch_axis(std::span<const MaybeBatched> inputs) {
  Tensors all;
  for (const auto& [input, is_batched] : inputs)
    all.push_back(is_batched ? input : expand_dims(input, 0));
  return all;
}

MatrixPrimitive::MatrixPrimitive(std::string_view own_op, const lapack::Routine& routine,
                                 const lapack::Options& own_options, std::uint64_t variant)
    : Primitive(key_with(own_options.key(own_op), variant), {.checks_values = routine.may_fail}),
      op_(own_op),
      options_(own_options),
      routine_(routine) {}

Tensors MatrixPrimitive::batch(std::span<const MaybeBatched> inputs, std::int64_t /*count*/,
                               runtime::Device& /*device*/) const {
  return apply(with_batch_axis(inputs));
}

Tensors MatrixPrimitive::operator()(const Tensors& inputs) const {
  std::vector<TensorType> types = output_types(inputs);
  for (const Tensor& each : inputs) types.push_back({each.dtype(), each.shape()});
  for (const TensorType& each : types) check_shape(op_, each.shape);
  lapack::check_sizes(op_, routine_, types);
  return apply(inputs);
}

Tensor MatrixPrimitive::harmless(const Tensor& input) {
  if (!is_inexact(input.dtype())) return zeros_like(input);
  return eye(rows_of(input), columns_of(input), {.dtype = input.dtype(), .device = input.device()});
}

Tensors MatrixPrimitive::decompose(const Tensors& inputs) const {
  return lapack::apply(op_, routine_, inputs, output_types(inputs), options_);
}

Tensors MatrixPrimitive::solve_together(Tensors inputs) const {
  constexpr std::int64_t kMostElements = std::int64_t{1} << 28;
  const Tensor b = inputs.back();
  const std::vector<TensorType> types = output_types(inputs);
  const bool gains = is_one_matrix(inputs[0].shape()) && !is_one_matrix(b.shape()) &&
                     std::max(b.size(), element_count(types[0].shape)) <= kMostElements;
  if (!gains) return MatrixPrimitive::decompose(inputs);
  inputs.back() = side_by_side(b);
  Tensors outputs = MatrixPrimitive::decompose(inputs);
  const Shape spread = followed_by({rows_of(outputs[0])}, batch_of(b.shape()));
  outputs[0] = moveaxis(reshape(outputs[0], followed_by(spread, {columns_of(b)})), 0, -2);
  for (std::size_t i = 1; i < outputs.size(); ++i)
    outputs[i] = broadcast_to(outputs[i], types[i].shape);
  return outputs;
}

TensorType MatrixPrimitive::matrix_type(const Tensors& inputs, DType dtype, std::int64_t rows,
                                        std::int64_t columns) {
  Shape all;
  for (const Tensor& each : inputs) all = try_to_broadcast(all, batch_of(each.shape())).value();
  return {dtype, followed_by(all, {rows, columns})};
}

}  // namespace frit::ops::matrices
