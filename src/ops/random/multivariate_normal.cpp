// A draw is standard normal noise times the correlations' symmetric square root, and then scaled.
// Unlike a Cholesky factor, that root exists for a singular covariance, and unlike eigenvectors it
// is unique and smooth.

#include <cmath>

#include "frit/creation.hpp"
#include "frit/functions.hpp"
#include "frit/linalg.hpp"
#include "frit/reduction.hpp"
#include "frit/sampling.hpp"
#include "frit/views.hpp"
#include "ops/elementwise/definition.hpp"
#include "ops/linalg/operands.hpp"
#include "ops/random/draws.hpp"
#include "ops/shared.hpp"
#include "ops/value_checks.hpp"
#include "tensor/history.hpp"

namespace frit::random {
namespace {

/// The X for which `root X + X root = right`.
Tensor solve_sylvester(const Tensor& root, const Tensor& right) {
  const auto [values, vectors] = linalg::eigh(tensor::detached(root));
  const Tensor sums = expand_dims(abs(values), -1) + expand_dims(abs(values), -2);
  const Tensor turned = ops::plain_matmul(matrix_transpose(vectors),
                                          ops::plain_matmul(tensor::detached(right), vectors));
  return tensor::recorded(
      ops::plain_matmul(
          vectors, ops::plain_matmul(ops::chain_over(turned, sums), matrix_transpose(vectors))),
      {&root, &right}, [](tensor::AutogradNode& self, std::size_t input, const Tensor& cotangent) {
        Tensor pulled = solve_sylvester(self.input(0), cotangent);
        if (input == 1) return pulled;
        const Tensor other = matrix_transpose(self.result());
        return -(ops::plain_matmul(pulled, other) + ops::plain_matmul(other, pulled));
      });
}

/// Its derivative is that of `root root = cov`, which holds where eigenvalues repeat too. The
/// tolerance is a share of the largest eigenvalue.
Tensor square_root_of(const Tensor& cov, double tolerance) {
  const Tensor symmetric = 0.5 * cov + 0.5 * matrix_transpose(cov);
  const auto [values, vectors] = linalg::eigh(tensor::detached(symmetric));
  const Tensor row = expand_dims(values, -2);
  const Tensor slack = tolerance * max(row, {.axis = -1, .keepdims = true});
  const Tensor root = ops::required(
      ops::plain_matmul(vectors * sqrt(maximum(row, 0)), matrix_transpose(vectors)),
      logical_and(row >= -slack, abs(tensor::detached(cov) - tensor::detached(symmetric)) <= slack),
      "multivariate_normal's covariance",
      "multivariate_normal: cov must be finite, symmetric and positive semi-definite. If rounding "
      "has spoilt that, compute it in float64, or add a little to its diagonal.");
  return tensor::recorded(
      root, {&symmetric},
      [](tensor::AutogradNode& self, std::size_t, const Tensor& cotangent) {
        return solve_sylvester(self.result(), cotangent);
      },
      tensor::Reads::kResult);
}

/// As a row, the variables' standard deviations. Dividing by them keeps a small variable's digits.
/// It also magnifies the errors of a variance that is mere rounding noise, so if that leaves no
/// valid correlations, they are all 1 instead.
Tensor scales_of(const Tensor& cov, double tolerance) {
  const Tensor variances = expand_dims(linalg::diagonal(cov), -2);
  const Tensor is_positive = variances > 0;
  const Tensor scales = sqrt(where(is_positive, variances, 1));
  const Tensor correlations = tensor::detached(cov / scales / matrix_transpose(scales));
  const Tensor is_finite = isfinite(correlations);
  const Tensor values = expand_dims(linalg::eigvalsh(where(is_finite, correlations, 0)), -2);
  const Tensor is_valid = is_finite && variances >= 0 && values >= -tolerance &&
                          abs(correlations - matrix_transpose(correlations)) <= tolerance;
  return where(all(is_valid, {.axis = {-2, -1}, .keepdims = true}), scales, 1);
}

}  // namespace

Tensor multivariate_normal(const Tensor& mean, const Tensor& cov, const Shape& shape,
                           const Options& options) {
  constexpr std::string_view kOp = "multivariate_normal";
  const std::int64_t n = mean.ndim() > 0 ? mean.shape().back() : -1;
  if (cov.ndim() < 2 || cov.shape().back() != n || cov.shape()[cov.ndim() - 2] != n) {
    fail<ValueError>(
        "{}: mean and cov must have the shapes (..., n) and (..., n, n), not {} and {}.", kOp,
        mean.shape(), cov.shape());
  }
  const auto batch_of = [](const Tensor& x, std::int64_t own_axes) {
    Shape batch;
    for (std::int64_t i = 0; i < x.ndim() - own_axes; ++i) batch.push_back(x.shape()[i]);
    return zeros(batch, {x.dtype(), x.device()});
  };
  const Placement placement(kOp, {batch_of(mean, 1), batch_of(cov, 2)}, shape, options);
  const DType dtype = options.dtype.value_or(placement.floats);
  if (!is_floating(dtype)) ops::reject_dtype(kOp, dtype, is_floating);
  const DType wide = widened(dtype);
  Shape whole = placement.shape;
  whole.push_back(n);
  const Tensor noise = normal(whole, {wide, placement.options.device, options.generator});
  if (n == 0) return astype(noise, dtype);

  const DType coarsest = is_floating(cov.dtype()) && cov.dtype() != float64 ? cov.dtype() : wide;
  const double tolerance = std::sqrt(std::ldexp(1.0, -fraction_bits(coarsest)));
  const Tensor given = placement.tensor_of(cov, wide), scales = scales_of(given, tolerance);
  const Tensor root = square_root_of(given / scales / matrix_transpose(scales), tolerance) *
                      where(expand_dims(linalg::diagonal(given), -2) == 0, 0, scales);
  const Tensor spread = squeeze(ops::plain_matmul(expand_dims(noise, -2), root), -2);
  return astype(placement.tensor_of(mean, wide) + spread, dtype);
}

}  // namespace frit::random
