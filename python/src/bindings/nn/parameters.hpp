#pragma once

#include "frit/tensor.hpp"
#include "module.hpp"

namespace frit::python {

/// `MutableTensor::set` for the object, which is a `Parameter` or a `Buffer`.
void set_mutable_tensor(nb::handle object, const Tensor& value);

}  // namespace frit::python
