#include "frit/running.hpp"

#include "bindings/everyday/bindings.hpp"

namespace frit::python {

void bind_running(nb::module_& module) {
  const auto flat = "axis"_a = nb::none();
  const auto bind_total = [&](const char* name, decltype(&cumsum) op, const char* summary) {
    bind_with_options<std::optional<std::int64_t>, std::optional<DType>>(
        module, name, op, nb::arg(), flat, "dtype"_a = nb::none(), summary);
  };
  bind_total("cumsum", cumsum, "The running sum along an axis, or of the flattened tensor.");
  bind_total("cumprod", cumprod, "The running product along an axis, or of the flattened tensor.");

  const auto bind_fold = [&](const char* name, decltype(&cummax) op, const char* summary) {
    bind_with_options<std::optional<std::int64_t>, bool>(
        module, name, op, nb::arg(), flat, nb::kw_only(), "reverse"_a = false, summary);
  };
  bind_fold("cummax", cummax, "The running `maximum` along an axis, or of the flattened tensor.");
  bind_fold("cummin", cummin, "The running `minimum` along an axis, or of the flattened tensor.");
  bind_fold("logcumsumexp", logcumsumexp, "log(cumsum(exp(x))), without overflow or underflow.");
}

}  // namespace frit::python
