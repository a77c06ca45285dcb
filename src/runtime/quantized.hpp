#pragma once

// Work on a quantised weight, whose rows of blocks are contiguous. All other tensors are float32.

#include <cstdint>
#include <limits>

#include "base/block_formats.hpp"

namespace frit::runtime {

struct QuantizedWeight {
  const BlockFormat* format;
  std::int64_t rows, columns;

  std::int64_t pitch() const { return format->bytes_for(columns); }
};

/// From the weight's bytes to its values.
struct Dequantize {
  QuantizedWeight weight;
};

/// `x @ W.T` or `x @ W` for so many rows of x, with the bits of a matmul with the weight's values.
/// The inputs are x and the weight's bytes.
struct DequantizingMatmul {
  QuantizedWeight weight;
  std::int64_t rows;
  bool is_transposed;
};

/// `x @ W.T` by integer dot products. This defines its bits:
///
/// Each `kRoundedRun` neighbours in a row of x get a `step`, which is their largest magnitude over
/// 127, but at least `kLeastStep`, and NaN if one is not finite. Each becomes the integer nearest
/// to `x * (1 / step)`, with ties to even. Then, from `sum = 0`, for each group of the weight's row
/// in turn, where `dot` is the exact sum of the integers' products and `total` that of x's alone:
///
///     sum = fma(dot * scale, step, sum)
///     sum = fma(total * step, offset, sum)    if the format has offsets
struct IntegerMatmul {
  static constexpr int kRoundedRun = 32;
  static constexpr float kMostInteger = 127, kLeastStep = std::numeric_limits<float>::min();

  QuantizedWeight weight;
  std::int64_t rows;
};

}  // namespace frit::runtime
