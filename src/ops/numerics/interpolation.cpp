#include <array>
#include <cmath>

#include "frit/creation.hpp"
#include "frit/joining.hpp"
#include "frit/numerics.hpp"
#include "frit/sorting.hpp"
#include "frit/views.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/precision.hpp"
#include "ops/reductions/reduction.hpp"
#include "ops/shared.hpp"

namespace frit {
namespace {

/// All three have one axis. Outside the points, the result is that of the nearest line.
Tensor along_lines(const Tensor& x, const Tensor& xp, const Tensor& fp) {
  if (xp.size() == 1) return broadcast_to(fp, x.shape());
  const Tensor line = searchsorted(narrow(xp, 0, 1, xp.size() - 2), x, {.side = Side::kRight});
  const Tensor x0 = ops::gather_along(xp, line, 0), x1 = ops::gather_along(xp, line + 1, 0);
  const Tensor f0 = ops::gather_along(fp, line, 0), f1 = ops::gather_along(fp, line + 1, 0);
  const Tensor slope = (f1 - f0) / (x1 - x0);
  const Tensor forwards = slope * (x - x0) + f0, backwards = slope * (x - x1) + f1;
  // An infinity at one end spoils only the line from that end.
  const Tensor otherwise = where(x == x0 || (f0 == f1 && !isnan(x)), f0, backwards);
  return where(isnan(forwards), otherwise, forwards);
}

/// One period's points in order, with a neighbour from the periods before and after.
Tensor around_the_period(const Tensor& x, const Tensor& xp, const Tensor& fp, double period) {
  const Tensor order = argsort(xp % period);
  const auto extended = [&](const Tensor& values, double shift) {
    const Tensor sorted = ops::gather_along(values, order, 0);
    return concat({narrow(sorted, 0, -1, 1) - shift, sorted, narrow(sorted, 0, 0, 1) + shift});
  };
  return along_lines(x % period, extended(xp % period, period), extended(fp, 0));
}

void check_points(const Tensor& xp, const Tensor& fp, const InterpOptions& options) {
  if (xp.ndim() != 1 || xp.size() == 0 || fp.shape() != xp.shape()) {
    fail<ValueError>("interp: xp and fp must be vectors of one length above 0, not {} and {}.",
                     xp.shape(), fp.shape());
  }
  if (!options.period) return;
  if (!std::isfinite(*options.period) || *options.period == 0)
    fail<ValueError>("interp: the period must be finite and not 0, but is {}.", *options.period);
  if (options.left || options.right)
    fail<ValueError>("interp: a periodic function has no ends. Leave out left and right.");
}

}  // namespace

Tensor interp(const Tensor& x, const Tensor& xp, const Tensor& fp, const InterpOptions& options) {
  check_points(xp, fp, options);
  ops::check_real("interp", promote("interp", x.dtype(), xp.dtype()));
  const DType dtype = ops::inexact_for(ops::common_dtype("interp", std::array{x, xp, fp}));
  // Integers, such as timestamps, are subtracted exactly or in double precision.
  const auto is_whole = [](const Tensor& y) {
    return !is_inexact(y.dtype()) && y.dtype() != uint64;
  };
  const auto as_places = [&](const Tensor& y) {
    if (is_inexact(x.dtype()) && is_inexact(xp.dtype())) return astype(y, real_of(widened(dtype)));
    return is_whole(x) && is_whole(xp) && !options.period ? astype(y, int64) : ops::in_double(y);
  };
  const Tensor places = reshape(as_places(x), {x.size()}), knots = as_places(xp);
  const Tensor values = asarray(fp, {widened(dtype), places.device()});
  const auto as_result = [&](const Tensor& y, DType own) {
    return reshape(asarray(y, {own, x.device()}), x.shape());
  };
  if (options.period)
    return as_result(around_the_period(places, knots, values, std::abs(*options.period)), dtype);
  const Tensor start = narrow(knots, 0, 0, 1), end = narrow(knots, 0, -1, 1);
  const Tensor inner =
      where(places < start, narrow(values, 0, 0, 1), along_lines(places, knots, values));
  Tensor result = as_result(where(places >= end, narrow(values, 0, -1, 1), inner), dtype);
  if (options.left)
    result = where(as_result(places < start, bool_), options.left->operand(), result);
  if (options.right)
    result = where(as_result(places > end, bool_), options.right->operand(), result);
  return astype(result, dtype);
}

}  // namespace frit
