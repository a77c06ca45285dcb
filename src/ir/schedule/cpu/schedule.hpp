#pragma once

// Lowers a kernel to loops over lanes, for one thread's share of a launch. The result suits any
// vector width, so the interpreter and the compiler run the very same program.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "ir/core/kernel.hpp"

namespace frit::ir {

/// When lanes run across rows, a thread works on this many rows at a time.
inline constexpr std::int64_t kRowTile = 512;

/// When lanes run along short rows, it takes as many at a time as have this many elements.
inline constexpr std::int64_t kTileElements = 1024;
/// The most elements of a tile, with lanes across rows, whose values are kept between passes.
inline constexpr std::int64_t kMostKept = 32768;

/// The processor's own prefetcher stops at each page's end, and falls behind a long formula.
inline constexpr std::int64_t kPrefetchBytes = 3072;

/// The arguments that follow the kernel's own, and tell a thread what its share is.
///
/// A thread usually takes whole rows through all their passes. A few long rows are split among
/// threads instead, in steps with a barrier after each: step 2p runs pass p on some of the rows'
/// blocks, and step 2p + 1 folds the blocks' results. The additions are the same either way.
enum class Task : std::uint8_t {
  kRowBegin,
  kRowEnd,
  kBlockBegin,
  kBlockEnd,
  kStep,       ///< The step to run, or `kAllSteps`.
  kStreaming,  ///< Whether outputs should bypass the caches.
  kScratch,    ///< The address of each scratch array, from here on.
};
inline constexpr Bits kAllSteps = ~Bits{0};

struct Scratch {
  enum class Size : std::uint8_t {
    /// A value per block for each row of a tile. In steps, threads share it, and it covers all
    /// rows.
    kBlockResults,
    /// A value per element of a row, or of a tile of short ones. A program with one has no steps.
    kRow,
    kTile,       ///< `kRowTile` values.
    kTileLanes,  ///< `kReduceLanes` times as many.
    kKeptTile,   ///< `kMostKept` values.
  };
  DType type;
  Size size;
};

struct CpuProgram {
  Program program;
  std::vector<Scratch> scratch;
  /// The number of steps, or 0 if rows cannot be shared.
  int steps = 0;
};

CpuProgram schedule_for_cpu(const Kernel& kernel);

}  // namespace frit::ir
