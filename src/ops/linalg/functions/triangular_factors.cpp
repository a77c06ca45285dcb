// cholesky and qr.

#include <algorithm>

#include "frit/creation.hpp"
#include "frit/joining.hpp"
#include "frit/linalg.hpp"
#include "frit/rearranging.hpp"
#include "ops/linalg/functions/shared.hpp"
#include "ops/linalg/functions/small.hpp"

namespace frit::ops::matrices {
namespace {

/// The Hermitian matrix that has this lower triangle.
Tensor mirrored(const Tensor& x) {
  const Tensor lower = tril(x);
  return where(is_diagonal(x, rows_of(x)), hermitian_part(x), lower + adjoint(lower));
}

class Cholesky final : public MatrixPrimitive {
 public:
  Cholesky() : MatrixPrimitive("cholesky", lapack::kCholesky) {}

  std::vector<TensorType> output_types(const Tensors& a) const override {
    return {{a[0].dtype(), a[0].shape()}};
  }

  Tensor pull_back(const Backward& step, std::size_t /*input*/) const override {
    const Tensor& l = step.outputs[0];
    const Tensor middle = mirrored(ops::plain_matmul(adjoint(l), tril(step.cotangents[0]))) * 0.5;
    return solve_triangle_from_right(op_, l, solve_triangle(op_, adjoint(l), middle, {}),
                                     {.lower = true});
  }
  tensor::Reads reads() const override { return tensor::Reads::kResult; }

 private:
  Tensors decompose(const Tensors& a) const override {
    return small::suits(a[0]) ? Tensors{small::cholesky(op_, a[0])} : MatrixPrimitive::decompose(a);
  }
};

/// For a square R.
Tensor pull_back_qr(const Tensor& q, const Tensor& r, const Tensor& for_q, const Tensor& for_r) {
  const Tensor middle = ops::plain_matmul(r, adjoint(for_r)) - ops::plain_matmul(adjoint(for_q), q);
  return solve_triangle_from_right("qr's derivative", adjoint(r),
                                   for_q + ops::plain_matmul(q, mirrored(middle)), {.lower = true});
}

class Qr final : public MatrixPrimitive {
 public:
  explicit Qr(bool is_complete)
      : MatrixPrimitive("qr", lapack::kQr, {}, to_bits(is_complete)), is_complete_(is_complete) {}

  std::vector<TensorType> output_types(const Tensors& a) const override {
    const std::int64_t m = rows_of(a[0]), n = columns_of(a[0]);
    const std::int64_t k = is_complete_ ? m : std::min(m, n);
    return {matrix_type(a, a[0].dtype(), m, k), matrix_type(a, a[0].dtype(), k, n)};
  }

  Tensor pull_back(const Backward& step, std::size_t /*input*/) const override {
    const Tensor& a = step.inputs[0];
    const std::int64_t n = columns_of(a), k = std::min(rows_of(a), n);
    const auto [q, for_q] = first_columns(step.outputs[0], step.cotangents[0], k);
    const Tensor r = narrow(step.outputs[1], -2, 0, k);
    const Tensor for_r = triu(narrow(step.cotangents[1], -2, 0, k));
    if (n == k) return pull_back_qr(q, r, for_q, for_r);
    // Past the square, R is only the adjoint of Q times the matrix.
    const Tensor for_rest = narrow(for_r, -1, k, n - k);
    const Tensor more = ops::plain_matmul(narrow(a, -1, k, n - k), adjoint(for_rest));
    return concat({pull_back_qr(q, narrow(r, -1, 0, k), for_q + more, narrow(for_r, -1, 0, k)),
                   ops::plain_matmul(q, for_rest)},
                  {-1});
  }

 private:
  bool is_complete_;
};

}  // namespace
}  // namespace frit::ops::matrices

namespace frit::linalg {

using namespace ops::matrices;

Tensor cholesky(const Tensor& x, const CholeskyOptions& options) {
  check_square("cholesky", x);
  const auto turned = [&](const Tensor& each) { return options.upper ? adjoint(each) : each; };
  const Tensor factor = x.size() == 0 ? x : turned(call<Cholesky>({turned(as_working(x))})[0]);
  return astype(factor, result_dtype(x.dtype()));
}

QRResult qr(const Tensor& x, const QROptions& options) {
  check_matrices("qr", x);
  const DType dtype = result_dtype(x.dtype());
  const bool is_complete = options.mode == QRMode::kComplete;
  if (x.size() == 0) {
    const std::int64_t k = is_complete ? rows_of(x) : std::min(rows_of(x), columns_of(x));
    const Tensor a = astype(x, dtype);
    return {narrow(identity_for(a, rows_of(a)), -1, 0, k), narrow(a, -2, 0, k)};
  }
  const ops::Tensors factors = call<Qr>({as_working(x)}, is_complete);
  return {astype(factors[0], dtype), astype(factors[1], dtype)};
}

}  // namespace frit::linalg
