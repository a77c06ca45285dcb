#include <cmath>
#include <variant>

#include "frit/creation.hpp"
#include "frit/functions.hpp"
#include "frit/linalg.hpp"
#include "ops/linalg/functions/shared.hpp"

namespace frit::ops::matrices {
namespace {

/// Each of these keeps the axes that it reduces. The largest of no sizes is 0.
Tensor extreme(std::string_view op, const Tensor& sizes, const Shape& axes, bool is_largest) {
  const ReduceOptions over{.axis = axes, .keepdims = true};
  if (element_count(select_axes(sizes.shape(), normalize_axes(op, axes, sizes.shape()))) > 0)
    return is_largest ? max(sizes, over) : min(sizes, over);
  if (!is_largest) fail<ValueError>("{}: an empty axis has no smallest element.", op);
  return sum(sizes, {.axis = axes, .keepdims = true});
}

Tensor over_vectors(std::string_view op, const Tensor& x, const Shape& axes, double ord) {
  const SumOptions over{.axis = axes, .keepdims = true};
  if (std::isnan(ord)) fail<ValueError>("{}: ord is NaN.", op);
  if (ord == 2) return magnitude(x, {.axis = axes, .keepdims = true});
  if (ord == 0) return sum(astype(x != 0, real_of(x.dtype())), over);
  const Tensor sizes = abs(x);
  if (ord == 1) return sum(sizes, over);
  if (std::isinf(ord)) return extreme(op, sizes, axes, ord > 0);
  // Measured by the element that counts most, the sum is from 1 up to the number of terms.
  const Tensor unit = extreme(op, tensor::detached(sizes), axes, ord > 0);
  const Tensor is_decided = (unit == 0) | isinf(unit), is_left_out = is_decided | (sizes == 0);
  const Tensor ratios = where(is_left_out, 1, sizes) / where(is_decided, 1, unit);
  const Tensor total = sum(where(is_left_out, 0, pow(ratios, ord)), over);
  return unit * pow(where(is_decided, 1, total), 1 / ord);
}

Tensor over_matrices(std::string_view op, const Tensor& x, const linalg::Ord& ord) {
  const auto* number = std::get_if<double>(&ord);
  if (number == nullptr) {
    if (std::get<linalg::NamedNorm>(ord) == linalg::NamedNorm::kFrobenius)
      return over_vectors(op, x, {-2, -1}, 2);
    return over_vectors(op, singular_values(op, x), {-1}, 1);
  }
  const double size = std::abs(*number);
  if (size != 1 && size != 2 && !std::isinf(size)) {
    fail<ValueError>("{}: a matrix's ord is 'fro', 'nuc', or 1, 2 or inf with either sign, not {}.",
                     op, *number);
  }
  const Tensor candidates =
      size == 2 ? singular_values(op, x) : over_vectors(op, x, {size == 1 ? -2 : -1}, 1);
  return extreme(op, candidates, {-2, -1}, *number > 0);
}

Shape listed(std::string_view op, const Tensor& x, const Axes& axes) {
  const Shape list = axes.list().value_or(count_from(0, x.ndim()));
  normalize_axes(op, list, x.shape());
  return list;
}

Tensor finished(const Tensor& kept, const Tensor& x, const Shape& axes, bool keepdims) {
  return astype(keepdims ? kept : squeeze(kept, {axes}), real_of(result_dtype(x.dtype())));
}

}  // namespace
}  // namespace frit::ops::matrices

namespace frit::linalg {

using namespace ops::matrices;

Tensor vector_norm(const Tensor& x, const VectorNormOptions& options) {
  const Shape axes = listed("vector_norm", x, options.axis);
  return finished(over_vectors("vector_norm", as_working(x), axes, options.ord), x, axes,
                  options.keepdims);
}

Tensor matrix_norm(const Tensor& x, const MatrixNormOptions& options) {
  check_matrices("matrix_norm", x);
  return finished(over_matrices("matrix_norm", as_working(x), options.ord), x, {-2, -1},
                  options.keepdims);
}

Tensor norm(const Tensor& x, const NormOptions& options) {
  constexpr std::string_view kOp = "norm";
  const Shape axes = listed(kOp, x, options.axis);
  const Ord ord = options.ord.value_or(2);
  const auto* number = std::get_if<double>(&ord);
  Tensor kept;
  if (!options.ord || (axes.size() == 1 && number != nullptr)) {
    kept = over_vectors(kOp, as_working(x), axes, *number);
  } else if (axes.size() == 2) {
    const Shape last{-2, -1};
    kept = moveaxis(over_matrices(kOp, moveaxis(as_working(x), axes, last), ord), last, axes);
  } else {
    fail<ValueError>(
        "{}: this ord is for {} axes, but there are {}. Name them with axis, or use vector_norm.",
        kOp, number != nullptr ? "one or two" : "two", axes.size());
  }
  return finished(kept, x, axes, options.keepdims);
}

}  // namespace frit::linalg
