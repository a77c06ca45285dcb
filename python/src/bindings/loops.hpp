#pragma once

#include <nanobind/nanobind.h>

namespace frit::python {

/// To be called before a Python `Tensor` object takes a new value. A loop's body may do that only
/// to its own.
void note_assignment(nanobind::handle tensor);

}  // namespace frit::python
