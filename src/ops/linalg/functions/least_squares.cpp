// pinv, lstsq and matrix_rank. Their derivatives hold the rank constant. They do not go through the
// singular vectors' own, and so are right at repeated singular values too.
//
// A decomposition's rounding errors grow with the matrix's longer side, and so must the cut-off. In
// single precision that would soon drop values that matter, so pinv and lstsq work in double.

#include <algorithm>
#include <cmath>
#include <variant>

#include "frit/creation.hpp"
#include "frit/detail/transforms.hpp"
#include "frit/dtype_info.hpp"
#include "frit/linalg.hpp"
#include "ops/linalg/functions/shared.hpp"
#include "ops/precision.hpp"

namespace frit::ops::matrices {
namespace {

/// How far the elements may have been rounded. Half types count as single precision.
double rounding_of(const Tensor& x) {
  return finfo(is_inexact(x.dtype()) ? widened(x.dtype()) : float64).eps;
}

/// What may be left of a zero singular value after a decomposition in the dtype of `a`.
double noise_of(const Tensor& a) {
  return rounding_of(a) * static_cast<double>(std::max(rows_of(a), columns_of(a)));
}

Tensor tolerance_for(const Tensor& a, double rtol) {
  return full({1, 1}, rtol, {real_of(a.dtype()), a.device()});
}

/// As a 1 x 1 matrix for each of `a`, which is `x` in the dtype to work in.
Tensor tolerance_for(std::string_view op, const Tensor& x, const Tensor& a,
                     const linalg::RankOptions& options, double usual) {
  if (const auto* each = std::get_if<Tensor>(&options.rtol)) {
    check_real(op, each->dtype());
    check_same_device(op, x, *each);
    common_shape(op, batch_of(a.shape()), each->shape());
    return reshape(asarray(tensor::detached(*each), {real_of(a.dtype()), a.device()}),
                   followed_by(each->shape(), {1, 1}));
  }
  const auto* given = std::get_if<double>(&options.rtol);
  if (given != nullptr && std::isnan(*given)) fail<ValueError>("{}: rtol is NaN.", op);
  return tolerance_for(a, given != nullptr ? *given : usual);
}

/// Which in a row of singular values count.
Tensor counts(const Tensor& s, const Tensor& rtol) {
  if (columns_of(s) == 0) return s > rtol;
  return s > maximum(rtol, 0) * narrow(s, -1, 0, 1);
}

/// A pseudo-inverse, and without history, the decomposition that it came from.
struct PseudoInverse {
  /// From the pseudo-inverse, the values, U, Vh and which values count.
  explicit PseudoInverse(const Tensors& all)
      : x(all[0]),
        svd{tensor::detached(all[1]), tensor::detached(all[2]), tensor::detached(all[3])},
        is_kept(all[4]) {}

  /// Golub and Pereyra's formula, with no product as large as the longer side squared.
  Tensor pull_back(const Tensor& a, const Tensor& cotangent) const {
    const bool is_tall = rows_of(a) >= columns_of(a);
    const auto tall = [&](const Tensor& each) { return is_tall ? each : adjoint(each); };
    const Tensor b = tall(a), y = tall(x), g = tall(cotangent), back = adjoint(y);
    const Tensor left = ops::plain_matmul(adjoint(g), ops::plain_matmul(y, back));
    const Tensor right = ops::plain_matmul(back, ops::plain_matmul(y, adjoint(g)));
    return tall(left - ops::plain_matmul(b, ops::plain_matmul(y, left)) + right -
                ops::plain_matmul(right, ops::plain_matmul(y, b)) -
                ops::plain_matmul(back, ops::plain_matmul(g, back))) +
           for_dropped_values(cotangent);
  }

  /// That formula takes the values that do not count for zeros. This is what they add if they are
  /// not.
  Tensor for_dropped_values(const Tensor& cotangent) const {
    const Tensor across = matrix_transpose(svd.s);
    const Tensor is_mixed = is_kept != matrix_transpose(is_kept);
    const Tensor high = where(is_mixed, maximum(svd.s, across), 1);
    const Tensor low = where(is_mixed, minimum(svd.s, across), 0);
    const Tensor g = adjoint(ops::plain_matmul(svd.vh, ops::plain_matmul(cotangent, svd.u)));
    const Tensor terms =
        (hermitian_part(g) / (high - low) - skew_part(g) / (high + low)) * (low / high) / high;
    return ops::plain_matmul(svd.u, ops::plain_matmul(terms, svd.vh));
  }

  Tensor x;
  Svd svd;
  Tensor is_kept;
};

PseudoInverse pseudo_invert(std::string_view op, const Tensor& a, const Tensor& rtol) {
  const auto forward = [&](const Tensors& in) -> Tensors {
    const auto [s, u, vh] = thin_svd(op, in[0]);
    const Tensor is_kept = counts(s, in[1]);
    return {ops::plain_matmul(where(is_kept, adjoint(vh) / s, 0), adjoint(u)), s, u, vh, is_kept};
  };
  const auto backward = [](const Tensors& in, const Tensors& out, const Tensors& cotangents) {
    return Tensors{PseudoInverse(out).pull_back(in[0], cotangents[0]), Tensor()};
  };
  return PseudoInverse(detail::flat_custom_vjp(op, forward, backward, {a, rtol}));
}

/// Gives the solution, the rank and the singular values.
class LeastSquares final : public MatrixPrimitive {
 public:
  explicit LeastSquares(double rcond)
      : MatrixPrimitive("lstsq", lapack::kLeastSquares, {.rcond = rcond}) {}

