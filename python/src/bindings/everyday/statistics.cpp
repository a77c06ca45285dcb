#include "frit/statistics.hpp"

#include <nanobind/stl/optional.h>

#include <array>

#include "bindings/everyday/bindings.hpp"
#include "interpreter/gil.hpp"

namespace frit::python {
namespace {

Tensor count_bins(const Indices& x, const Tensor& weights, std::int64_t minlength,
                  std::optional<std::int64_t> length) {
  return without_gil([&] { return bincount(x, {if_given(weights), minlength, length}); });
}

Returned<"tuple[Tensor, Tensor]"> make_histogram(TensorLike x, TensorLike bins,
                                                 Hinted<"Sequence[SupportsFloat]"> range,
                                                 std::optional<bool> density, TensorLike weights) {
  constexpr std::string_view kOp = "histogram";
  const std::array all{x.object, bins.object, weights.object};
  const TensorArgument values(kOp, x, all);
  HistogramOptions options{.density = density == true};
  if (PyUnicode_Check(bins.object.ptr()))
    fail<ValueError>("histogram: bins takes a number or the edges, and no name of a rule.");
  if (is_sequence(bins)) {
    options.bins = with_digits_beside(kOp, bins, to_tensor_among(kOp, bins, all), *values);
  } else {
    options.bins = to_integer(kOp, bins);
  }
  if (!range.object.is_none()) {
    if (!is_sequence(range) || nb::len(range.object) != 2)
      fail<ValueError>("histogram: range must be a pair, (lower, upper).");
    options.range = {to_double(kOp, range.object[0]), to_double(kOp, range.object[1])};
  }
  if (!weights.object.is_none()) options.weights = to_tensor_among(kOp, weights, all);
  const auto [hist, edges] = histogram(*values, options);
  return {nb::make_tuple(wrap(hist), wrap(edges))};
}

Tensor weighted_mean(const Tensor& x, const Axes& axis, const Tensor& weights, bool keepdims) {
  return average(x, {axis, if_given(weights), keepdims});
}

Tensor covariance(const Tensor& x, const Tensor& y, bool rowvar, bool bias,
                  std::optional<std::int64_t> ddof, const Tensor& fweights, const Tensor& aweights,
                  std::optional<DType> dtype) {
  return cov(x, {if_given(y), rowvar, bias, ddof, if_given(fweights), if_given(aweights), dtype});
}

Tensor correlation(const Tensor& x, const Tensor& y, bool rowvar, std::optional<DType> dtype) {
  return corrcoef(x, {if_given(y), rowvar, dtype});
}

}  // namespace

void bind_statistics(nb::module_& module) {
  const auto weights = "weights"_a = nb::none();
  bind_call(module, "bincount", "bincount", count_bins, nb::arg(), weights, "minlength"_a = 0,
            nb::kw_only(), "length"_a = nb::none(),
            "How often each of 0, 1, 2 and so on occurs in a vector, or the sum of its weights.\n"
            "This evaluates the vector, unless `length` gives the length of the result.");
  module.def("histogram", make_histogram, nb::arg(), "bins"_a = 10, "range"_a = nb::none(),
             "density"_a = nb::none(), weights,
             "How many elements lie in each bin, and the bins' edges. `bins` is a number of equal\n"
             "bins, or the edges. A bin includes its lower edge, and the last its upper one too.");
  bind_call(module, "average", "average", weighted_mean, nb::arg(), "axis"_a = nb::none(), weights,
            nb::kw_only(), "keepdims"_a = false,
            "The weighted mean. The weights have the shape of the tensor or of the reduced axes.");
  bind_call(module, "cov", "cov", covariance, nb::arg(), "y"_a = nb::none(), "rowvar"_a = true,
            "bias"_a = false, "ddof"_a = nb::none(), "fweights"_a = nb::none(),
            "aweights"_a = nb::none(), nb::kw_only(), "dtype"_a = nb::none(),
            "The covariance of each pair of variables, which are rows if `rowvar` holds. The\n"
            "divisor is the number of observations less `ddof`, which is 1 unless `bias` holds.");
  bind_call(module, "corrcoef", "corrcoef", correlation, nb::arg(), "y"_a = nb::none(),
            "rowvar"_a = true, nb::kw_only(), "dtype"_a = nb::none(),
            "Pearson's correlation of each pair of variables, which are as for `cov`.");
}

}  // namespace frit::python
