#include "ops/reductions/reduction.hpp"

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/views.hpp"
#include "math/float_format.hpp"
#include "ops/elementwise/definition.hpp"
#include "ops/shared.hpp"
#include "tensor/history.hpp"

namespace frit {
namespace {

using ir::Op;
using lang::Value;
using math::Complex;
using ops::Reduction;

/// So scaled, no sum of as many terms as memory holds can overflow.
constexpr double kShrink = 0x1p-40;

const ops::Elementwise kShrunkTerm = ops::Unary{
    .name = "shrunk_term",
    .accepts = ops::Accepts::kAsFloats,
    .formula = [](Value x) { return x * kShrink; },
    .complex = [](Complex z) { return Complex{z.re * kShrink, z.im * kShrink}; },
};

Value mean_from(Value total, Value shrunk_total, Value count) {
  const Value is_finite = abs(total) < math::kInfinity;
  return select(is_finite, total, shrunk_total) / select(is_finite, count, count * kShrink);
}

const ops::Elementwise kMeanFromTotals = ops::Ternary{
    .name = "mean",
    .accepts = ops::Accepts::kAsFloats,
    .formula = mean_from,
    .complex =
        [](Complex total, Complex shrunk_total, Complex count) {
          return Complex{mean_from(total.re, shrunk_total.re, count.re),
                         mean_from(total.im, shrunk_total.im, count.re)};
        },
};

/// As a float. The terms are not rounded first, unless their sum is too large for an integer.
Tensor total_of_integers(const Tensor& x, const Reduction& reduction) {
  constexpr double kSurelyNotWrapped = 0x1p62;
  const DType dtype = ops::dtype_of_total("mean", x.dtype(), {});
  Tensor exact = astype(reduction.sum(astype(x, dtype)), default_dtype());
  if (size_of(x.dtype()) < size_of(dtype)) return exact;
  const Tensor rough = reduction.sum(astype(x, exact.dtype()));
  return where(abs(rough) < kSurelyNotWrapped, exact, rough);
}

/// A mask of the elements that equal the reduction's result.
Tensor is_chosen(const Tensor& x, const Tensor& best) {
  return is_floating(x.dtype()) ? x == best || isnan(x) : x == best;
}

Tensor extreme(std::string_view op, const Tensor& x, Op combine, const ReduceOptions& options) {
  const Reduction reduction(op, x.shape(), options.axis, options.keepdims);
  ops::check_real(op, x.dtype());
  if (reduction.length == 0) {
    fail<ValueError>(
        "{}: an axis to reduce in shape {} is empty, so there is no element to choose.", op,
        x.shape());
  }
  return tensor::recorded(
      reduction.apply(x, combine), {&x},
      [kept = reduction.kept](tensor::AutogradNode& self, std::size_t, const Tensor& cotangent) {
        const Tensor chosen = is_chosen(self.input(0), reshape(self.result(), kept));
        const Tensor ties = ops::sum_to_shape(astype(chosen, widened(cotangent.dtype())), kept);
        return where(chosen, astype(reshape(cotangent, kept) / ties, cotangent.dtype()), 0);
      });
}

// Two reductions, which the fuser makes one kernel: the best value, and its lowest position.
Tensor position_of_extreme(std::string_view op, const Tensor& x, Op combine,
                           const ReduceOptions& options) {
  const Reduction reduction(op, x.shape(), options.axis, options.keepdims);
  const Tensor values = tensor::detached(x);
  Shape row = x.shape();
  for (std::size_t axis = 0; axis < row.size(); ++axis) {
    if (!has_axis(reduction.axes, axis)) row[axis] = 1;
  }
  const Tensor chosen =
      is_chosen(values, extreme(op, values, combine, {.axis = options.axis, .keepdims = true}));
  const Tensor position = ops::positions_in(x, row);
  return reduction.apply(where(chosen, position, reduction.length), Op::kMin);
}

}  // namespace

Reduction::Reduction(std::string_view op, const Shape& shape, const Axes& given, bool keepdims)
    : axes(given.list() ? normalize_axes(op, *given.list(), shape) : first_axes(shape.size())),
      kept(shape) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!has_axis(axes, axis)) continue;
    length *= shape[axis];
    kept[axis] = 1;
  }
  result = keepdims ? kept : select_axes(shape, ~axes);
}

