#pragma once

#include <string>

#include "platform/library.hpp"

namespace frit::platform {

/// A LAPACK with 32-bit integers.
struct Lapack {
  Library library;
  /// What its symbols begin with.
  std::string prefix{};
};

/// The one that frit's wheel brings, that of Python's package scipy-openblas32, or the system's.
Lapack open_lapack();

}  // namespace frit::platform
