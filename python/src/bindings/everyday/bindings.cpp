#include "bindings/everyday/bindings.hpp"

namespace frit::python {

void bind_everyday(nb::module_& module) {
  for (const auto bind : {bind_matrices, bind_running, bind_stacking, bind_nan_reductions,
                          bind_quantiles, bind_statistics, bind_numerics, bind_jacobians})
    bind(module);
}

}  // namespace frit::python
