#pragma once

// How a result is shared out among threads, and where each piece of it is written.

#include <cstdint>

#include "backends/cpu/engine/matrix.hpp"
#include "base/borrowed.hpp"
#include "base/function_ref.hpp"
#include "runtime/epilogue.hpp"
#include "runtime/parallel.hpp"
#include "runtime/scratch.hpp"

namespace frit::cpu {

/// What one thread takes for so many multiplications and operands' elements, in nanoseconds.
inline double time_to_multiply(const Microkernels& kernels, double products, double elements) {
  return 0.16 * products / static_cast<double>(kernels.lanes) +
         0.04 * elements * static_cast<double>(kernels.size);
}

/// An axis of a result, cut into even parts.
struct Cut {
  /// No part is longer than about `most`, or cut to be shorter than `least`.
  Cut(std::int64_t own_extent, std::int64_t own_grain, std::int64_t own_least, std::int64_t most);

  std::int64_t begin(std::int64_t part) const {
    return runtime::share_begin(extent, grain, part, parts);
  }
  std::int64_t size(std::int64_t part) const { return begin(part + 1) - begin(part); }
  bool can_cut() const { return extent / (parts + 1) >= least; }

  std::int64_t extent, grain, least, parts;
};

/// Cuts further, until so many results of that shape give all threads an even share, of at least
/// so many pieces.
void balance(Cut& rows, Cut& columns, std::int64_t results, int threads, int least_per_thread);

/// A result, taken as a contiguous matrix, and what follows it.
struct Output {
  /// It is null if only the epilogue needs the result.
  Rows rows;
  const runtime::Epilogue* epilogue = nullptr;

  bool needs_whole_rows() const { return epilogue != nullptr && epilogue->needs_whole_rows; }

  /// Fetches what the epilogue will write for whole rows.
  Lookahead lookahead(const runtime::FinishedTile& tile, std::int64_t steps) const {
    if (epilogue == nullptr || epilogue->output == nullptr) return {};
    const std::int64_t pitch = epilogue->output_pitch;
    return {epilogue->output + tile.first_row * pitch, 1, tile.rows * pitch, 0, steps};
  }

  /// Calls `compute` with the place for a rectangle, and then gives that to the epilogue.
  void write(const Microkernels& kernels, runtime::FinishedTile tile,
             FunctionRef<void(Rows)> compute) const;
};

/// A sum along a long K for a small result. `compute(first, count, sums)` gives the sums of those
/// blocks one after the other, each of `size` elements, and this adds them in order.
void add_blocks(const Microkernels& kernels, std::int64_t blocks, std::int64_t size,
                FunctionRef<void(std::int64_t, std::int64_t, std::byte*)> compute,
                std::byte* result);

}  // namespace frit::cpu
