#pragma once

// What gives a Python object a new value: `x += y` and `x[i] = v`. A tensor's value never changes,
// so a write to a slice cannot reach the whole. Where that is plainly what was meant, it raises.

#include <vector>

#include "module.hpp"

namespace frit::python {

/// Whether only the expression that is being evaluated refers to it.
bool is_temporary(nb::handle object);

/// The class's slots for the in-place operators.
std::vector<PyType_Slot> in_place_slots();

/// Adds `__setitem__` and iteration to the class `Tensor`.
void bind_assignment(nb::module_& module);

}  // namespace frit::python
