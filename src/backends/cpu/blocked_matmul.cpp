// After Goto and van de Geijn, a block of the right operand is packed into panels that stay in L2.
// It is multiplied by all rows of the left, read in place, while the next block is prefetched.

#include <algorithm>

#include "backends/cpu/host.hpp"
#include "backends/cpu/matmul.hpp"
#include "backends/cpu/microkernels.hpp"
#include "backends/cpu/transpose.hpp"
#include "base/borrowed.hpp"
#include "base/shape.hpp"
#include "runtime/parallel.hpp"
#include "runtime/scratch.hpp"

namespace frit::cpu {
namespace {

/// The longest block along K. The blocks' sums are added in order, so this affects the bits.
constexpr std::int64_t kLongestK = 384;
/// Two blocks fit the cache together: the packed one and the next.
constexpr std::int64_t kBlockBytes = std::int64_t{192} << 10;
/// A transposed left operand is copied for this many rows at a time.
constexpr std::int64_t kRowsPerCopy = 48;

struct Interval {
  std::int64_t begin, end;

  std::int64_t size() const { return end - begin; }
  /// One of so many parts that differ by at most a grain.
  Interval part(int number, int parts, std::int64_t grain) const {
    return {begin + runtime::share_begin(size(), grain, number, parts),
            begin + runtime::share_begin(size(), grain, number + 1, parts)};
  }
};

template <typename T>
struct Matrix {
  Matrix(const T* first, const runtime::BlasMatrix& layout)
      : data(first),
        row_stride(layout.transposed ? 1 : layout.leading),
        column_stride(layout.transposed ? layout.leading : 1) {}

  const T* at(std::int64_t row, std::int64_t column) const {
    return data + row * row_stride + column * column_stride;
  }

  const T* data;
  std::int64_t row_stride, column_stride;
};

/// One thread's rectangle of the result.
template <typename T>
class BlockedMatmul {
 public:
  BlockedMatmul(const runtime::Matmul& matmul, const T* a, const T* b, T* result, Interval rows,
                Interval columns)
      : left_(a, matmul.left()),
        right_(b, matmul.right()),
        result_(result),
        pitch_(matmul.columns),
        rows_(rows),
        columns_(columns),
        ks_{0, matmul.k},
        k_blocks_(static_cast<int>(divide_up(matmul.k, kLongestK))) {
    const std::int64_t k_size = ks_.part(0, k_blocks_, kGrainOfK).size();
    const std::int64_t panels = std::max<std::int64_t>(kBlockBytes / kSize / k_size / width_, 1);
    column_blocks_ = static_cast<int>(divide_up(columns.size(), panels * width_));
    const std::int64_t packed =
        k_size * width_ * std::min(panels, divide_up(columns.size(), width_));
    packed_ = reinterpret_cast<T*>(scratch_->reserve((packed + k_size * kRowsPerCopy) * kSize));
    copied_ = packed_ + packed;
  }

  void run() {
    const std::int64_t blocks = std::int64_t{column_blocks_} * k_blocks_;
    for (std::int64_t number = 0; number < blocks; ++number) {
      const RightBlock current = block(number);
      pack(current);
      lookahead_ = number + 1 < blocks ? lookahead_for(block(number + 1)) : Lookahead();
      multiply(current);
    }
  }

 private:
  static constexpr std::int64_t kSize = sizeof(T), kRows = Tile<T>::kMostRows, kGrainOfK = 16;

  struct RightBlock {
    Interval ks, columns;
  };

  RightBlock block(std::int64_t number) const {
    return {ks_.part(number % k_blocks_, k_blocks_, kGrainOfK),
            columns_.part(number / k_blocks_, column_blocks_, width_)};
  }

  /// Calls `f(first column, columns, width with padding, packed elements)` for each.
  void for_panels(const RightBlock& block, const auto& f) const {
    T* panel = packed_;
    for (std::int64_t first = block.columns.begin; first < block.columns.end; first += width_) {
      const std::int64_t count = std::min(width_, block.columns.end - first);
      f(first, count, (count + microkernels_.lanes - 1) & -microkernels_.lanes, panel);
      panel += width_ * block.ks.size();
    }
  }

  void pack(const RightBlock& block) const {
    const std::int64_t k_size = block.ks.size();
    for_panels(block, [&](std::int64_t first, std::int64_t count, std::int64_t width, T* panel) {
      const T* source = right_.at(block.ks.begin, first);
      if (count < width) std::fill_n(panel, k_size * width, T{});
      if (right_.column_stride != 1)
        return transpose(kSize, source, right_.column_stride, k_size, count, panel, width);
      for (std::int64_t k = 0; k < k_size; ++k)
        std::copy_n(source + k * right_.row_stride, count, panel + k * width);
    });
  }

  /// Paced so that the whole next block has arrived when the current one is done.
  Lookahead lookahead_for(const RightBlock& next) const {
    constexpr std::int64_t kFastestPace = 16;
    const std::int64_t lines = Tile<T>::kLookaheadInterval * width_ * kSize / Lookahead::kLine;
    const std::int64_t pace = std::min(lines * kRows / rows_.size() + 1, kFastestPace);
    const bool transposed = right_.column_stride != 1;
    return {right_.at(next.ks.begin, next.columns.begin),
            (transposed ? next.columns : next.ks).size(),
            (transposed ? next.ks : next.columns).size() * kSize + Lookahead::kLine - kSize,
            std::max(right_.row_stride, right_.column_stride) * kSize, static_cast<int>(pace)};
  }

