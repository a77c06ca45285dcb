// A block of the right operand is packed into panels that stay in the second level of cache, and
// all the rows of the left pass by it, read where they lie. Meanwhile the next block is fetched.

#include "backends/cpu/blocked_matmul.hpp"

#include <algorithm>

#include "backends/cpu/host.hpp"
#include "backends/cpu/microkernels.hpp"
#include "backends/cpu/transpose.hpp"
#include "base/borrowed.hpp"
#include "base/shape.hpp"
#include "runtime/parallel.hpp"
#include "runtime/scratch.hpp"

namespace frit::cpu {
namespace {

/// The blocks' sums are added in turn, so this is part of the order of additions.
constexpr std::int64_t kMostDepth = 384;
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
class Multiplier {
 public:
  Multiplier(const runtime::Matmul& product, const T* a, const T* b, T* result, Interval rows,
             Interval columns)
      : left_(a, product.left()),
        right_(b, product.right()),
        result_(result),
        pitch_(product.columns),
        rows_(rows),
        columns_(columns),
        depths_{0, product.depth},
        depth_blocks_(static_cast<int>(divide_up(product.depth, kMostDepth))) {
    const std::int64_t depth = depths_.part(0, depth_blocks_, kDepthGrain).size();
    const std::int64_t panels = std::max<std::int64_t>(kBlockBytes / kSize / depth / width_, 1);
    column_blocks_ = static_cast<int>(divide_up(columns.size(), panels * width_));
    const std::int64_t packed =
        depth * width_ * std::min(panels, divide_up(columns.size(), width_));
    packed_ = reinterpret_cast<T*>(scratch_->reserve((packed + depth * kRowsPerCopy) * kSize));
    copied_ = packed_ + packed;
  }

  void run() {
    const std::int64_t blocks = std::int64_t{column_blocks_} * depth_blocks_;
    for (std::int64_t number = 0; number < blocks; ++number) {
      const Block current = block(number);
      pack(current);
      lookahead_ = number + 1 < blocks ? lookahead_for(block(number + 1)) : Lookahead();
      multiply(current);
    }
  }

 private:
  static constexpr std::int64_t kSize = sizeof(T), kRows = Tile<T>::kMostRows, kDepthGrain = 16;

  struct Block {
    Interval depths, columns;
  };

  Block block(std::int64_t number) const {
    return {depths_.part(number % depth_blocks_, depth_blocks_, kDepthGrain),
            columns_.part(number / depth_blocks_, column_blocks_, width_)};
  }

  /// Calls `f(first column, columns, width with padding, packed elements)` for each.
  void for_panels(const Block& block, const auto& f) const {
    T* panel = packed_;
    for (std::int64_t first = block.columns.begin; first < block.columns.end; first += width_) {
      const std::int64_t count = std::min(width_, block.columns.end - first);
      f(first, count, (count + kernels_.lanes - 1) & -kernels_.lanes, panel);
      panel += width_ * block.depths.size();
    }
  }

  void pack(const Block& block) const {
    const std::int64_t depth = block.depths.size();
    for_panels(block, [&](std::int64_t first, std::int64_t count, std::int64_t width, T* panel) {
      const T* source = right_.at(block.depths.begin, first);
      if (count < width) std::fill_n(panel, depth * width, T{});
      if (right_.column_stride != 1)
        return transpose(kSize, source, right_.column_stride, depth, count, panel, width);
      for (std::int64_t k = 0; k < depth; ++k)
        std::copy_n(source + k * right_.row_stride, count, panel + k * width);
    });
  }

  /// At the pace that gets all of it by the time that one block is done.
  Lookahead lookahead_for(const Block& next) const {
    constexpr std::int64_t kFastestPace = 16;
    const std::int64_t lines = Tile<T>::kDepthPerStep * width_ * kSize / Lookahead::kLine;
    const std::int64_t pace = std::min(lines * kRows / rows_.size() + 1, kFastestPace);
    const bool transposed = right_.column_stride != 1;
    return {right_.at(next.depths.begin, next.columns.begin),
            (transposed ? next.columns : next.depths).size(),
            (transposed ? next.depths : next.columns).size() * kSize + Lookahead::kLine - kSize,
            std::max(right_.row_stride, right_.column_stride) * kSize, static_cast<int>(pace)};
  }

