#include "bindings/calls.hpp"
#include "frit/reduction.hpp"

namespace frit::python {
namespace {

double to_correction(std::string_view op, nb::handle correction, nb::handle ddof) {
  const double given = to_double(op, correction);
  if (ddof.is_none()) return given;
  if (given != 0) fail<ValueError>("{}: ddof is another name for correction. Give only one.", op);
  return to_double(op, ddof);
}

}  // namespace

void bind_reductions(nb::module_& module) {
  const auto all_axes = "axis"_a = nb::none();
  const auto last_axis = "axis"_a.none() = -1;
  const auto dtype = "dtype"_a = nb::none();
  const auto keepdims = "keepdims"_a = false;

  const auto bind_total = [&](const char* name, decltype(&sum) op, const char* summary) {
    bind_with_options<Axes, std::optional<DType>, bool>(module, name, op, nb::arg(), all_axes,
                                                        nb::kw_only(), dtype, keepdims, summary);
  };
  bind_total(
      "sum", sum,
      "The sum, added in an order that depends on the number of terms alone. By default floats\n"
      "keep their dtype, and the others widen to 64 bits.");
  bind_total("prod", prod, "The product, by the rules of `sum`. An empty one is 1.");

  const auto bind_spread = [&](const char* name, decltype(&var) op, const char* summary) {
    const auto call = [name, op](TensorLike x, Integers axis, RealNumber correction, bool keeps,
                                 RealNumber ddof) {
      return wrap(op(*TensorArgument(name, x),
                     {to_axes(name, axis), to_correction(name, correction, ddof), keeps}));
    };
    module.def(name, call, nb::arg(), all_axes, nb::kw_only(), "correction"_a = 0.0, keepdims,
               "ddof"_a = nb::none(), summary);
  };
  bind_spread(
      "var", var,
      "The variance. Its divisor is the number of elements less `correction`, and unless that\n"
      "is positive, the result is NaN. `ddof` is NumPy's name for `correction`.");
  bind_spread("std", frit::std, "The standard deviation, by the rules of `var`.");

  const auto bind_reduction = [&](const char* name, decltype(&mean) op, const char* summary) {
    bind_with_options<Axes, bool>(module, name, op, nb::arg(), all_axes, nb::kw_only(), keepdims,
                                  summary);
  };
  bind_reduction("mean", mean, "The arithmetic mean; of the default dtype for integers.");
  bind_reduction("max", max,
                 "The largest element. NaN wins, -0 is below +0, and an empty axis is an error.");
  bind_reduction("min", min, "The smallest element, by the rules of `max`.");
  bind_reduction("argmax", argmax,
                 "The position of the first largest element, or of the first NaN.");
  bind_reduction("argmin", argmin,
                 "The position of the first smallest element, or of the first NaN.");
  bind_reduction("any", any, "Whether any element is not zero. NaN is not zero.");
  bind_reduction("all", all, "Whether no element is zero.");
  bind_reduction("count_nonzero", count_nonzero, "The number of elements that are not zero.");

  const auto bind_cumulative = [&](const char* name, decltype(&cumulative_sum) op,
                                   const char* summary) {
    bind_with_options<std::optional<std::int64_t>, std::optional<DType>, bool>(
        module, name, op, nb::arg(), "axis"_a = nb::none(), nb::kw_only(), dtype,
        "include_initial"_a = false, summary);
  };
  bind_cumulative(
      "cumulative_sum", cumulative_sum,
      "Each element plus all before it along an axis, which only a vector may leave out.\n"
      "`include_initial` puts a 0 in front.");
  bind_cumulative(
      "cumulative_prod", cumulative_prod,
      "Each element times all before it along an axis, which only a vector may leave out.\n"
      "`include_initial` puts a 1 in front.");

  const auto bind_row_map = [&](const char* name, decltype(&softmax) op, const char* summary) {
    bind_with_options<Axes>(module, name, op, nb::arg(), last_axis, summary);
  };
  bind_row_map("softmax", softmax, "exp(x) / sum(exp(x)), without overflow.");
  bind_row_map("log_softmax", log_softmax, "log(softmax(x)), without overflow or underflow.");
  bind_row_map("normalize", normalize, "x / magnitude(x). A row of zeros stays so.");

  const auto bind_row_reduction = [&](const char* name, decltype(&logsumexp) op,
                                      const char* summary) {
    bind_with_options<Axes, bool>(module, name, op, nb::arg(), last_axis, nb::kw_only(), keepdims,
                                  summary);
  };
  bind_row_reduction("logsumexp", logsumexp, "log(sum(exp(x))), without overflow or underflow.");
  bind_row_reduction("magnitude", magnitude, "The Euclidean norm, without overflow or underflow.");
}

}  // namespace frit::python
