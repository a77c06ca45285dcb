#pragma once

#include "frit/tensor.hpp"
#include "module.hpp"

namespace frit::python {

/// `Place::set` for the object, which is a `Parameter` or a `Buffer`.
void set_place(nb::handle object, const Tensor& value);

}  // namespace frit::python
