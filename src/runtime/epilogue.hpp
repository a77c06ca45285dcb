#pragma once

// Work that follows a matmul or a convolution on the CPU tile by tile, while the tile is in cache.

#include <cstddef>
#include <cstdint>

#include "base/function_ref.hpp"

namespace frit::runtime {

/// A rectangle of the result, taken as a matrix whose columns are its last axis.
struct FinishedTile {
  std::int64_t first_row, rows, first_column, columns;
  const std::byte* data = nullptr;
  /// The bytes from one row to the next.
  std::int64_t pitch = 0;
};

/// With an epilogue, the result's address may be null. Its tiles then stay in scratch memory.
struct Epilogue {
  /// Several threads call it at once.
  FunctionRef<void(const FinishedTile&)> run;
  bool needs_whole_rows = false;
  /// If it writes a tensor of the result's shape, where that is and its bytes for each row, so that
  /// a tile's part can be prefetched.
  const std::byte* output = nullptr;
  std::int64_t output_pitch = 0;
};

}  // namespace frit::runtime