Tensor Reduction::apply(const Tensor& x, Op combine) const {
  return tensor::wrap(graph::make_reduce(tensor::node_of(x), combine, axes, result));
}

Tensor Reduction::apply(const Tensor& x, Op combine, Scalar if_empty) const {
  return length > 0 ? apply(x, combine) : full(result, if_empty, {x.dtype(), x.device()});
}

Tensor Reduction::sum(const Tensor& x) const {
  if (is_half(x.dtype())) return astype(sum(astype(x, float32)), x.dtype());
  return tensor::recorded_linear(apply(x, Op::kAdd, 0), x,
                                 [shape = kept](const Tensor& cotangent, const Shape& whole) {
                                   return broadcast_to(reshape(cotangent, shape), whole);
                                 });
}

Tensor Reduction::mean(const Tensor& x) const {
  const Tensor terms = tensor::detached(x);
  const auto spread = [shape = kept, count = length](const Tensor& cotangent, const Shape& whole) {
    return broadcast_to(reshape(cotangent / count, shape), whole);
  };
  return tensor::recorded_linear(kMeanFromTotals(sum(terms), sum(kShrunkTerm(terms)), length), x,
                                 spread);
}

Tensor Reduction::shaped(const Tensor& x, bool keepdims) const {
  return keepdims ? x : reshape(x, select_axes(kept, ~axes));
}

Tensor ops::as_wide_inexact(const Tensor& x) { return astype(x, widened(inexact_for(x.dtype()))); }

DType ops::dtype_of_total(std::string_view op, DType own, std::optional<DType> given) {
  if (given == bool_)
    fail<TypeError>("{}: cannot work in bool. Choose an integer or floating dtype.", op);
  const bool is_unsigned = is_integer(own) && !is_signed_integer(own);
  return given.value_or(is_inexact(own) ? own : is_unsigned ? uint64 : int64);
}

Tensor sum(const Tensor& x, const SumOptions& options) {
  const Reduction reduction("sum", x.shape(), options.axis, options.keepdims);
  const DType dtype = ops::dtype_of_total("sum", x.dtype(), options.dtype);
  return dtype == x.dtype() ? reduction.sum(x) : reduction.sum(astype(x, dtype));
}

Tensor mean(const Tensor& x, const ReduceOptions& options) {
  const Reduction reduction("mean", x.shape(), options.axis, options.keepdims);
  if (!is_inexact(x.dtype())) return total_of_integers(x, reduction) / reduction.length;
  return astype(reduction.mean(ops::as_wide_inexact(x)), x.dtype());
}

Tensor max(const Tensor& x, const ReduceOptions& options) {
  return extreme("max", x, Op::kMax, options);
}
Tensor min(const Tensor& x, const ReduceOptions& options) {
  return extreme("min", x, Op::kMin, options);
}

Tensor argmax(const Tensor& x, const ReduceOptions& options) {
  return position_of_extreme("argmax", x, Op::kMax, options);
}

Tensor argmin(const Tensor& x, const ReduceOptions& options) {
  return position_of_extreme("argmin", x, Op::kMin, options);
}

Tensor any(const Tensor& x, const ReduceOptions& options) {
  const Reduction reduction("any", x.shape(), options.axis, options.keepdims);
  return reduction.apply(astype(x, bool_), Op::kMax, false);
}

Tensor all(const Tensor& x, const ReduceOptions& options) {
  const Reduction reduction("all", x.shape(), options.axis, options.keepdims);
  return reduction.apply(astype(x, bool_), Op::kMin, true);
}

Tensor count_nonzero(const Tensor& x, const ReduceOptions& options) {
  const Reduction reduction("count_nonzero", x.shape(), options.axis, options.keepdims);
  return reduction.sum(astype(astype(x, bool_), int64));
}

Tensor ops::sum_to_shape(const Tensor& x, const Shape& shape) {
  const Shape& from = x.shape();
  if (from == shape) return x;
  const std::size_t added = from.size() - shape.size();
  Shape axes;
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (axis < added || shape[axis - added] != from[axis])
      axes.push_back(static_cast<std::int64_t>(axis));
  }
  Reduction reduction("sum", from, axes, false);
  reduction.result = shape;
  return reduction.sum(x);
}

}  // namespace frit
