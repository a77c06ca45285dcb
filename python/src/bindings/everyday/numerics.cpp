#include "frit/numerics.hpp"

#include <array>
#include <span>

#include "bindings/everyday/bindings.hpp"

namespace frit::python {
namespace {

using Operands = std::span<const nb::handle>;

TensorOrNumber to_tensor_or_number(std::string_view op, nb::handle object, Operands all) {
  if (is_plain_number(object)) return to_scalar(op, object, true);
  return to_tensor_among(op, object, all);
}

std::optional<TensorOrNumber> to_option(std::string_view op, nb::handle object, Operands all) {
  if (object.is_none()) return std::nullopt;
  return to_tensor_or_number(op, object, all);
}

void bind_closeness(nb::module_& module, const char* name, decltype(&isclose) op,
                    const char* summary) {
  const auto call = [name, op](TensorLike a, TensorLike b, TensorLike rtol, TensorLike atol,
                               bool equal_nan) {
    const std::array all{a.object, b.object, rtol.object, atol.object};
    const auto convert = [&](nb::handle object) { return to_tensor_or_number(name, object, all); };
    return wrap(
        op(convert(a).operand(), convert(b).operand(), {convert(rtol), convert(atol), equal_nan}));
  };
  module.def(name, call, nb::arg(), nb::arg(), "rtol"_a = 1e-5, "atol"_a = 1e-8,
             "equal_nan"_a = false, summary);
}

Tensor are_equal(const Tensor& a, const Tensor& b, bool equal_nan) {
  return array_equal(a, b, {equal_nan});
}

Tensor make_finite(const Tensor& x, bool copy, double nan, std::optional<double> posinf,
                   std::optional<double> neginf) {
  if (!copy) fail<ValueError>("nan_to_num: cannot work in place. Write x = nan_to_num(x).");
  return nan_to_num(x, {nan, posinf, neginf});
}

auto interpolate(TensorLike x, TensorLike xp, TensorLike fp, Number left, Number right,
                 RealNumber period) {
  constexpr std::string_view kOp = "interp";
  const std::array all{x.object, xp.object, fp.object};
  const TensorArgument places(kOp, x, all), knots(kOp, xp, all), values(kOp, fp, all);
  const Tensor result = interp(
      with_digits_beside(kOp, x, *places, *knots), with_digits_beside(kOp, xp, *knots, *places),
      *values,
      {to_option(kOp, left, all), to_option(kOp, right, all), to_optional_double(kOp, period)});
  const DType dtype =
      result_type(result_type((*places).dtype(), (*knots).dtype()), (*values).dtype());
  return wrap(is_inexact(dtype) ? astype(result, dtype) : result);
}

Returned<"Any"> differentiate_samples(TensorLike f, const nb::args& spacing, Integers axis,
                                      Integer edge_order) {
  constexpr std::string_view kOp = "gradient";
  std::vector<nb::handle> all{f.object};
  for (const nb::handle each : spacing) all.push_back(each);
  GradientOptions options{.axis = to_axes(kOp, axis), .edge_order = to_integer(kOp, edge_order)};
  for (const nb::handle each : spacing)
    options.spacing.push_back(to_tensor_or_number(kOp, each, all));
  const std::vector<Tensor> results = gradient(*TensorArgument(kOp, f, all), options);
  if (results.size() == 1) return {wrap(results[0])};
  return {to_tuple(results).object};
}

auto integrate_samples(TensorLike y, TensorLike x, TensorLike dx, Integer axis) {
  constexpr std::string_view kOp = "trapezoid";
  const std::array all{y.object, x.object, dx.object};
  TrapezoidOptions options{.dx = to_option(kOp, dx, all), .axis = to_integer(kOp, axis)};
  if (!x.object.is_none()) options.x = to_tensor_among(kOp, x, all);
  return wrap(trapezoid(*TensorArgument(kOp, y, all), options));
}

template <typename Options>
void bind_sliding(nb::module_& module, const char* name,
                  Tensor (*op)(const Tensor&, const Tensor&, const Options&), const char* usual,
                  const char* summary) {
  const auto call = [name, op](TensorLike a, TensorLike v,
                               Hinted<"Literal['full', 'same', 'valid']"> mode) {
    using enum Overlap;
    const std::array both{a.object, v.object};
    return wrap(op(*TensorArgument(name, a, both), *TensorArgument(name, v, both),
                   {choose<Overlap>(name, "mode", mode,
                                    {{"full", kFull}, {"same", kSame}, {"valid", kValid}})}));
  };
  module.def(name, call, nb::arg(), nb::arg(), "mode"_a = usual, summary);
}

}  // namespace

void bind_numerics(nb::module_& module) {
  bind_closeness(
      module, "isclose", isclose,
      "Whether abs(a - b) <= atol + rtol * abs(b). An infinity is close only to itself.");
  bind_closeness(module, "allclose", allclose, "Whether `isclose` holds everywhere.");
  bind_call(module, "array_equal", "array_equal", are_equal, nb::arg(), nb::arg(),
            "equal_nan"_a = false, "Whether the two have the same shape and equal elements.");
  bind_op(module, "nan_to_num", make_finite, nb::arg(), "copy"_a = true, "nan"_a = 0.0,
          "posinf"_a = nb::none(), "neginf"_a = nb::none(),
          "With numbers in place of NaN and the infinities: by default 0 and the finite extremes.");
  module.def("interp", interpolate, "x"_a, "xp"_a, "fp"_a, "left"_a = nb::none(),
             "right"_a = nb::none(), "period"_a = nb::none(),
             "The piecewise linear function through the points (xp, fp), at `x`. Unless it has a\n"
             "period, `xp` must be ascending, and it is constant outside the points.");
  module.def(
      "gradient", differentiate_samples, "f"_a, "spacing"_a, "axis"_a = nb::none(),
      "edge_order"_a = 1,
      "The derivative of samples by central differences, or a tuple with one for each axis.\n"
      "A spacing is a step or a vector of coordinates. For a function's, see `grad`.");
  module.def("trapezoid", integrate_samples, "y"_a, "x"_a = nb::none(), "dx"_a = nb::none(),
             "axis"_a = -1,
             "The integral of samples at coordinates `x`, or `dx` apart, which is 1 by default.");
  bind_sliding(module, "convolve", convolve, "full", "result[k] = sum(a[i] * v[k - i]).");
  bind_sliding(module, "correlate", correlate, "valid", "result[k] = sum(a[i + k] * conj(v[i])).");
}

}  // namespace frit::python
