#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string_view>

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/joining.hpp"
#include "frit/rearranging.hpp"
#include "frit/sorting.hpp"
#include "frit/statistics.hpp"
#include "frit/views.hpp"
#include "internal/index_checks.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/precision.hpp"
#include "ops/reductions/reduction.hpp"
#include "ops/shared.hpp"
#include "ops/value_checks.hpp"
#include "tensor/history.hpp"

namespace frit {
namespace {

void check_weights(std::string_view op, const Tensor& x, const std::optional<Tensor>& weights) {
  if (!weights) return;
  ops::check_same_device(op, x, *weights);
  if (weights->shape() != x.shape()) {
    fail<ValueError>("{}: the weights have shape {}, but the elements have {}.", op,
                     weights->shape(), x.shape());
  }
}

/// Adds 1, or a weight, to the bin of each element. A bin's terms are added one by one, so floats
/// take double precision for that.
Tensor tally(const Tensor& bins, std::int64_t count, const std::optional<Tensor>& weights) {
  const Tensor given = weights ? reshape(*weights, bins.shape()) : ones_like(bins);
  const DType dtype = ops::dtype_of_total("histogram", given.dtype(), {});
  const Tensor terms = is_inexact(dtype) ? ops::in_double(given) : astype(given, dtype);
  const Tensor totals = ops::scatter_add_along(zeros({count}, {terms.dtype(), terms.device()}),
                                               bins.to_device(terms.device()), terms, 0);
  return astype(totals, dtype).to_device(given.device());
}

/// The first and the last edge of equal bins, in the dtype in which NumPy steps between them.
std::array<Tensor, 2> outer_edges(const Tensor& x, const HistogramOptions& options) {
  if (!options.range && x.size() > 0) return {min(x), max(x)};
  const auto [first, last] = options.range.value_or(std::array{0.0, 1.0});
  if (!(std::isfinite(first) && std::isfinite(last) && first <= last))
    fail<ValueError>("histogram: the range ({}, {}) must be finite and ascending.", first, last);
  const CreationOptions precisely{float64, ops::precise_device(x.device())};
  return {full({}, first, precisely), full({}, last, precisely)};
}

Tensor equal_edges(const Tensor& x, std::int64_t count, const HistogramOptions& options) {
  if (count < 1) fail<ValueError>("histogram: bins must be positive, not {}.", count);
  check_shape("histogram", {count});
  const auto [least, greatest] = outer_edges(x, options);
  const Tensor first = where(least == greatest, least - 0.5, least);
  const Tensor last = where(least == greatest, greatest + 0.5, greatest);
  const Tensor steps = ops::positions_in(first, {count + 1});
  const Tensor exact =
      where(steps == count, last, astype(steps, first.dtype()) * ((last - first) / count) + first);
  const Tensor edges = astype(exact, x.dtype()).to_device(x.device());
  return ops::required(edges, diff(edges) > 0, "histogram's range",
                       "histogram: the range is not finite, or too narrow for so many bins in this "
                       "dtype. If the elements have NaN or an infinity, give a range.");
}

/// Arithmetic gives each element's bin or a neighbour of it, and the edges decide.
Tensor find_equal_bins(const Tensor& x, const Tensor& edges) {
  const std::int64_t count = edges.size() - 1;
  const Tensor first = narrow(edges, 0, 0, 1), last = narrow(edges, 0, count, 1);
  const Tensor scale = where(isfinite(last - first), ones_like(first), 0.5);
  const Tensor rough = astype((x * scale - first * scale) / (last * scale - first * scale) * count,
                              count <= std::numeric_limits<std::int32_t>::max() ? int32 : int64);
  const Tensor guess = astype(clip(rough, 0, count - 1), int64);
  return guess - astype(x < ops::gather_along(edges, guess, 0), int64) +
         astype(x >= ops::gather_along(edges, guess + 1, 0), int64);
}

Tensor checked_edges(const Tensor& x, const Tensor& edges, const HistogramOptions& options) {
  ops::check_same_device("histogram", x, edges);
  ops::check_real("histogram", edges.dtype());
  if (edges.ndim() != 1 || edges.size() == 0)
    fail<ValueError>("histogram: the edges must be a vector, not of shape {}.", edges.shape());
  if (options.range) fail<ValueError>("histogram: the edges fix the range. Give only one.");
  return ops::required(edges, edges[Slice{.stop = -1}] <= edges[Slice{.start = 1}],
                       "histogram's edges", "histogram: the edges must be ascending.");
}

}  // namespace

Tensor bincount(const Tensor& x, const BincountOptions& options) {
  if (is_inexact(x.dtype()))
    ops::reject_dtype("bincount", x.dtype(), [](DType each) { return !is_inexact(each); });
  if (x.ndim() != 1) fail<ValueError>("bincount: takes a vector, not shape {}.", x.shape());
  check_weights("bincount", x, options.weights);
  if (options.minlength < 0 || options.length.value_or(options.minlength) < options.minlength)
    fail<ValueError>("bincount: minlength and length must be in ascending order from 0.");
  Tensor bins = astype(x, int64);
  std::int64_t count = options.length.value_or(options.minlength);
  if (options.length) {
    bins = internal::checked_labels("bincount", bins, count);
  } else if (x.size() > 0) {
    if (!internal::has_value(x)) {
      fail<ValueError>(
          "bincount: the result's shape depends on values, which a loop's body and a function "
          "under vmap or checkpoint do not have. Give a length.");
    }
    // As unsigned, a negative element is the greatest.
    const auto greatest = max(astype(bins, uint64)).item<std::int64_t>();
    if (greatest < 0) fail<ValueError>("bincount: {} is negative, and so has no bin.", greatest);
    check_shape("bincount", {greatest});
    count = std::max(count, greatest + 1);
  }
  const Tensor totals = tally(bins, count, options.weights);
  return options.weights ? astype(totals, ops::inexact_for(totals.dtype())) : totals;
}

HistogramResult histogram(const Tensor& x, const HistogramOptions& options) {
  ops::check_real("histogram", x.dtype());
  check_weights("histogram", x, options.weights);
  const Tensor* given = std::get_if<Tensor>(&options.bins);
  Tensor values = reshape(x, {x.size()});
  if (given == nullptr)
    values = is_floating(x.dtype()) ? ops::as_wide_inexact(values) : ops::in_double(values);
  Tensor edges = given != nullptr ? checked_edges(x, *given, options)
                                  : equal_edges(values, std::get<0>(options.bins), options);
  const std::int64_t count = edges.size() - 1;

  const Tensor found = given != nullptr
                           ? searchsorted(edges, values, {.side = Side::kRight}) - 1
                           : find_equal_bins(tensor::detached(values), tensor::detached(edges));
  // What lies outside goes to one more bin, which is dropped.
  const Tensor is_inside = values >= narrow(edges, 0, 0, 1) && values <= narrow(edges, 0, count, 1);
  const Tensor bins = where(is_inside, clip(found, 0, std::max<std::int64_t>(count - 1, 0)), count);
  Tensor hist = narrow(tally(bins.to_device(x.device()), count + 1, options.weights), 0, 0, count);

  const DType dtype = widened(ops::inexact_for(
      given != nullptr ? promote("histogram", x.dtype(), edges.dtype()) : x.dtype()));
  const auto as_result = [&](const Tensor& y) { return astype(y, dtype).to_device(x.device()); };
  if (options.density) hist = hist / as_result(diff(edges)) / sum(hist);
  return {hist, given != nullptr ? edges : as_result(edges)};
}

}  // namespace frit
