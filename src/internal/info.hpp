#pragma once

// The two parts of `frit::info`.

#include <string>

namespace frit::internal {

std::string describe_engine();
std::string describe_communication();

}  // namespace frit::internal
