#pragma once

// The kernels of a stable radix sort. A workgroup sorts a tile of keys in its own memory, four bits
// at a time. Rows that fit a tile need nothing else. Longer ones are sorted by one byte after the
// other: the tiles count their digits, the counts are summed, and the tiles move their keys.

#include <cstdint>

#include "ir/core/program.hpp"

namespace frit::gpu {

enum class SortKernel : std::uint8_t {
  /// Sorts each row, or each tile of a longer row, and writes the first `kKept` of each.
  kSortTiles,
  kCountDigits,
  /// Replaces each count by the sum of those of earlier tiles, and appends the total.
  kSumCounts,
  kMoveKeys,
};

/// All of them take these arguments. Numbers and positions are int32.
enum class SortArgument : std::uint8_t {
  // Addresses. A flag below says whether those after the first are used.
  kKeys,
  kPositions,
  kSortedKeys,
  kSortedPositions,
  /// The sorted positions as int64, instead of the last.
  kOrder,
  /// For each row and digit, a count for each tile and one more.
  kCounts,

  kHasPositions,
  kWritesKeys,
  kWritesOrder,

  kTotal,
  kLength,
  /// One of these two is 1.
  kRowsPerTile,
  kTilesPerRow,
  kKept,
  kSortedLength,
  /// The bits of the keys that count: from the first up to the second.
  kLowestBit,
  kEndBit,
  /// The bits that tell a tile's rows apart.
  kRowBits,
  kCount,
};

inline constexpr int kDigitBits = 8, kDigits = 1 << kDigitBits;

/// How many keys of this dtype a tile has.
int tile_length(DType dtype);

ir::Program trace_sort_kernel(SortKernel kernel, DType dtype);

}  // namespace frit::gpu
