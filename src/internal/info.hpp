#pragma once

#include <string>

namespace frit::internal {

/// `frit::info` without the libraries of `distributed`.
std::string describe_engine();

/// Which LAPACK there is, or why there is none. This opens it.
std::string describe_lapack();

}  // namespace frit::internal
