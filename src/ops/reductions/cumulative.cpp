// Running sums and products, and `prod`, whose derivative is made of them. No derivative here
// divides, so all orders are right where factors are zero.

#include "frit/creation.hpp"
#include "frit/joining.hpp"
#include "frit/rearranging.hpp"
#include "frit/views.hpp"
#include "internal/mutation.hpp"
#include "ops/elementwise/definition.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/reductions/products_in_range.hpp"
#include "ops/reductions/reduction.hpp"
#include "ops/shared.hpp"
#include "tensor/history.hpp"

namespace frit {
namespace {

using lang::Value;
using math::Complex;
using ops::BalancedFactors;
using ops::conj_if_complex;
using ops::Reduction;
using ops::times_power_of_two;
using tensor::AutogradNode;

std::int64_t extent_of(const Tensor& x, std::int64_t axis) { return x.shape()[axis]; }

Tensor with_initial(const Tensor& x, std::int64_t axis, Scalar initial) {
  const Shape shape = with_extent(x.shape(), static_cast<std::size_t>(axis), 1);
  return concat({full(shape, initial, {x.dtype(), x.device()}), x}, {axis});
}

/// Turns an inclusive scan into an exclusive one.
Tensor exclusive(const Tensor& results, std::int64_t axis, Scalar initial) {
  return with_initial(narrow(results, axis, 0, extent_of(results, axis) - 1), axis, initial);
}

/// A zero factor also cancels a change that has overflowed.
Value is_cancelled(Value factor_is_zero, Value change) {
  return factor_is_zero & (abs(change) == highest_of(change.dtype()));
}

const ops::Elementwise kPassThrough = ops::Binary{
    .name = "pass_through",
    .accepts = ops::Accepts::kAsFloats,
    .formula =
        [](Value change, Value factor) {
          return select((change == 0) | is_cancelled(factor == 0, change), 0, change * factor);
        },
    .partials = {[](const ops::At& at) { return kPassThrough(at.change, at.b); },
                 [](const ops::At& at) { return ops::chain(at.a, at.change); }},
    .complex =
        [](Complex change, Complex factor) {
          const Value factor_is_zero = (factor.re == 0) & (factor.im == 0);
          const Value is_zero = ((change.re == 0) & (change.im == 0)) |
                                is_cancelled(factor_is_zero, change.re) |
                                is_cancelled(factor_is_zero, change.im);
          const Complex product = math::complex::multiply(change, factor);
          return Complex{select(is_zero, 0, product.re), select(is_zero, 0, product.im)};
        },
};

/// Solves `s[k] = terms[k] + x[k + 1] * s[k + 1]`. Each round doubles the number of terms that an
/// element has taken in; `weights[k]` is the product of the `reach` balanced factors after `k`.
Tensor sum_weighted_from_end(Tensor terms, const BalancedFactors& x, std::int64_t axis) {
  const std::int64_t length = extent_of(terms, axis);
  Tensor weights = narrow(x.factors, axis, 1, length - 1);
  for (std::int64_t reach = 1; reach < length; reach *= 2) {
    const std::int64_t open = length - reach;
    const Tensor further = times_power_of_two(
        kPassThrough(narrow(terms, axis, reach, open), weights),
        narrow(x.exponents, axis, reach, open) - narrow(x.exponents, axis, 0, open));
    terms =
        concat({narrow(terms, axis, 0, open) + further, narrow(terms, axis, open, reach)}, {axis});
    if (open > reach)
      weights = narrow(weights, axis, 0, open - reach) * narrow(weights, axis, reach, open - reach);
  }
  return terms;
}

Tensor running_sum(const Tensor& x, std::int64_t axis) {
  if (extent_of(x, axis) <= 1) return internal::unchanged(x);
  return tensor::recorded(ops::scan(x, static_cast<std::size_t>(axis), ops::addition()), {&x},
                          [axis](AutogradNode&, std::size_t, const Tensor& cotangent) {
                            return flip(running_sum(flip(cotangent, {axis}), axis), {axis});
                          });
}

Tensor running_product(const Tensor& x, std::int64_t axis) {
  if (extent_of(x, axis) <= 1) return internal::unchanged(x);
  const auto scan = [axis](const Tensor& factors) {
    return ops::scan(factors, static_cast<std::size_t>(axis), ops::multiplication());
  };
  if (!is_inexact(x.dtype())) return scan(x);
  const auto rule = [axis](AutogradNode& self, std::size_t, const Tensor& cotangent) {
    const BalancedFactors input(conj_if_complex(self.input(0)), axis);
    return times_power_of_two(
        kPassThrough(sum_weighted_from_end(cotangent, input, axis),
                     exclusive(running_product(input.factors, axis), axis, 1)),
        exclusive(input.exponents, axis, 0));
  };
  const BalancedFactors balanced(tensor::detached(x), axis);
  return tensor::recorded(times_power_of_two(scan(balanced.factors), balanced.exponents), {&x},
                          rule, tensor::Reads::kInputs);
}

Tensor accumulate(std::string_view op, const Tensor& x, const CumulativeOptions& options,
                  Tensor (*running)(const Tensor&, std::int64_t), Scalar initial) {
  if (!options.axis && x.ndim() > 1)
    fail<ValueError>("{}: shape {} has several axes. Choose one with axis.", op, x.shape());
  const Tensor line = options.axis ? x : reshape(x, {x.size()});
  const auto axis =
      static_cast<std::int64_t>(normalize_axis(op, options.axis.value_or(0), line.shape()));
  const DType dtype = ops::dtype_of_total(op, x.dtype(), options.dtype);
  const Tensor result = astype(running(astype(astype(line, dtype), widened(dtype)), axis), dtype);
  return options.include_initial ? with_initial(result, axis, initial) : result;
}

/// The axes that a reduction keeps, and then those that it reduces.
Shape reduced_axes_last(const Reduction& reduction) {
  const Shape all = ops::count_from(0, std::ssize(reduction.kept));
  return replace_axes(select_axes(all, reduction.axes), 0, 0, select_axes(all, ~reduction.axes));
}

/// For each element, the product of the others that it is reduced with.
Tensor product_of_others(const Tensor& x, const Reduction& reduction) {
  if (x.size() == 0) return x;
  const Shape order = reduced_axes_last(reduction);
  const Tensor rows = permute_dims(x, order);
  const BalancedFactors all(reshape(rows, {-1, reduction.length}), 1);
  const Tensor before = exclusive(running_product(all.factors, 1), 1, 1);
  const Tensor after = exclusive(running_product(flip(all.factors, {1}), 1), 1, 1);
  const Tensor own_exponent = all.exponents - exclusive(all.exponents, 1, 0);
  const Tensor others =
      times_power_of_two(before * flip(after, {1}), narrow(all.exponents, 1, -1, 1) - own_exponent);
  return moveaxis(reshape(others, rows.shape()), ops::count_from(0, x.ndim()), order);
}

Tensor multiply_out(const Tensor& x, const Reduction& reduction) {
  if (!is_inexact(x.dtype()) || x.size() == 0) return reduction.apply(x, ir::Op::kMultiply, 1);
  if (!is_complex(x.dtype())) return ops::product_in_range(x, reduction);
  // A kernel reduces each part of a complex number by itself, which suits only sums.
  const Tensor rows = permute_dims(x, reduced_axes_last(reduction));
  const Tensor products = running_product(reshape(rows, {-1, reduction.length}), 1);
  return copy(reshape(narrow(products, 1, -1, 1), reduction.result));
}

}  // namespace

Tensor cumulative_sum(const Tensor& x, const CumulativeOptions& options) {
  return accumulate("cumulative_sum", x, options, running_sum, 0);
}

Tensor cumulative_prod(const Tensor& x, const CumulativeOptions& options) {
  return accumulate("cumulative_prod", x, options, running_product, 1);
}

Tensor prod(const Tensor& x, const SumOptions& options) {
  const Reduction reduction("prod", x.shape(), options.axis, options.keepdims);
  const DType dtype = ops::dtype_of_total("prod", x.dtype(), options.dtype);
  const Tensor factors = astype(astype(x, dtype), widened(dtype));
  const auto rule = [reduction](AutogradNode& self, std::size_t, const Tensor& cotangent) {
    return ops::chain(reshape(cotangent, reduction.kept),
                      conj_if_complex(product_of_others(self.input(0), reduction)));
  };
  return astype(
      tensor::recorded(multiply_out(tensor::detached(factors), reduction), {&factors}, rule),
      dtype);
}

}  // namespace frit
