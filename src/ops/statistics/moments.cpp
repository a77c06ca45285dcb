// Weighted means and covariances.

#include <algorithm>
#include <string_view>

#include "frit/creation.hpp"
#include "frit/functions.hpp"
#include "frit/joining.hpp"
#include "frit/linalg.hpp"
#include "frit/matrices.hpp"
#include "frit/stacking.hpp"
#include "frit/statistics.hpp"
#include "frit/views.hpp"
#include "ops/linalg/operands.hpp"
#include "ops/precision.hpp"
#include "ops/reductions/reduction.hpp"
#include "ops/shared.hpp"
#include "ops/value_checks.hpp"
#include "tensor/history.hpp"

namespace frit {
namespace {

/// Weights that have the shape of the reduced axes, in the order given, with the rank of `x`.
Tensor along_reduced_axes(const Tensor& weights, const Tensor& x, const Axes& axes) {
  if (weights.shape() == x.shape()) return weights;
  Shape extents;
  for (const std::int64_t axis : axes.list().value_or(ops::count_from(0, x.ndim())))
    extents.push_back(x.shape()[normalize_axis("average", axis, x.shape())]);
  if (weights.shape() != extents) {
    fail<ValueError>("average: the weights have shape {}, but the axes to reduce have {}.",
                     weights.shape(), extents);
  }
  return moveaxis(array(weights, {.ndmin = x.ndim()}),
                  ops::count_from(x.ndim() - weights.ndim(), weights.ndim()), axes);
}

Tensor deviations_of(const Tensor& x) { return x - mean(x, {.axis = 1, .keepdims = true}); }

/// A row for each variable.
Tensor as_variables(std::string_view op, const Tensor& x, bool rowvar, DType dtype) {
  if (x.ndim() > 2) fail<ValueError>("{}: takes at most two axes, not shape {}.", op, x.shape());
  const Tensor rows = x.ndim() < 2 ? reshape(x, {1, x.size()}) : rowvar ? x : matrix_transpose(x);
  if (is_inexact(x.dtype())) return astype(rows, dtype);
  // Integers are centred first, so that floats need hold only their spread.
  return astype(deviations_of(ops::in_double(rows)), dtype).to_device(x.device());
}

Tensor checked_weights(std::string_view name, const Tensor& weights, const Tensor& variables) {
  ops::check_same_device("cov", variables, weights);
  ops::check_real("cov", weights.dtype());
  if (weights.shape() != Shape{variables.shape()[1]}) {
    fail<ValueError>("cov: {} has shape {}, but there are {} observations.", name, weights.shape(),
                     variables.shape()[1]);
  }
  const bool are_counts = name == "fweights";
  const Tensor floats = astype(weights, real_of(variables.dtype()));
  return ops::required(
      floats, are_counts ? floats >= 0 && floats == floor(floats) : !(floats < 0), "cov's weights",
      fmt::format("cov: {} must be {}numbers from 0 up.", name, are_counts ? "whole " : ""));
}

/// The inner product of each row of `a` with each of `b`. A few rows would leave most of a matmul's
/// lanes idle.
Tensor row_products(const Tensor& a, const Tensor& b) {
  constexpr std::int64_t kMostFusedRows = 4;
  const Tensor other = ops::conj_if_complex(b);
  if (a.shape()[0] > kMostFusedRows) return ops::plain_matmul(a, matrix_transpose(other));
  return sum(expand_dims(a, 1) * other, {.axis = 2});
}

DType dtype_of_covariance(std::string_view op, const Tensor& x, const CovOptions& options) {
  const DType own = options.y ? promote(op, x.dtype(), options.y->dtype()) : x.dtype();
  const DType dtype = options.dtype.value_or(ops::inexact_for(own));
  if (!is_inexact(dtype)) ops::reject_dtype(op, dtype, is_inexact);
  return dtype;
}

/// Those of `x` and then those of `y`.
Tensor all_variables(std::string_view op, const Tensor& given, const CovOptions& options,
                     DType dtype) {
  Tensor x = as_variables(op, given, options.rowvar, dtype);
  if (!options.y) return x;
  const Tensor y = as_variables(op, *options.y, options.rowvar, dtype);
  if (y.shape()[1] != x.shape()[1])
    fail<ValueError>("{}: x has {} observations, but y has {}.", op, x.shape()[1], y.shape()[1]);
  return concat({x, y});
}

Tensor covariances(const Tensor& x, const CovOptions& options) {
  const auto ddof = static_cast<double>(options.ddof.value_or(options.bias ? 0 : 1));
  if (!options.fweights && !options.aweights) {
    const Tensor centred = deviations_of(x);
    return row_products(centred, centred) / std::max(static_cast<double>(x.shape()[1]) - ddof, 0.0);
  }
  const auto or_ones = [&](std::string_view name, const std::optional<Tensor>& weights) {
    return weights ? checked_weights(name, *weights, x)
                   : ones({x.shape()[1]}, {real_of(x.dtype()), x.device()});
  };
  const Tensor importance = or_ones("aweights", options.aweights);
  const Tensor weights = or_ones("fweights", options.fweights) * importance;
  const Tensor centred = x - average(x, {.axis = 1, .weights = weights, .keepdims = true});
  const Tensor divisor = sum(weights) - ddof * sum(weights * importance) / sum(weights);
  return row_products(centred, centred * weights) / maximum(divisor, 0);
}

}  // namespace

Tensor average(const Tensor& x, const AverageOptions& options) {
  if (!options.weights) return mean(x, {options.axis, options.keepdims});
  ops::check_same_device("average", x, *options.weights);
  const ops::Reduction rows("average", x.shape(), options.axis, true);
  const DType dtype = ops::inexact_for(promote("average", x.dtype(), options.weights->dtype()));
  const Tensor weights =
      astype(along_reduced_axes(*options.weights, x, options.axis), widened(dtype));
  const Tensor total = sum(weights, {.axis = options.axis, .keepdims = true});
  const Tensor result =
      rows.sum(astype(x, widened(dtype)) * weights) /
      ops::required(total, total != 0, "average's weights", "average: the weights add up to 0.");
  return rows.shaped(astype(result, dtype), options.keepdims);
}

Tensor cov(const Tensor& x, const CovOptions& options) {
  const DType dtype = dtype_of_covariance("cov", x, options);
  return squeeze(
      astype(covariances(all_variables("cov", x, options, widened(dtype)), options), dtype));
}

Tensor corrcoef(const Tensor& x, const CorrcoefOptions& options) {
  const CovOptions same{.y = options.y, .rowvar = options.rowvar, .dtype = options.dtype};
  const DType dtype = dtype_of_covariance("corrcoef", x, same);
  Tensor centred = deviations_of(all_variables("corrcoef", x, same, widened(dtype)));
  // Their squares then stay in range.
  if (centred.size() > 0)
    centred /= max(abs(tensor::detached(centred)), {.axis = 1, .keepdims = true});
  const Tensor matrix = row_products(centred, centred);
  const Tensor spreads = sqrt(real(diagonal(matrix)));
  const Tensor rough = matrix / expand_dims(spreads, 1) / spreads;
  const Tensor result = is_complex(dtype)
                            ? ops::from_parts(clip(real(rough), -1, 1), clip(imag(rough), -1, 1))
                            : clip(rough, -1, 1);
  return squeeze(astype(result, dtype));
}

}  // namespace frit
