#pragma once

#include <string>

namespace frit::internal {

/// `frit::info` without the libraries of `distributed`.
std::string describe_engine();

}  // namespace frit::internal
