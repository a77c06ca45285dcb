#include "frit/quantiles.hpp"

#include <limits>
#include <set>
#include <string_view>

#include "frit/creation.hpp"
#include "frit/dtype_info.hpp"
#include "frit/joining.hpp"
#include "frit/views.hpp"
#include "ops/precision.hpp"
#include "ops/reductions/reduction.hpp"
#include "ops/shared.hpp"
#include "ops/statistics/selection.hpp"
#include "ops/value_checks.hpp"

namespace frit {
namespace {

using enum QuantileMethod;

constexpr double kNoQuantile = std::numeric_limits<double>::quiet_NaN();

enum class Nans : bool { kPropagate, kSkip };

/// A tensor as a matrix, with a row for each result of a reduction.
class Samples {
 public:
  Samples(std::string_view op, const Tensor& x, const ReduceOptions& options, Nans nans)
      : reduction_(op, x.shape(), options.axis, options.keepdims),
        skips_(nans == Nans::kSkip && is_floating(x.dtype())) {
    ops::check_real(op, x.dtype());
    const Shape all = ops::count_from(0, x.ndim());
    const Shape order =
        replace_axes(select_axes(all, reduction_.axes), 0, 0, select_axes(all, ~reduction_.axes));
    rows_ = reshape(permute_dims(x, order), {element_count(reduction_.result), length()});
  }

  std::int64_t length() const { return reduction_.length; }
  const Shape& result_shape() const { return reduction_.result; }

  /// How many elements count in each row, as a column or as one number for all.
  Tensor counts() const {
    if (skips_) return count_nonzero(!isnan(rows_), {.axis = 1, .keepdims = true});
    return full({1, 1}, length(), {.device = rows_.device()});
  }

  /// The elements at ranks, which have a row for each of the matrix's, or one for all.
  Tensor at(const Tensor& ranks) const {
    const Shape shape{rows_.shape()[0], ranks.shape()[1]};
    Tensor found = ops::order_statistics(rows_, broadcast_to(ranks, shape));
    if (!is_floating(rows_.dtype())) return found;
    return where(skips_ ? isnan(found) : any(isnan(rows_), {.axis = 1, .keepdims = true}),
                 kNoQuantile, found);
  }