  void multiply(const RightBlock& block) {
    // With a large stride, the left operand's cache lines would map to the same few sets.
    const bool copies = left_.column_stride * kSize > 512 && block.columns.size() > width_;
    for (std::int64_t first = rows_.begin; first < rows_.end; first += kRowsPerCopy) {
      const std::int64_t count = std::min(kRowsPerCopy, rows_.end - first);
      Tile<T> tile{.left = left_.at(first, block.ks.begin),
                   .row_stride = left_.row_stride,
                   .k_stride = left_.column_stride,
                   .right = nullptr,
                   .k_size = block.ks.size(),
                   .result = nullptr,
                   .result_pitch = pitch_,
                   .adds = block.ks.begin > 0,
                   .lookahead = &lookahead_};
      if (copies) copy_left(tile, count);
      const T* const left = tile.left;
      // Two tiles of four rows beat one of six and one of two.
      for (std::int64_t row = 0, height = 0; row < count; row += height) {
        const std::int64_t rest = count - row;
        height = rest > kRows && rest < kRows + 3 ? 4 : std::min(rest, kRows);
        tile.left = left + row * tile.row_stride;
        multiply_rows(block, tile, first + row, height);
      }
    }
  }

  void copy_left(Tile<T>& tile, std::int64_t rows) const {
    for (std::int64_t k = 0; k < tile.k_size; ++k)
      std::copy_n(tile.left + k * tile.k_stride, rows, copied_ + k * kRowsPerCopy);
    tile.left = copied_;
    tile.k_stride = kRowsPerCopy;
  }

  void multiply_rows(const RightBlock& block, Tile<T>& tile, std::int64_t row,
                     std::int64_t height) const {
    for_panels(block, [&](std::int64_t first, std::int64_t count, std::int64_t width, T* panel) {
      const auto kernel = microkernels_.by_size[height - 1][(width >> lane_bits_) - 1];
      tile.right = panel;
      tile.result = result_ + row * pitch_ + first;
      count == width ? kernel(tile) : multiply_ragged(kernel, tile, height, count, width);
    });
  }

  /// A tile whose width is not a whole number of vectors goes through a temporary.
  static void multiply_ragged(Microkernel<T> kernel, const Tile<T>& tile, std::int64_t height,
                              std::int64_t count, std::int64_t width) {
    std::array<T, kRows * Tile<T>::kMostVectors * 64 / kSize> sums;
    Tile<T> whole = tile;
    whole.result = sums.data();
    whole.result_pitch = width;
    whole.adds = false;
    kernel(whole);
    for (std::int64_t row = 0; row < height; ++row) {
      T* const target = tile.result + row * tile.result_pitch;
      const T* const source = sums.data() + row * width;
      if (!tile.adds) std::copy_n(source, count, target);
#pragma omp simd
      for (std::int64_t i = 0; i < (tile.adds ? count : 0); ++i) target[i] += source[i];
    }
  }

  const Microkernels<T>& microkernels_ = microkernels_for<T>(vector_unit());
  const std::int64_t width_ = microkernels_.lanes * microkernels_.most_vectors;
  const int lane_bits_ = std::countr_zero(static_cast<std::uint64_t>(microkernels_.lanes));
  Matrix<T> left_, right_;
  T* result_;
  std::int64_t pitch_;
  Interval rows_, columns_, ks_;
  int k_blocks_, column_blocks_ = 1;
  Borrowed<runtime::Scratch, Lookahead> scratch_;
  T *packed_ = nullptr, *copied_ = nullptr;
  Lookahead lookahead_;
};

constexpr std::int64_t kColumnGrain = 16;

/// Into how many parts to split the rows among threads. Threads that share columns each pack them,
/// and threads that share rows each load them.
int row_parts(const runtime::Matmul& matmul, int threads) {
  constexpr double kPacking = 12, kFetching = 6;  // In multiplications, for one element.
  const auto time = [&](int parts) {
    const auto rows = static_cast<double>(divide_up(matmul.rows, parts));
    const auto columns = static_cast<double>(
        divide_up(divide_up(matmul.columns, kColumnGrain), threads / parts) * kColumnGrain);
    return rows * columns + kPacking * columns + kFetching * rows;
  };
  int best = 1;
  for (int parts = 2; parts <= threads; ++parts) {
    if (threads % parts == 0 && time(parts) <= time(best)) best = parts;
  }
  return best;
}

}  // namespace

template <typename T>
void multiply_in_blocks(const runtime::Matmul& matmul, const T* a, const T* b, T* result,
                        int threads) {
  const int down = row_parts(matmul, threads), across = threads / down;
  runtime::parallel_for(threads, [&](int part) {
    const Interval rows = Interval{0, matmul.rows}.part(part / across, down, 1);
    const Interval columns = Interval{0, matmul.columns}.part(part % across, across, kColumnGrain);
    if (rows.size() > 0 && columns.size() > 0)
      BlockedMatmul<T>(matmul, a, b, result, rows, columns).run();
  });
}
template void multiply_in_blocks(const runtime::Matmul&, const float*, const float*, float*, int);
template void multiply_in_blocks(const runtime::Matmul&, const double*, const double*, double*,
                                 int);

}  // namespace frit::cpu
