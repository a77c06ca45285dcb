// An eigenvector's derivative divides by the gaps to the other eigenvalues. Where there is no gap,
// that term only turns the basis within an eigenspace, and is left out.

#include "frit/creation.hpp"
#include "frit/dtype_info.hpp"
#include "frit/linalg.hpp"
#include "ops/linalg/functions/shared.hpp"
#include "ops/value_checks.hpp"

namespace frit::ops::matrices {
namespace {

class Eigen final : public MatrixPrimitive {
 public:
  Eigen(std::string_view own_op, bool is_hermitian, bool has_vectors)
      : MatrixPrimitive(own_op, is_hermitian ? lapack::kHermitianEigen : lapack::kEigen, {},
                        to_bits(is_hermitian) << 1 | to_bits(has_vectors)),
        is_hermitian_(is_hermitian),
        has_vectors_(has_vectors) {}

  std::vector<TensorType> output_types(const Tensors& a) const override {
    const DType real = real_of(a[0].dtype());
    const std::int64_t n = rows_of(a[0]);
    std::vector types{matrix_type(a, is_hermitian_ ? real : complex_of(real), 1, n)};
    if (has_vectors_)
      types.push_back(matrix_type(a, is_hermitian_ ? a[0].dtype() : complex_of(real), n, n));
    return types;
  }

  /// Only one that has vectors is ever differentiated.
  Tensor pull_back(const Backward& step, std::size_t /*input*/) const override {
    const Tensor &values = step.outputs.at(0), &v = step.outputs.at(1);
    const Tensor &for_values = step.cotangents[0], &for_v = step.cotangents[1];
    Tensor right = matrix_transpose(for_values) * adjoint(v);
    if (!is_unused(for_v)) {
      const Tensor gaps = conj_if_complex(values - matrix_transpose(values));
      right += ops::plain_matmul(over_gaps(turning(v, for_v), gaps, values), adjoint(v));
    }
    if (is_hermitian_) return ops::plain_matmul(v, right);
    return as_cotangent_of(
        solve_square(op_ + "'s derivative", adjoint(independent(v, values)), right),
        step.inputs[0].dtype());
  }

 private:
  /// The eigenvectors, once evaluation has seen that those of a repeated value are not parallel.
  Tensor independent(const Tensor& v, const Tensor& values) const {
    const Tensor plain = tensor::detached(v),
                 cosines = abs(ops::plain_matmul(adjoint(plain), plain));
    const Tensor are_alike = is_no_gap(values - matrix_transpose(values), values) &&
                             cosines > 1 - 64 * finfo(v.dtype()).eps;
    return required(v, is_diagonal(v, rows_of(v)) || !are_alike, "eigenvectors",
                    fmt::format("{}: the matrix is defective: a repeated eigenvalue has too few "
                                "eigenvectors, and so no derivative. For a function of the whole "
                                "matrix, use det, expm or matrix_power.",
                                op_));
  }

  /// The cotangent in the eigenvectors' basis, without what they cannot do: grow, or if the matrix
  /// is Hermitian, lose their right angles.
  Tensor turning(const Tensor& v, const Tensor& for_v) const {
    if (is_hermitian_) return skew_part(ops::plain_matmul(adjoint(v), for_v));
    const Tensor growth = real(sum(conj(v) * for_v, {.axis = -2, .keepdims = true}));
    return ops::plain_matmul(adjoint(v), for_v - v * growth);
  }

  bool is_hermitian_, has_vectors_;
};

/// The vectors are undefined if they are neither wanted nor needed for a derivative.
linalg::EigResult eigen(std::string_view op, const Tensor& x, bool is_hermitian,
                        bool wants_vectors) {
  check_square(op, x);
  const DType given = result_dtype(x.dtype());
  const DType dtype = is_hermitian ? given : complex_of(real_of(given));
  const DType of_values = is_hermitian ? real_of(dtype) : dtype;
  if (x.size() == 0) {
    return {zeros(followed_by(batch_of(x.shape()), {rows_of(x)}), {of_values, x.device()}),
            astype(x, dtype)};
  }
  const Tensors found =
      call<Eigen>({as_working(x)}, op, is_hermitian, wants_vectors || is_differentiated(x));
  return {as_list(found[0], of_values), wants_vectors ? astype(found[1], dtype) : Tensor()};
}

}  // namespace
}  // namespace frit::ops::matrices

namespace frit::linalg {

using namespace ops::matrices;

EighResult eigh(const Tensor& x) { return eigen("eigh", x, true, true); }
Tensor eigvalsh(const Tensor& x) { return eigen("eigvalsh", x, true, false).eigenvalues; }
EigResult eig(const Tensor& x) { return eigen("eig", x, false, true); }
Tensor eigvals(const Tensor& x) { return eigen("eigvals", x, false, false).eigenvalues; }

}  // namespace frit::linalg
