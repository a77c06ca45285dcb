#include "frit/creation.hpp"
#include "frit/functions.hpp"
#include "frit/linalg.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/linalg/functions/shared.hpp"
#include "ops/linalg/functions/small.hpp"

namespace frit::ops::matrices {
namespace {

Tensor determinant(const Tensor& a);

/// The determinant's derivative, which a singular matrix has too.
class Cofactors final : public MatrixPrimitive {
 public:
  Cofactors() : MatrixPrimitive("det's derivative", lapack::kCofactors) {}

  std::vector<TensorType> output_types(const Tensors& a) const override {
    return {{a[0].dtype(), a[0].shape()}};
  }

  Tensor pull_back(const Backward& step, std::size_t /*input*/) const override {
    const Tensor back = adjoint(invert("det's second derivative", step.inputs[0]));
    const Tensor &cotangent = step.cotangents[0], cofactors = conj_if_complex(step.outputs[0]);
    return sum(cotangent * cofactors, {.axis = {-2, -1}, .keepdims = true}) * back -
           ops::plain_matmul(back, ops::plain_matmul(matrix_transpose(cotangent), cofactors));
  }
};

/// By their definition, so they have derivatives of every order at every matrix.
Tensor small_cofactors(const Tensor& a) {
  const std::int64_t n = rows_of(a);
  if (n == 1) return ones_like(a);
  const Tensor struck = reshape(positions_in(a, {n}), {n, 1}), place = positions_in(a, {n - 1});
  const Tensor others = place + astype(place >= struck, int64);
  const std::size_t rank = a.shape().size();
  // By the struck row, a row, the struck column and a column.
  const Tensor minors = take_along(take_along(a, others, rank - 1), others, rank - 2);
  const Tensor signs = 1 - 2 * ((struck + positions_in(a, {n})) & 1);
  return reshape(determinant(transpose(minors, -3, -2)), a.shape()) * astype(signs, a.dtype());
}

class Determinant final : public MatrixPrimitive {
 public:
  Determinant() : MatrixPrimitive("det", lapack::kDeterminant) {}

  std::vector<TensorType> output_types(const Tensors& a) const override {
    return {matrix_type(a, a[0].dtype(), 1, 1)};
  }

  Tensor pull_back(const Backward& step, std::size_t /*input*/) const override {
    const Tensor& a = step.inputs[0];
    return step.cotangents[0] *
           conj_if_complex(small::suits(a) ? small_cofactors(a) : call<Cofactors>({a})[0]);
  }
  tensor::Reads reads() const override { return tensor::Reads::kInputs; }

 private:
  Tensors decompose(const Tensors& a) const override {
    return small::suits(a[0]) ? Tensors{small::determinant(a[0])} : MatrixPrimitive::decompose(a);
  }
};

Tensor determinant(const Tensor& a) { return call<Determinant>({a})[0]; }

class LogDeterminant final : public MatrixPrimitive {
 public:
  LogDeterminant() : MatrixPrimitive("slogdet", lapack::kDeterminant) {}

  std::vector<TensorType> output_types(const Tensors& a) const override {
    return {matrix_type(a, a[0].dtype(), 1, 1), matrix_type(a, real_of(a[0].dtype()), 1, 1)};
  }

  Tensor pull_back(const Backward& step, std::size_t /*input*/) const override {
    const Tensor& a = step.inputs[0];
    Tensor weight = step.cotangents[1];
    if (is_complex(a.dtype())) {
      weight = from_parts(weight, imag(step.cotangents[0] * conj(step.outputs[0])));
    } else if (is_unused(weight)) {
      return zeros_like(a);
    }
    return weight * adjoint(invert("slogdet's derivative", a));
  }

 private:
  Tensors decompose(const Tensors& a) const override {
    if (!small::suits(a[0])) return MatrixPrimitive::decompose(a);
    Tensor direction, logarithm;
    for (const Tensor& pivot : small::pivots(a[0])) {
      direction = direction.defined() ? direction * sign(pivot) : sign(pivot);
      logarithm = logarithm.defined() ? logarithm + log(abs(pivot)) : log(abs(pivot));
    }
    return {direction + 0, logarithm};
  }
};

}  // namespace
}  // namespace frit::ops::matrices

namespace frit::linalg {

using namespace ops::matrices;

Tensor det(const Tensor& x) {
  check_square("det", x);
  const DType dtype = result_dtype(x.dtype());
  if (x.size() == 0) return ones(batch_of(x.shape()), {dtype, x.device()});
  return as_number(determinant(as_working(x)), dtype);
}

SlogdetResult slogdet(const Tensor& x) {
  check_square("slogdet", x);
  const DType dtype = result_dtype(x.dtype());
  if (x.size() == 0) return {det(x), zeros(batch_of(x.shape()), {real_of(dtype), x.device()})};
  const ops::Tensors both = call<LogDeterminant>({as_working(x)});
  return {as_number(both[0], dtype), as_number(both[1], real_of(dtype))};
}

}  // namespace frit::linalg
