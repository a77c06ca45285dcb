#pragma once

#include <string_view>

#include "frit/creation.hpp"
#include "module.hpp"

namespace frit::python {

/// A tensor from lists, tuples and ranges, nested evenly around numbers, arrays or tensors.
Tensor from_nested_lists(std::string_view op, nb::handle lists, const CreationOptions& options);

}  // namespace frit::python
