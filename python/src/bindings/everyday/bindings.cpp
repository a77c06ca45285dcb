#include "bindings/everyday/bindings.hpp"

namespace frit::python {

Tensor with_digits_beside(std::string_view op, nb::handle object, const Tensor& usual,
                          const Tensor& other) {
  const bool gains = is_floating(usual.dtype()) && !is_inexact(other.dtype()) &&
                     (is_plain_number(object) || is_list_or_tuple(object));
  if (!gains || !usual.device().has_float64()) return usual;
  return to_tensor(op, object, {float64, usual.device()});
}

void bind_everyday(nb::module_& module) {
  for (const auto bind : {bind_matrices, bind_running, bind_stacking, bind_nan_reductions,
                          bind_quantiles, bind_statistics, bind_numerics, bind_jacobians})
    bind(module);
}

}  // namespace frit::python
