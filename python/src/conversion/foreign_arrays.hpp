#pragma once

// Tensors from other libraries' arrays.

#include <string_view>

#include "frit/dlpack.hpp"
#include "module.hpp"

namespace frit::python {

/// Whether the object offers its memory by the buffer protocol, DLPack or `__array__`.
bool is_foreign_array(nb::handle object);

/// A tensor, on the object's device, with a copy of its elements or, with `share`, its own memory.
Tensor from_foreign_array(std::string_view op, nb::handle object, bool share);

/// A tensor from an object that has `__dlpack__`.
Tensor by_dlpack(std::string_view op, nb::handle object, const FromDLPackOptions& options);

/// Throws for one of NumPy's masked arrays, whose memory lacks the mask.
void check_has_no_mask(std::string_view op, nb::handle object);

}  // namespace frit::python
