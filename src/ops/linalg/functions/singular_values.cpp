#include <algorithm>

#include "frit/creation.hpp"
#include "frit/linalg.hpp"
#include "ops/linalg/functions/shared.hpp"

namespace frit::ops::matrices {
namespace {

enum class Vectors : std::uint8_t { kNone, kThin, kFull };

/// The part of a cotangent that leads out of the vectors' span, over their singular values.
Tensor leaving(const Basis& basis, const Tensor& within, const Tensor& s) {
  return over_gaps(basis.cotangent - ops::plain_matmul(basis.vectors, within), s, s);
}

/// Gives the values, and then perhaps U and Vh.
class SingularValues final : public MatrixPrimitive {
 public:
  SingularValues(std::string_view own_op, Vectors vectors)
      : MatrixPrimitive(own_op, lapack::kSvd, {}, to_bits(vectors)), vectors_(vectors) {}

  std::vector<TensorType> output_types(const Tensors& a) const override {
    const DType dtype = a[0].dtype();
    const std::int64_t m = rows_of(a[0]), n = columns_of(a[0]), k = std::min(m, n);
    const TensorType values = matrix_type(a, real_of(dtype), 1, k);
    if (vectors_ == Vectors::kNone) return {values};
    const bool is_full = vectors_ == Vectors::kFull;
    return {values, matrix_type(a, dtype, m, is_full ? m : k),
            matrix_type(a, dtype, is_full ? n : k, n)};
  }

  /// Only one that has vectors is ever differentiated. U and V turn together by the gaps between
  /// the values, and against each other by their sums. So U Vh has a derivative without a gap too.
  Tensor pull_back(const Backward& step, std::size_t /*input*/) const override {
    const Tensor &s = step.outputs[0], &for_s = step.cotangents[0];
    const std::int64_t k = columns_of(s);
    const Basis left = first_columns(step.outputs.at(1), step.cotangents[1], k);
    const Basis right = first_columns(adjoint(step.outputs[2]), adjoint(step.cotangents[2]), k);
    const Tensor &u = left.vectors, vh = adjoint(right.vectors);
    if (is_unused(step.cotangents[1]) && is_unused(step.cotangents[2]))
      return ops::plain_matmul(u * for_s, vh);
    const Tensor in_u = ops::plain_matmul(adjoint(u), left.cotangent),
                 in_v = ops::plain_matmul(vh, right.cotangent);
    const Tensor middle = as_diagonal(for_s) +
                          over_gaps(skew_part(in_u + in_v), s - matrix_transpose(s), s) +
                          over_gaps(skew_part(in_u - in_v), s + matrix_transpose(s), s);
    if (rows_of(u) > k) return ops::plain_matmul(matmul(u, middle) + leaving(left, in_u, s), vh);
    const Tensor rows = ops::plain_matmul(middle, vh);
    return ops::plain_matmul(u,
                             columns_of(vh) > k ? rows + adjoint(leaving(right, in_v, s)) : rows);
  }

 private:
  Vectors vectors_;
};

}  // namespace

Svd thin_svd(std::string_view op, const Tensor& a) {
  const Tensors found = call<SingularValues>({a}, op, Vectors::kThin);
  return {found[0], found[1], found[2]};
}

Tensor singular_values(std::string_view op, const Tensor& a) {
  if (a.size() == 0) {
    const Shape shape = followed_by(batch_of(a.shape()), {1, std::min(rows_of(a), columns_of(a))});
    return zeros(shape, {real_of(a.dtype()), a.device()});
  }
  return call<SingularValues>({a}, op, is_differentiated(a) ? Vectors::kThin : Vectors::kNone)[0];
}

}  // namespace frit::ops::matrices

namespace frit::linalg {

using namespace ops::matrices;

SVDResult svd(const Tensor& x, const SVDOptions& options) {
  check_matrices("svd", x);
  const DType dtype = result_dtype(x.dtype());
  if (x.size() == 0) {
    const Tensor a = astype(x, dtype), s = svdvals(x);
    const Tensor u = identity_for(a, rows_of(a)), vh = identity_for(a, columns_of(a));
    if (options.full_matrices) return {u, s, vh};
    return {narrow(u, -1, 0, columns_of(s)), s, narrow(vh, -2, 0, columns_of(s))};
  }
  const ops::Tensors found = call<SingularValues>(
      {as_working(x)}, "svd", options.full_matrices ? Vectors::kFull : Vectors::kThin);
  return {astype(found[1], dtype), as_list(found[0], real_of(dtype)), astype(found[2], dtype)};
}

Tensor svdvals(const Tensor& x) {
  check_matrices("svdvals", x);
  return as_list(singular_values("svdvals", as_working(x)), real_of(result_dtype(x.dtype())));
}

}  // namespace frit::linalg
