#pragma once

// NumPy's everyday functions. They take their options by position too, in NumPy's order.

#include "bindings/calls.hpp"

namespace frit::python {

void bind_matrices(nb::module_& module);
void bind_running(nb::module_& module);

}  // namespace frit::python
