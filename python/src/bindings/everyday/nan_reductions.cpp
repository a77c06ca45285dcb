#include "frit/nan_reductions.hpp"

#include "bindings/everyday/bindings.hpp"

namespace frit::python {

void bind_nan_reductions(nb::module_& module) {
  const auto axis = "axis"_a = nb::none();
  const auto dtype = "dtype"_a = nb::none();
  const auto keepdims = "keepdims"_a = false;

  const auto bind_total = [&](const char* name, decltype(&nansum) op, const char* summary) {
    bind_with_options<Axes, std::optional<DType>, bool>(module, name, op, nb::arg(), axis, dtype,
                                                        nb::kw_only(), keepdims, summary);
  };
  bind_total("nansum", nansum, "`sum`, with NaN as 0.");
  bind_total("nanprod", nanprod, "`prod`, with NaN as 1.");
  bind_total("nanmean", nanmean, "The mean of the elements that are not NaN, or else NaN.");

  const auto bind_scan = [&](const char* name, decltype(&nancumsum) op, const char* summary) {
    bind_with_options<std::optional<std::int64_t>, std::optional<DType>>(
        module, name, op, nb::arg(), axis, dtype, summary);
  };
  bind_scan("nancumsum", nancumsum, "`cumsum`, with NaN as 0.");
  bind_scan("nancumprod", nancumprod, "`cumprod`, with NaN as 1.");

  const auto bind_spread = [&](const char* name, decltype(&nanvar) op, const char* summary) {
    using Correction = std::optional<double>;
    bind_with_options<Axes, std::optional<DType>, Correction, Correction, bool>(
        module, name, op, nb::arg(), axis, dtype, nb::kw_only(), "ddof"_a = nb::none(),
        "correction"_a = nb::none(), keepdims, summary);
  };
  bind_spread("nanvar", nanvar,
              "The variance of the elements that are not NaN. Its divisor is their number, less\n"
              "`ddof` or `correction`.");
  bind_spread("nanstd", nanstd, "The standard deviation, by the rules of `nanvar`.");

  const auto bind_extreme = [&](const char* name, decltype(&nanmax) op, const char* summary) {
    bind_with_options<Axes, bool>(module, name, op, nb::arg(), axis, nb::kw_only(), keepdims,
                                  summary);
  };
  bind_extreme("nanmax", nanmax, "The largest element that is not NaN, or else NaN.");
  bind_extreme("nanmin", nanmin, "The smallest element that is not NaN, or else NaN.");
  bind_extreme("nanargmax", nanargmax, "The first position of `nanmax`. Only NaN is an error.");
  bind_extreme("nanargmin", nanargmin, "The first position of `nanmin`. Only NaN is an error.");
}

}  // namespace frit::python
