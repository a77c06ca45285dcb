#include "bindings/tensor.hpp"
#include "conversion/arguments.hpp"
#include "frit/reduction.hpp"

namespace frit::python {
namespace {

using namespace nb::literals;

void bind_reduction(nb::module_& module, const char* name,
                    Tensor (*reduce)(const Tensor&, const ReduceOptions&), const char* summary) {
  module.def(
      name,
      [op = std::string_view(name), reduce](TensorLike x, Integers axis, bool keepdims) {
        return wrap(
            reduce(*TensorArgument(op, x), {.axis = to_axes(op, axis), .keepdims = keepdims}));
      },
      nb::arg(), nb::kw_only(), "axis"_a = nb::none(), "keepdims"_a = false, summary);
}

void bind_total(nb::module_& module, const char* name,
                Tensor (*total)(const Tensor&, const SumOptions&), const char* summary) {
  module.def(
      name,
      [op = std::string_view(name), total](TensorLike x, Integers axis, DTypeLike dtype,
                                           bool keepdims) {
        return wrap(total(*TensorArgument(op, x), {.axis = to_axes(op, axis),
                                                   .dtype = to_optional_dtype(op, dtype),
                                                   .keepdims = keepdims}));
      },
      nb::arg(), nb::kw_only(), "axis"_a = nb::none(), "dtype"_a = nb::none(), "keepdims"_a = false,
      summary);
}

void bind_spread(nb::module_& module, const char* name,
                 Tensor (*spread)(const Tensor&, const VarianceOptions&), const char* summary) {
  module.def(
      name,
      [name, spread](TensorLike x, Integers axis, RealNumber correction, bool keepdims) {
        return wrap(spread(*TensorArgument(name, x), {.axis = to_axes(name, axis),
                                                      .correction = to_double(name, correction),
                                                      .keepdims = keepdims}));
      },
      nb::arg(), nb::kw_only(), "axis"_a = nb::none(), "correction"_a = 0.0, "keepdims"_a = false,
      summary);
}

void bind_cumulative(nb::module_& module, const char* name,
                     Tensor (*accumulate)(const Tensor&, const CumulativeOptions&),
                     const char* summary) {
  module.def(
      name,
      [name, accumulate](TensorLike x, Integer axis, DTypeLike dtype, bool include_initial) {
        return wrap(accumulate(*TensorArgument(name, x), {.axis = to_optional_integer(name, axis),
                                                          .dtype = to_optional_dtype(name, dtype),
                                                          .include_initial = include_initial}));
      },
      nb::arg(), nb::kw_only(), "axis"_a = nb::none(), "dtype"_a = nb::none(),
      "include_initial"_a = false, summary);
}

void bind_row_map(nb::module_& module, const char* name,
                  Tensor (*map)(const Tensor&, const RowOptions&), const char* summary) {
  module.def(
      name,
      [op = std::string_view(name), map](TensorLike x, Integers axis) {
        return wrap(map(*TensorArgument(op, x), {.axis = to_axes(op, axis)}));
      },
      nb::arg(), "axis"_a.none() = -1, summary);
}

void bind_row_reduction(nb::module_& module, const char* name,
                        Tensor (*reduce)(const Tensor&, const RowReduceOptions&),
                        const char* summary) {
  module.def(
      name,
      [op = std::string_view(name), reduce](TensorLike x, Integers axis, bool keepdims) {
        return wrap(
            reduce(*TensorArgument(op, x), {.axis = to_axes(op, axis), .keepdims = keepdims}));
      },
      nb::arg(), "axis"_a.none() = -1, nb::kw_only(), "keepdims"_a = false, summary);
}

}  // namespace

void bind_reductions(nb::module_& module) {
  bind_total(
      module, "sum", sum,
      "The sum, added in an order that depends on the number of terms alone. By default floats\n"
      "keep their dtype, and the others widen to 64 bits.");
  bind_total(module, "prod", prod, "The product, by the rules of `sum`. An empty one is 1.");
  bind_spread(
      module, "var", var,
      "The variance. Its divisor is the number of elements less `correction`, and unless that\n"
      "is positive, the result is NaN.");
  bind_spread(module, "std", frit::std, "The standard deviation, by the rules of `var`.");
  bind_reduction(module, "mean", mean, "The arithmetic mean; float32 for integers.");
  bind_reduction(module, "max", max,
                 "The largest element. NaN wins, -0 is below +0, and an empty axis is an error.");
  bind_reduction(module, "min", min, "The smallest element, by the rules of `max`.");
  bind_reduction(module, "argmax", argmax,
                 "The position of the first largest element, or of the first NaN.");
  bind_reduction(module, "argmin", argmin,
                 "The position of the first smallest element, or of the first NaN.");
  bind_reduction(module, "any", any, "Whether any element is not zero. NaN is not zero.");
  bind_reduction(module, "all", all, "Whether no element is zero.");
  bind_reduction(module, "count_nonzero", count_nonzero,
                 "The number of elements that are not zero.");
  bind_cumulative(
      module, "cumulative_sum", cumulative_sum,
      "Each element plus all before it along an axis, which only a vector may leave out.\n"
      "`include_initial` puts a 0 in front.");
  bind_cumulative(
      module, "cumulative_prod", cumulative_prod,
      "Each element times all before it along an axis, which only a vector may leave out.\n"
      "`include_initial` puts a 1 in front.");
  bind_row_map(module, "softmax", softmax, "exp(x) / sum(exp(x)), without overflow.");
  bind_row_map(module, "log_softmax", log_softmax,
               "log(softmax(x)), without overflow or underflow.");
  bind_row_map(module, "normalize", normalize, "x / magnitude(x). A row of zeros stays so.");
  bind_row_reduction(module, "logsumexp", logsumexp,
                     "log(sum(exp(x))), without overflow or underflow.");
  bind_row_reduction(module, "magnitude", magnitude,
                     "The Euclidean norm, without overflow or underflow.");
}

}  // namespace frit::python
