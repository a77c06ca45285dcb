// Derivatives and integrals of samples.

#include <algorithm>
#include <string_view>
#include <vector>

#include "frit/joining.hpp"
#include "frit/numerics.hpp"
#include "frit/rearranging.hpp"
#include "frit/views.hpp"
#include "ops/shared.hpp"

namespace frit {
namespace {

/// In a dtype in which sums and differences of neighbours neither wrap nor lose digits.
Tensor as_samples(const Tensor& x) {
  return astype(x, is_inexact(x.dtype()) ? widened(x.dtype()) : int64);
}

/// The steps between a vector of coordinates, laid along an axis of the samples.
Tensor steps_along(std::string_view op, const Tensor& coordinates, const Tensor& samples,
                   std::size_t axis) {
  const Shape& shape = samples.shape();
  if (coordinates.shape() != Shape{shape[axis]}) {
    fail<ValueError>("{}: the coordinates have shape {}, but axis {} has {} samples.", op,
                     coordinates.shape(), axis, shape[axis]);
  }
  const Tensor steps = diff(as_samples(coordinates));
  return reshape(steps, with_extent(Shape::filled(shape.size(), 1), axis, steps.size()));
}

/// Each element is the slope of the parabola through three neighbours, except that an end of the
/// first order takes the line through two.
Tensor slopes_along(const Tensor& f, std::size_t along, const Operand& spacing,
                    std::int64_t edge_order) {
  const auto axis = static_cast<std::int64_t>(along);
  const std::int64_t length = f.shape()[along], inner = length - 2;
  if (length <= edge_order) {
    fail<ValueError>("gradient: an edge_order of {} needs {} samples, but axis {} has {}.",
                     edge_order, edge_order + 1, axis, length);
  }
  const bool is_even = spacing.tensor() == nullptr || spacing.tensor()->ndim() == 0;
  const Tensor steps = is_even ? Tensor() : steps_along("gradient", *spacing.tensor(), f, along);
  const auto rise = [&](std::int64_t start, std::int64_t count, std::int64_t reach) {
    return narrow(f, axis, start + reach, count) - narrow(f, axis, start, count);
  };
  const auto slope = [&](std::int64_t start, std::int64_t count) {
    if (is_even) return rise(start, count, 1) / spacing;
    return rise(start, count, 1) / narrow(steps, axis, start, count);
  };
  // How much the slope of the parabola differs between the middle of step `near` and its ends.
  const auto bend = [&](std::int64_t near, std::int64_t far, std::int64_t count) {
    const Tensor change = slope(far, count) - slope(near, count);
    if (is_even) return change / 2;
    const Tensor own = narrow(steps, axis, near, count);
    return change * own / (own + narrow(steps, axis, far, count));
  };
  const auto edge = [&](std::int64_t near, std::int64_t far) {
    return edge_order == 1 ? slope(near, 1) : slope(near, 1) - bend(near, far, 1);
  };
  const Tensor middle =
      is_even ? rise(0, inner, 2) / spacing / 2 : slope(0, inner) + bend(0, 1, inner);
  return concat({edge(0, 1), middle, edge(inner, inner - 1)}, {axis});
}

}  // namespace

std::vector<Tensor> gradient(const Tensor& f, const GradientOptions& options) {
  ops::check_numeric("gradient", f.dtype());
  if (options.edge_order != 1 && options.edge_order != 2)
    fail<ValueError>("gradient: edge_order must be 1 or 2, not {}.", options.edge_order);
  const Shape axes = options.axis.list().value_or(ops::count_from(0, f.ndim()));
  normalize_axes("gradient", axes, f.shape());
  std::vector<TensorOrNumber> spacing = options.spacing;
  if (spacing.empty()) spacing.emplace_back(1);
  const Tensor* only = spacing[0].operand().tensor();
  if (spacing.size() == 1 && (only == nullptr || only->ndim() == 0))
    spacing = std::vector(axes.size(), spacing[0]);
  if (spacing.size() != axes.size()) {
    fail<TypeError>("gradient: there are {} spacings for {} axes. Give one for each, or one step.",
                    spacing.size(), axes.size());
  }
  std::vector<Tensor> results;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Tensor result =
        slopes_along(as_samples(f), normalize_axis("gradient", axes[i], f.shape()),
                     spacing[i].operand(), options.edge_order);
    results.push_back(is_inexact(f.dtype()) ? astype(result, f.dtype()) : result);
  }
  return results;
}

Tensor trapezoid(const Tensor& y, const TrapezoidOptions& options) {
  if (options.x && options.dx) fail<ValueError>("trapezoid: x fixes the steps. Leave out dx.");
  const std::size_t along = normalize_axis("trapezoid", options.axis, y.shape());
  const std::int64_t axis = static_cast<std::int64_t>(along) - y.ndim();
  TensorOrNumber steps = options.dx.value_or(1);
  if (options.x) {
    steps = options.x->ndim() == 1 ? steps_along("trapezoid", *options.x, y, along)
                                   : diff(as_samples(*options.x), {.axis = axis});
  }
  const Tensor samples = as_samples(y);
  const std::int64_t count = std::max<std::int64_t>(y.shape()[along] - 1, 0);
  const Tensor heights =
      narrow(samples, axis, y.shape()[along] - count, count) + narrow(samples, axis, 0, count);
  const Tensor result = sum(heights * steps.operand(), {.axis = axis}) / 2;
  const DType given = options.x ? promote("trapezoid", y.dtype(), options.x->dtype()) : y.dtype();
  return is_half(given) && result.dtype() == float32 ? astype(result, given) : result;
}

}  // namespace frit
