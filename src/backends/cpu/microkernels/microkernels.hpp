#pragma once

// The innermost loops of matmul, convolution and attention, for one dtype and one vector unit.
// Strides are in bytes. Every sum is in the order of `ir::Op::kContract`, so all give the same
// bits.

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "frit/dtype.hpp"

namespace frit::cpu {

inline constexpr std::int64_t kCacheLine = 64;

/// Whether rows that lie so far apart all fall into the same sets of L1, and a few of L2.
inline bool is_crowded(std::int64_t pitch) { return pitch != 0 && pitch % 4096 == 0; }

/// Starts to bring a line into L2. It takes a number, since the address may lie outside any array.
[[gnu::always_inline]] inline void prefetch(std::uintptr_t address) {
  __builtin_prefetch(std::bit_cast<const void*>(address), 0, 2);
}

/// Rows of memory that will be needed soon. Microkernels prefetch them a few cache lines at a time,
/// which hides the latency behind their arithmetic.
class Lookahead {
 public:
  /// A tile takes one step for this many along K.
  static constexpr std::int64_t kInterval = 16;

  Lookahead() = default;
  /// It is paced to be done after about so many steps.
  Lookahead(const void* first, std::int64_t rows, std::int64_t length, std::int64_t pitch,
            std::int64_t steps);

  /// The same rows at the same pace, so many bytes on.
  Lookahead moved(std::int64_t bytes) const {
    Lookahead other = *this;
    other.row_ += bytes;
    return other;
  }

  [[gnu::always_inline]] void step() {
    if (rows_ <= 0) return;
    for (std::int64_t i = 0; i < pace_; ++i) prefetch(row_ + at_ + i * kCacheLine);
    at_ += pace_ * kCacheLine;
    if (at_ < length_) return;
    at_ = 0;
    row_ += pitch_;
    --rows_;
  }

 private:
  std::uintptr_t row_ = 0;
  std::int64_t at_ = 0, rows_ = 0, length_ = 0, pitch_ = 0, pace_ = 0;
};

/// Consecutive terms of a chain: where they begin in each operand, and how many there are.
struct Segment {
  std::int64_t left, right, length;
};

/// A few rows of a result, for one block of K. The columns come in panels, each of which is summed
/// in registers. The rows may lie anywhere, and so may the segments: that is how windows are read.
struct Tile {
  static constexpr std::int64_t kMostRows = 6, kMostVectors = 4;

  std::array<const std::byte*, kMostRows> left;
  std::array<std::byte*, kMostRows> result;
  const std::byte* right;
  /// From one term to the next, and from one panel of the right operand to the next.
  std::int64_t left_step, right_step, panel_step;
  std::span<const Segment> segments;
  /// Whether the chains are added to what the result holds, and not to zero.
  bool adds;
  std::array<Lookahead, 2> lookaheads{};
};

/// A whole product with few rows, which reads its right operand once and as it is stored.
struct MatrixVector {
  static constexpr std::int64_t kMostRows = 4, kMostColumns = 1024;

  /// The left operand's rows are contiguous. The right's pitch is along its other axis.
  const std::byte *left, *right;
  std::byte* result;
  std::int64_t left_pitch, right_pitch, result_pitch;
  std::int64_t columns, k;
};

/// Elements to move. The target's rows are contiguous within each panel.
struct Move {
  const std::byte* source;
  std::int64_t row_stride, column_stride;
  std::int64_t rows, columns;
  std::byte* target;
  std::int64_t pitch;
  /// Only for `Reading::copy`. With 0, the target has no panels.
  std::int64_t panel_step = 0;
};

/// How a tile's left operand meets the lanes: one element for them all, as in a matmul, or one
/// each, as in a depthwise convolution.
enum class Left : std::uint8_t { kBroadcast, kLanewise };

struct Microkernels {
  /// For operands that are stored in one dtype.
  struct Reading {
    /// By rows, less one. The right operand is contiguous along K for the first, which needs at
    /// least `transposed_columns`. For the second it is so along its columns, which are whole
    /// vectors.
    std::array<void (*)(const MatrixVector&), MatrixVector::kMostRows> by_columns, by_rows;
    /// For sources with contiguous rows, and for any.
    void (*copy)(const Move&), (*gather)(const Move&);
  };
  /// It does so many groups of its vectors, from that column on.
  using TileKernel = void (*)(Tile&, std::int64_t first_column, std::int64_t groups);

  const Reading& reading(DType stored) const {
    return readings[stored == float16 ? 1 : stored == bfloat16 ? 2 : 0];
  }
  std::int64_t whole_vectors(std::int64_t columns) const { return (columns + lanes - 1) & -lanes; }

  /// The right operand, and a lanewise left one, must be readable up to a whole vector.
  void multiply(Tile& tile, std::int64_t rows, std::int64_t columns, Left left) const;

  /// The bytes of an element, and the elements of a vector and of a panel.
  std::int64_t size, lanes, width;
  std::int64_t transposed_columns;
  /// By `Left`, and then by rows and by vectors, both less one. Low tiles may span two panels.
  std::array<std::array<std::array<TileKernel, Tile::kMostVectors>, Tile::kMostRows>, 2> tiles;
  std::array<Reading, 3> readings;
  /// For a source with contiguous columns, and one that adds contiguous rows to the target.
  void (*transpose)(const Move&), (*add)(const Move&);
  bool (*are_finite)(const std::byte* elements, std::int64_t count);
  /// For one row and one column, both contiguous.
  void (*dot)(const MatrixVector&);
};

/// For float32, float64 and the integers of 32 and 64 bits.
const Microkernels& microkernels_for(DType dtype);

/// The same for each vector unit.
const Microkernels& baseline_microkernels(DType dtype);
const Microkernels& avx2_microkernels(DType dtype);
const Microkernels& avx512_microkernels(DType dtype);

}  // namespace frit::cpu