 private:
  ops::Reduction reduction_;
  bool skips_;
  Tensor rows_;
};

Tensor middle_of(std::string_view op, const Tensor& x, const ReduceOptions& options, Nans nans) {
  const Samples samples(op, x, options, nans);
  if (samples.length() == 0) return mean(x, options);
  const Tensor ranks = maximum(samples.counts() - ops::positions_in(x, {2}), 0) >> 1;
  return reshape(mean(samples.at(ranks), {.axis = 1}), samples.result_shape());
}

bool picks_an_element(QuantileMethod method) {
  return method == kInvertedCdf || method == kClosestObservation || method == kLower ||
         method == kHigher || method == kNearest;
}

/// Where quantile `q` lies among `n` sorted elements, counting from 0. It may be past either end.
/// `q` may be off by a share `rounding` of itself, which must not carry it across a jump.
Tensor position_of_quantile(const Tensor& q, double rounding, const Tensor& n,
                            QuantileMethod method) {
  const auto share_of = [&](const Tensor& count) {
    Tensor share = count * q;
    if (rounding == 0) return share;
    const Tensor jump = round(2 * share) / 2;
    return where(abs(share - jump) <= minimum(rounding * share, 1.0 / 16), jump, share);
  };
  const auto plotted = [&](double alpha, double beta) {
    return n * q + (alpha + q * (1 - alpha - beta)) - 1;
  };
  switch (method) {
    case kInvertedCdf: return ceil(share_of(n) - 1);
    case kAveragedInvertedCdf: return (ceil(share_of(n) - 1) + floor(share_of(n))) / 2;
    case kClosestObservation: return round(share_of(n)) - 1;
    case kInterpolatedInvertedCdf: return plotted(0, 1);
    case kHazen: return plotted(0.5, 0.5);
    case kWeibull: return plotted(0, 0);
    case kMedianUnbiased: return plotted(1.0 / 3, 1.0 / 3);
    case kNormalUnbiased: return plotted(3.0 / 8, 3.0 / 8);
    case kLower: return floor(share_of(n - 1));
    case kHigher: return ceil(share_of(n - 1));
    case kMidpoint: return (floor(share_of(n - 1)) + ceil(share_of(n - 1))) / 2;
    case kNearest: return round(share_of(n - 1));
    default: return (n - 1) * q;
  }
}

/// From `a` at 0 to `b` at 1. Going from the nearer end keeps it monotonic and exact at both.
Tensor point_between(const Tensor& a, const Tensor& b, const Tensor& fraction) {
  const auto like_ends = [&](const Tensor& x) {
    return astype(x, a.dtype()).to_device(a.device());
  };
  const Tensor gone = like_ends(fraction), left = like_ends(1 - fraction), span = b - a;
  return where(isfinite(span), where(gone < 0.5, a + span * gone, b - span * left),
               where(gone == 0, a, a * left + b * gone));
}

/// `q / whole` in double precision, on that device.
Tensor checked_shares(std::string_view op, const Operand& q, double whole, Device device) {
  if (q.tensor() == nullptr) {
    const auto number = ops::checked(op, q.scalar(), float64).as<double>();
    if (!(number >= 0 && number <= whole))
      fail<ValueError>("{}: q must be from 0 to {}, not {}.", op, whole, number);
    return full({}, number / whole, {float64, device});
  }
  ops::check_real(op, q.tensor()->dtype());
  const Tensor given = astype(q.tensor()->to_device(device), float64);
  return ops::required(given / whole, given >= 0 && given <= whole, "a quantile's q",
                       fmt::format("{}: each q must be from 0 to {}.", op, whole));
}

Tensor quantile_of(std::string_view op, const Tensor& x, const Operand& given, double whole,
                   const QuantileOptions& options, Nans nans) {
  const Samples samples(op, x, {options.axis, options.keepdims}, nans);
  const Tensor q = checked_shares(op, given, whole, ops::precise_device(x.device()));
  const Shape shape = replace_axes(samples.result_shape(), 0, 0, q.shape());
  const DType dtype = ops::inexact_for(x.dtype());
  if (samples.length() == 0) return full(shape, kNoQuantile, {dtype, x.device()});

  const Tensor n = maximum(ops::in_double(samples.counts()), 1);
  const DType of_q = given.tensor() != nullptr ? given.tensor()->dtype() : float64;
  const double rounding = is_floating(of_q) && of_q != float64 ? finfo(of_q).eps : 0;
  const Tensor position =
      clip(position_of_quantile(reshape(q, {1, q.size()}), rounding, n, options.method), 0, n - 1);
  const auto at = [&](const Tensor& ranks) {
    return samples.at(astype(ranks, int64).to_device(x.device()));
  };
  if (picks_an_element(options.method)) return reshape(matrix_transpose(at(position)), shape);
  const Tensor below = floor(position);
  const Tensor ends =
      astype(at(concat({below, minimum(below + 1, n - 1)}, {.axis = 1})), widened(dtype));
  const Tensor result = point_between(narrow(ends, 1, 0, q.size()),
                                      narrow(ends, 1, q.size(), q.size()), position - below);
  return reshape(matrix_transpose(astype(result, dtype)), shape);
}

Tensor partition_along(std::string_view op, const Tensor& given, const Shape& kth,
                       const PartitionOptions& options, decltype(&ops::partitioned) arrange) {
  ops::check_real(op, given.dtype());
  const Tensor x = options.axis ? given : reshape(given, {given.size()});
  const auto axis =
      static_cast<std::int64_t>(normalize_axis(op, options.axis.value_or(0), x.shape()));
  const std::int64_t length = x.shape()[axis];
  if (kth.empty()) fail<ValueError>("{}: kth is empty. Give at least one position.", op);
  std::set<std::int64_t> ranks;
  for (const std::int64_t k : kth) {
    if ((k < -length || k >= length) && x.size() > 0)
      fail<ValueError>("{}: kth is {}, but the axis has {} elements.", op, k, length);
    ranks.insert(k < 0 ? k + length : k);
  }
  return transpose(arrange(transpose(x, axis, -1), Shape(ranks.begin(), ranks.end())), axis, -1);
}

}  // namespace

Tensor median(const Tensor& x, const ReduceOptions& options) {
  return middle_of("median", x, options, Nans::kPropagate);
}

Tensor nanmedian(const Tensor& x, const ReduceOptions& options) {
  return middle_of("nanmedian", x, options, Nans::kSkip);
}

Tensor quantile(const Tensor& x, const Operand& q, const QuantileOptions& options) {
  return quantile_of("quantile", x, q, 1, options, Nans::kPropagate);
}

Tensor percentile(const Tensor& x, const Operand& q, const QuantileOptions& options) {
  return quantile_of("percentile", x, q, 100, options, Nans::kPropagate);
}

Tensor nanquantile(const Tensor& x, const Operand& q, const QuantileOptions& options) {
  return quantile_of("nanquantile", x, q, 1, options, Nans::kSkip);
}

Tensor nanpercentile(const Tensor& x, const Operand& q, const QuantileOptions& options) {
  return quantile_of("nanpercentile", x, q, 100, options, Nans::kSkip);
}

Tensor partition(const Tensor& x, const Shape& kth, const PartitionOptions& options) {
  return partition_along("partition", x, kth, options, ops::partitioned);
}

Tensor argpartition(const Tensor& x, const Shape& kth, const PartitionOptions& options) {
  return partition_along("argpartition", x, kth, options, ops::partitioning);
}

}  // namespace frit
