#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "frit/tensor.hpp"

namespace frit::distributed {

inline std::int64_t bytes_of(const Tensor& x) {
  return x.size() * static_cast<std::int64_t>(size_of(x.dtype()));
}

/// Bytes for one rank or from it, which may be this one.
struct Transfer {
  int peer;
  std::byte* address;
  std::int64_t bytes;
};

/// All that a rank sends and receives in one round. frit asks no more of a library than this, and
/// does all arithmetic itself.
struct Round {
  std::vector<Transfer> sends, receives;
};

}  // namespace frit::distributed
