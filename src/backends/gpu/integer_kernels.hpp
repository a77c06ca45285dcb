#pragma once

// The kernels of `runtime::IntegerMatmul`. Only the last steps of a sum must be taken in order, so
// the dot products of its groups are shared out among a workgroup's threads.

#include <compare>
#include <cstdint>

#include "base/block_formats.hpp"
#include "ir/core/program.hpp"

namespace frit::gpu {

/// All that a kernel depends on.
struct IntegerKernel {
  enum class Job : std::uint8_t {
    /// A workgroup rounds one row of x, and multiplies it by a few of the weight's.
    kOneRow,
    /// A thread rounds a run of x, for the next.
    kRound,
    /// A workgroup takes a square tile of the result.
    kTiles,
  };
  static constexpr int kColumnsOfOneRow = 16, kTileSide = 64;

  Job job;
  const BlockFormat* format = nullptr;
  /// Whether the weight starts at an even address.
  bool is_even = false;

  friend auto operator<=>(const IntegerKernel&, const IntegerKernel&) = default;
};

/// Addresses, and then int64 numbers. The rounded integers are four to a word.
enum class IntegerArgument : std::uint8_t {
  kX,
  kQuads,
  kSteps,
  kWeight,
  kResult,
  kRows,
  kColumns,
  kRuns,
  kCount
};

/// `has_dot_bytes` says whether the device has `ir::Op::kDotBytes`.
ir::Program trace_integer_kernel(const IntegerKernel& kernel, bool has_dot_bytes);

}  // namespace frit::gpu
