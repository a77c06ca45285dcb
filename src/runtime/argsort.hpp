#pragma once

#include <cstdint>

#include "frit/dtype.hpp"

namespace frit::runtime {

/// For each row of unsigned keys, the first `count` int64 positions in its stable ascending order.
struct Argsort {
  DType dtype;
  std::int64_t rows, length, count;
};

}  // namespace frit::runtime
