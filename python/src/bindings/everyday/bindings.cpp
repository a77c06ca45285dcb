#include "bindings/everyday/bindings.hpp"

namespace frit::python {

void bind_everyday(nb::module_& module) {
  for (const auto bind : {bind_matrices, bind_running}) bind(module);
}

}  // namespace frit::python
