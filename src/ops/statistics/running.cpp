#include "frit/running.hpp"

#include <limits>
#include <string_view>

#include "frit/creation.hpp"
#include "frit/functions.hpp"
#include "frit/joining.hpp"
#include "frit/reduction.hpp"
#include "frit/views.hpp"
#include "ops/elementwise/definition.hpp"
#include "ops/elementwise/folds.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/reductions/reduction.hpp"
#include "ops/shared.hpp"
#include "tensor/history.hpp"

namespace frit {
namespace {

/// Calls `running(tensor, axis)`, on the flattened tensor if there is no axis.
template <typename Running>
Tensor run_along(std::string_view op, const Tensor& x, const RunningOptions& options,
                 const Running& running) {
  const Tensor rows = options.axis && x.ndim() > 0 ? x : reshape(x, {x.size()});
  const std::size_t axis = normalize_axis(op, options.axis.value_or(0), rows.shape());
  return options.reverse ? flip(running(flip(rows, {axis}), axis), {axis}) : running(rows, axis);
}

Tensor running_total(std::string_view op, const Tensor& x, const CumsumOptions& options,
                     decltype(&cumulative_sum) total) {
  return run_along(op, x, {options.axis}, [&](const Tensor& rows, std::size_t axis) {
    return total(rows, {axis, ops::dtype_of_total(op, x.dtype(), options.dtype)});
  });
}

Tensor running_extreme(std::string_view op, const Tensor& x, const RunningOptions& options,
                       const graph::Formula& choose) {
  ops::check_real(op, x.dtype());
  const auto running = [&](const Tensor& rows, std::size_t axis) {
    if (rows.shape()[axis] <= 1) return internal::unchanged(rows);
    const auto rule = [axis](tensor::AutogradNode& self, std::size_t, const Tensor& cotangent) {
      const Tensor input = self.input(0);
      const Tensor positions = ops::positions_along(input, axis, input.shape()[axis]);
      const Tensor leaders = where(input == self.result() || isnan(input), positions, 0);
      const Tensor sources = ops::scan(leaders, axis, ops::maximum_formula());
      return ops::scatter_add_along(zeros_like(cotangent), sources, cotangent, axis);
    };
    return tensor::recorded(ops::scan(rows, axis, choose), {&rows}, rule);
  };
  return astype(run_along(op, astype(x, widened(x.dtype())), options, running), x.dtype());
}

/// `change * exp(part - whole)`, where `part <= whole`. A part of -infinity has no share.
Tensor times_share(const Tensor& change, const Tensor& part, const Tensor& whole) {
  constexpr double kNoShare = -std::numeric_limits<double>::infinity();
  return ops::chain(change, exp(where(part == kNoShare, kNoShare, part - whole)));
}

/// The sum over `j >= i` of `terms[j] * exp(y[i] - y[j])`. Each round doubles the number of terms
/// that an element has taken in. No weight is above 1, and the sum stays linear in the terms.
Tensor sum_shares_from_end(Tensor terms, const Tensor& y, std::int64_t axis) {
  const std::int64_t length = y.shape()[axis];
  for (std::int64_t reach = 1; reach < length; reach *= 2) {
    const std::int64_t open = length - reach;
    const Tensor further = times_share(narrow(terms, axis, reach, open), narrow(y, axis, 0, open),
                                       narrow(y, axis, reach, open));
    terms =
        concat({narrow(terms, axis, 0, open) + further, narrow(terms, axis, open, reach)}, {axis});
  }
  return terms;
}

Tensor running_logaddexp(const Tensor& x, std::size_t axis) {
  if (x.shape()[axis] <= 1) return internal::unchanged(x);
  const auto rule = [axis](tensor::AutogradNode& self, std::size_t, const Tensor& cotangent) {
    const Tensor y = self.result();
    return times_share(sum_shares_from_end(cotangent, y, static_cast<std::int64_t>(axis)),
                       self.input(0), y);
  };
  return tensor::recorded(ops::scan(x, axis, ops::logaddexp_formula()), {&x}, rule);
}

}  // namespace

Tensor cumsum(const Tensor& x, const CumsumOptions& options) {
  return running_total("cumsum", x, options, cumulative_sum);
}

Tensor cumprod(const Tensor& x, const CumsumOptions& options) {
  return running_total("cumprod", x, options, cumulative_prod);
}

Tensor cummax(const Tensor& x, const RunningOptions& options) {
  return running_extreme("cummax", x, options, ops::maximum_formula());
}

Tensor cummin(const Tensor& x, const RunningOptions& options) {
  return running_extreme("cummin", x, options, ops::minimum_formula());
}

Tensor logcumsumexp(const Tensor& x, const RunningOptions& options) {
  ops::check_real("logcumsumexp", x.dtype());
  return astype(run_along("logcumsumexp", ops::as_wide_inexact(x), options, running_logaddexp),
                ops::inexact_for(x.dtype()));
}

}  // namespace frit
