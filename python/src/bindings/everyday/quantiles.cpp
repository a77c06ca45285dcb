#include "frit/quantiles.hpp"

#include "bindings/everyday/bindings.hpp"

namespace frit::python {
namespace {

QuantileMethod to_quantile_method(std::string_view op, nb::handle name) {
  using enum QuantileMethod;
  return choose<QuantileMethod>(op, "method", name,
                                {{"linear", kLinear},
                                 {"lower", kLower},
                                 {"higher", kHigher},
                                 {"midpoint", kMidpoint},
                                 {"nearest", kNearest},
                                 {"inverted_cdf", kInvertedCdf},
                                 {"averaged_inverted_cdf", kAveragedInvertedCdf},
                                 {"closest_observation", kClosestObservation},
                                 {"interpolated_inverted_cdf", kInterpolatedInvertedCdf},
                                 {"hazen", kHazen},
                                 {"weibull", kWeibull},
                                 {"median_unbiased", kMedianUnbiased},
                                 {"normal_unbiased", kNormalUnbiased}});
}

void bind_quantile(nb::module_& module, const char* name, decltype(&quantile) op,
                   const char* summary) {
  const auto call = [name, op](TensorLike object, TensorLike q, Integers axis, Hinted<"str"> method,
                               bool keepdims) {
    const TensorArgument x(name, object);
    const QuantileOptions options{to_axes(name, axis), to_quantile_method(name, method), keepdims};
    if (is_plain_number(q)) return wrap(op(*x, to_scalar(name, q), options));
    if (const Tensor* given = tensor_in(q)) return wrap(op(*x, *given, options));
    return wrap(op(*x, to_tensor(name, q, {float64, host()}), options));
  };
  module.def(name, call, nb::arg(), "q"_a, "axis"_a = nb::none(), nb::kw_only(),
             "method"_a = "linear", "keepdims"_a = false, summary);
}

void bind_partition(nb::module_& module, const char* name,
                    Tensor (*op)(const Tensor&, const Shape&, const PartitionOptions&),
                    const char* summary) {
  const auto call = [name, op](TensorLike x, Integers kth, Integer axis) {
    return wrap(
        op(*TensorArgument(name, x), to_shape(name, kth), {to_optional_integer(name, axis)}));
  };
  module.def(name, call, nb::arg(), "kth"_a, "axis"_a.none() = -1, summary);
}

}  // namespace

void bind_quantiles(nb::module_& module) {
  const auto bind_median = [&](const char* name, decltype(&median) op, const char* summary) {
    bind_with_options<Axes, bool>(module, name, op, nb::arg(), "axis"_a = nb::none(), nb::kw_only(),
                                  "keepdims"_a = false, summary);
  };
  bind_median("median", median, "The middle element, or the mean of the middle two. NaN wins.");
  bind_median("nanmedian", nanmedian, "The median of the elements that are not NaN.");
  bind_quantile(module, "quantile", quantile,
                "The value below which the share `q` of the elements lie, by one of NumPy's\n"
                "methods. The axes of `q` come first in the result. NaN wins.");
  bind_quantile(module, "percentile", percentile, "`quantile`, with `q` from 0 to 100.");
  bind_quantile(module, "nanquantile", nanquantile, "`quantile` of the elements that are not NaN.");
  bind_quantile(module, "nanpercentile", nanpercentile,
                "`percentile` of the elements that are not NaN.");
  bind_partition(module, "partition", partition,
                 "The elements rearranged so that each position in `kth` holds what `sort` would\n"
                 "put there, with nothing larger before it and nothing smaller after it.");
  bind_partition(module, "argpartition", argpartition,
                 "The positions along the axis from which `partition` takes its elements.");
}

}  // namespace frit::python