  std::vector<TensorType> output_types(const Tensors& in) const override {
    const Tensor& a = in[0];
    return {matrix_type(in, a.dtype(), columns_of(a), columns_of(in[1])),
            matrix_type(in, int64, 1, 1),
            matrix_type(in, real_of(a.dtype()), 1, std::min(rows_of(a), columns_of(a)))};
  }

  Tensors pull_back_all(const Backward& step) const override {
    const Tensor &a = step.inputs[0], &b = step.inputs[1];
    const Tensor &x = step.outputs[0], &for_x = step.cotangents[0];
    const PseudoInverse inverse = pseudo_invert(op_, a, tolerance_for(a, options_.rcond));
    const Tensor for_b = ops::plain_matmul(adjoint(inverse.x), for_x);
    // As for the pseudo-inverse, but the residuals come first, since they may be small.
    Tensor for_a =
        summed_outer(b - ops::plain_matmul(a, x), ops::plain_matmul(inverse.x, for_b), a.shape()) -
        summed_outer(for_b, x, a.shape()) +
        summed_outer(ops::plain_matmul(adjoint(inverse.x), x),
                     for_x - ops::plain_matmul(adjoint(a), for_b), a.shape()) +
        inverse.for_dropped_values(summed_outer(for_x, b, inverse.x.shape()));
    if (!is_unused(step.cotangents[2])) {
      const auto [s, u, vh] = thin_svd(op_, a);
      for_a += ops::plain_matmul(u * sum_to_shape(step.cotangents[2], s.shape()), vh);
    }
    return {for_a, for_b};
  }

 private:
  Tensors decompose(const Tensors& in) const override { return solve_together(in); }
};

/// As `LeastSquares`, for a system without elements.
Tensors solve_empty(const System& system, double rcond) {
  const Tensor s = singular_values("lstsq", system.a);
  const Tensor all = broadcast_to(s, followed_by(system.batch, {1, columns_of(s)}));
  const Tensor is_kept = counts(all, tolerance_for(system.a, rcond));
  return {system.zeros(), count_nonzero(is_kept, {.axis = -1, .keepdims = true}), all};
}

}  // namespace
}  // namespace frit::ops::matrices

namespace frit::linalg {

using namespace ops::matrices;

Tensor pinv(const Tensor& x, const RankOptions& options) {
  check_matrices("pinv", x);
  const Tensor a = ops::in_double(x);
  const double of_data = rounding_of(x) * static_cast<double>(std::min(rows_of(x), columns_of(x)));
  const Tensor rtol = tolerance_for("pinv", x, a, options, std::max(noise_of(a), of_data));
  const Tensor inverse =
      a.size() == 0 ? matrix_transpose(a) * rtol : pseudo_invert("pinv", a, rtol).x;
  return asarray(inverse, {result_dtype(x.dtype()), x.device()});
}

Tensor matrix_rank(const Tensor& x, const RankOptions& options) {
  constexpr std::string_view kOp = "matrix_rank";
  check_matrices(kOp, x);
  const Tensor a = is_inexact(x.dtype()) ? as_working(tensor::detached(x)) : ops::in_double(x);
  const Tensor is_kept =
      counts(singular_values(kOp, a), tolerance_for(kOp, x, a, options, noise_of(a)));
  return count_nonzero(is_kept, {.axis = {-2, -1}}).to_device(x.device());
}

LstsqResult lstsq(const Tensor& a, const Tensor& b, const LstsqOptions& options) {
  ops::check_same_device("lstsq", a, b);
  const DType dtype = result_dtype(promote("lstsq", a.dtype(), b.dtype()));
  const System system("lstsq", ops::in_double(a), ops::in_double(b));
  double rcond = options.rcond.value_or(std::max(noise_of(system.a), rounding_of(a)));
  if (options.rcond && !(rcond < 1))
    fail<ValueError>("lstsq: rcond must be below 1, not {}.", rcond);
  if (rcond < 0) rcond = rounding_of(a);
  const ops::Tensors found = system.is_empty() ? solve_empty(system, rcond)
                                               : call<LeastSquares>({system.a, system.b}, rcond);
  const Tensor errors = ops::plain_matmul(system.a, found[0]) - system.b;
  const Tensor residuals = sum(real(errors * ops::conj_if_complex(errors)), {.axis = -2});
  return {asarray(system.finished(found[0]), {dtype, a.device()}),
          asarray(residuals, {real_of(dtype), a.device()}),
          as_number(found[1], int64).to_device(a.device()),
          as_list(found[2], real_of(dtype)).to_device(a.device())};
}

}  // namespace frit::linalg
