#pragma once

// DLPack's protocol for Python: capsules, and the methods that hand them over.

#include <string_view>

#include "frit/dlpack.hpp"
#include "module.hpp"

namespace frit::python {

/// A tensor from an object that has `__dlpack__`.
Tensor by_dlpack(std::string_view op, nb::handle object, const FromDLPackOptions& options);

}  // namespace frit::python
