#include "frit/nan_reductions.hpp"

#include <limits>
#include <string_view>

#include "frit/functions.hpp"
#include "ops/reductions/reduction.hpp"
#include "ops/shared.hpp"
#include "ops/value_checks.hpp"

namespace frit {
namespace {

using ops::Reduction;

constexpr double kNoValue = std::numeric_limits<double>::quiet_NaN();

Tensor with_nan_as(const Tensor& x, Scalar number) {
  return is_inexact(x.dtype()) ? where(isnan(x), number, x) : x;
}

/// The rows of a tensor whose NaNs are to be skipped, in float32 or wider.
struct Present {
  Present(std::string_view op, const Tensor& x, const Axes& axis, std::optional<DType> given)
      : rows(op, x.shape(), axis, true), dtype(given.value_or(ops::inexact_for(x.dtype()))) {
    if (!is_inexact(dtype)) ops::reject_dtype(op, dtype, is_inexact);
    values = astype(x, widened(dtype));
    count = astype(rows.sum(astype(!isnan(values), int64)), real_of(values.dtype()));
  }

  Tensor mean_of(const Tensor& terms) const { return rows.sum(skipping(terms)) / count; }
  Tensor skipping(const Tensor& terms) const { return where(isnan(values), 0, terms); }

  /// The rough deviations' mean is the mean's rounding error.
  Tensor deviations() const {
    const Tensor rough = values - mean_of(values);
    return skipping(rough - mean_of(rough));
  }

  Reduction rows;
  DType dtype;
  Tensor values, count;
};

/// `spread(deviations, divisor)` gives the result, with the reduced axes kept.
template <typename Spread>
Tensor spread_without_nan(std::string_view op, const Tensor& x, const NanVarianceOptions& options,
                          decltype(&var) for_integers, const Spread& spread) {
  if (options.ddof && options.correction)
    fail<ValueError>("{}: ddof and correction mean the same. Give only one.", op);
  const double correction = options.ddof.value_or(options.correction.value_or(0));
  if (!is_inexact(x.dtype()) && !options.dtype)
    return for_integers(x, {options.axis, correction, options.keepdims});
  const Present present(op, x, options.axis, options.dtype);
  const Tensor has_divisor = present.count > correction && present.count > 0;
  const Tensor result = where(
      has_divisor, spread(present.deviations(), where(has_divisor, present.count - correction, 1)),
      kNoValue);
  return present.rows.shaped(astype(result, real_of(present.dtype)), options.keepdims);
}

Tensor extreme_without_nan(std::string_view op, const Tensor& x, const ReduceOptions& options,
                           decltype(&max) extreme, Scalar (*never_chosen)(DType)) {
  ops::check_real(op, x.dtype());
  if (!is_floating(x.dtype())) return extreme(x, options);
  const Tensor best = extreme(with_nan_as(x, never_chosen(x.dtype())), options);
  return where(all(isnan(x), options), kNoValue, best);
}

Tensor position_without_nan(std::string_view op, const Tensor& x, const ReduceOptions& options,
                            decltype(&nanmax) extreme) {
  const Tensor best = extreme(x, {options.axis, true});
  return ops::required(argmax(x == best, options), !isnan(best), "rows for a number",
                       fmt::format("{}: a row holds only NaN, so it has no such element.", op));
}

}  // namespace

Tensor nansum(const Tensor& x, const SumOptions& options) {
  return sum(with_nan_as(x, 0), options);
}

Tensor nanprod(const Tensor& x, const SumOptions& options) {
  return prod(with_nan_as(x, 1), options);
}

Tensor nancumsum(const Tensor& x, const CumsumOptions& options) {
  return cumsum(with_nan_as(x, 0), options);
}

Tensor nancumprod(const Tensor& x, const CumsumOptions& options) {
  return cumprod(with_nan_as(x, 1), options);
}

Tensor nanmean(const Tensor& x, const SumOptions& options) {
  if (!is_inexact(x.dtype()) && !options.dtype) return mean(x, {options.axis, options.keepdims});
  const Present present("nanmean", x, options.axis, options.dtype);
  return present.rows.shaped(astype(present.mean_of(present.values), present.dtype),
                             options.keepdims);
}

Tensor nanvar(const Tensor& x, const NanVarianceOptions& options) {
  return spread_without_nan(
      "nanvar", x, options, var, [&](const Tensor& deviations, const Tensor& divisor) {
        const Tensor squares = real(deviations * ops::conj_if_complex(deviations));
        return sum(squares, {.axis = options.axis, .keepdims = true}) / divisor;
      });
}

Tensor nanstd(const Tensor& x, const NanVarianceOptions& options) {
  return spread_without_nan("nanstd", x, options, frit::std,
                            [&](const Tensor& deviations, const Tensor& divisor) {
                              return magnitude(deviations, {options.axis, true}) / sqrt(divisor);
                            });
}

Tensor nanmax(const Tensor& x, const ReduceOptions& options) {
  return extreme_without_nan("nanmax", x, options, max, lowest_of);
}

Tensor nanmin(const Tensor& x, const ReduceOptions& options) {
  return extreme_without_nan("nanmin", x, options, min, highest_of);
}

Tensor nanargmax(const Tensor& x, const ReduceOptions& options) {
  return position_without_nan("nanargmax", x, options, nanmax);
}

Tensor nanargmin(const Tensor& x, const ReduceOptions& options) {
  return position_without_nan("nanargmin", x, options, nanmin);
}

}  // namespace frit
