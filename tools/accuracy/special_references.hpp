#pragma once

#include <vector>

#include "accuracy/references.hpp"

namespace frit::accuracy {

/// Those of the functions in frit/special.hpp.
std::vector<Reference> special_references();

}  // namespace frit::accuracy