  void multiply(const Block& block) {
    // Far apart, its lines would crowd into a few of the cache's sets.
    const bool copies = left_.column_stride * kSize > 512 && block.columns.size() > width_;
    for (std::int64_t first = rows_.begin; first < rows_.end; first += kRowsPerCopy) {
      const std::int64_t count = std::min(kRowsPerCopy, rows_.end - first);
      Tile<T> tile{.left = left_.at(first, block.depths.begin),
                   .row_stride = left_.row_stride,
                   .depth_stride = left_.column_stride,
                   .right = nullptr,
                   .depth = block.depths.size(),
                   .result = nullptr,
                   .result_pitch = pitch_,
                   .adds = block.depths.begin > 0,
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
    for (std::int64_t k = 0; k < tile.depth; ++k)
      std::copy_n(tile.left + k * tile.depth_stride, rows, copied_ + k * kRowsPerCopy);
    tile.left = copied_;
    tile.depth_stride = kRowsPerCopy;
  }

  void multiply_rows(const Block& block, Tile<T>& tile, std::int64_t row,
                     std::int64_t height) const {
    for_panels(block, [&](std::int64_t first, std::int64_t count, std::int64_t width, T* panel) {
      const auto kernel = kernels_.kernels[height - 1][(width >> lane_bits_) - 1];
      tile.right = panel;
      tile.result = result_ + row * pitch_ + first;
      count == width ? kernel(tile) : multiply_ragged(kernel, tile, height, count, width);
    });
  }

  /// A tile that ends within a vector goes through memory of its own.
  static void multiply_ragged(typename TileKernels<T>::Kernel kernel, const Tile<T>& tile,
                              std::int64_t height, std::int64_t count, std::int64_t width) {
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

  const TileKernels<T>& kernels_ = tile_kernels<T>(vector_unit());
  const std::int64_t width_ = kernels_.lanes * kernels_.most_vectors;
  const int lane_bits_ = std::countr_zero(static_cast<std::uint64_t>(kernels_.lanes));
  Matrix<T> left_, right_;
  T* result_;
  std::int64_t pitch_;
  Interval rows_, columns_, depths_;
  int depth_blocks_, column_blocks_ = 1;
  Borrowed<runtime::Scratch, Lookahead> scratch_;
  T *packed_ = nullptr, *copied_ = nullptr;
  Lookahead lookahead_;
};

constexpr std::int64_t kColumnGrain = 16;

/// Into how many parts the threads cut the rows. Those that share columns each pack them, and those
/// that share rows each fetch them.
int row_parts(const runtime::Matmul& product, int threads) {
  constexpr double kPacking = 12, kFetching = 6;  // In multiplications, for one element.
  const auto time = [&](int parts) {
    const auto rows = static_cast<double>(divide_up(product.rows, parts));
    const auto columns = static_cast<double>(
        divide_up(divide_up(product.columns, kColumnGrain), threads / parts) * kColumnGrain);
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
void multiply_in_blocks(const runtime::Matmul& product, const T* a, const T* b, T* result,
                        int threads) {
  const int down = row_parts(product, threads), across = threads / down;
  runtime::parallel_for(threads, [&](int part) {
    const Interval rows = Interval{0, product.rows}.part(part / across, down, 1);
    const Interval columns = Interval{0, product.columns}.part(part % across, across, kColumnGrain);
    if (rows.size() > 0 && columns.size() > 0)
      Multiplier<T>(product, a, b, result, rows, columns).run();
  });
}
template void multiply_in_blocks(const runtime::Matmul&, const float*, const float*, float*, int);
template void multiply_in_blocks(const runtime::Matmul&, const double*, const double*, double*,
                                 int);

}  // namespace frit::cpu
