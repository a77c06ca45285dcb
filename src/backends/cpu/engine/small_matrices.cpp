// A run of small matrices is transposed, so that each of their elements becomes a row with a lane
// for each matrix. A dot product is such a batch too, of its blocks.

#include <algorithm>

#include "backends/cpu/engine/matmul.hpp"

namespace frit::cpu {
namespace {

/// A matrix's elements, with any gaps between them.
struct Span {
  Span(const Matrix& matrix, std::int64_t rows, std::int64_t columns)
      : row_stride(rows == 1 ? 0 : matrix.row_stride / element_bytes(matrix.dtype)),
        column_stride(columns == 1 ? 0 : matrix.column_stride / element_bytes(matrix.dtype)),
        length((rows - 1) * row_stride + (columns - 1) * column_stride + 1),
        is_dense(matrix.source == nullptr && row_stride >= 0 && column_stride >= 0 &&
                 length <= 2 * rows * columns) {}

  std::int64_t row_stride, column_stride, length;
  bool is_dense;
};

class SmallMatrices {
 public:
  SmallMatrices(const Microkernels& kernels, const Batch& batch)
      : kernels_(kernels),
        batch_(batch),
        one_(batch.first),
        left_(one_.left, one_.rows, one_.k),
        right_(one_.right, one_.k, one_.columns) {
    constexpr std::int64_t kBytesInL1 = 24 << 10, kMostAtOnce = 256;
    const std::int64_t grain = Tile::kMostVectors * kernels.lanes;
    at_once_ = std::clamp(kBytesInL1 / kernels.size / scratch_rows() / grain * grain, grain,
                          std::max(kMostAtOnce, grain));
    pitch_ = scratch_pitch(at_once_ * kernels.size);
  }

  void run(std::int64_t begin, std::int64_t end, const Output& output) const {
    const Borrowed<runtime::Scratch, SmallMatrices> scratch;
    const Rows memory{scratch->reserve(scratch_rows() * pitch_), pitch_};
    const std::int64_t run = batch_.extents.back(), size = kernels_.size;
    for (std::int64_t item = begin, count = 0; item < end; item += count) {
      count = std::min({at_once_, end - item, run - item % run});
      const Matrix sums = multiply_run(item, count, memory);
      const runtime::FinishedTile tile{item * one_.rows, count * one_.rows, 0, one_.columns};
      output.write(kernels_, tile, [&](Rows place) {
        const Rows by_item{place.data, one_.rows * place.pitch};
        if (place.pitch == one_.columns * size)
          return copy_matrix(kernels_, sums, count, one_.rows * one_.columns, by_item);
        for (std::int64_t row = 0; row < one_.rows; ++row)
          copy_matrix(kernels_, sums.at(0, row * one_.columns), count, one_.columns,
                      by_item.at(0, row * place.pitch));
      });
    }
  }

 private:
  std::int64_t scratch_rows() const {
    return left_.length + right_.length + one_.rows * one_.columns;
  }

  void turn(Matrix first, std::int64_t stride, const Span& span, std::int64_t count,
            Rows target) const {
    first.row_stride = element_bytes(first.dtype);
    first.column_stride = stride;
    copy_matrix(kernels_, first, span.length, count, target);
  }

  /// The results, with a row for each matrix.
  Matrix multiply_run(std::int64_t item, std::int64_t count, Rows left) const {
    const Product first = batch_[item];
    const Rows right = left.at(left_.length, 0), sums = right.at(right_.length, 0);
    turn(first.left, batch_.left.back(), left_, count, left);
    turn(first.right, batch_.right.back(), right_, count, right);
    const Segment segment{0, 0, one_.k};
    Tile tile{{},
              {},
              nullptr,
              left_.column_stride * pitch_,
              right_.row_stride * pitch_,
              kernels_.width * kernels_.size,
              {&segment, 1},
              false};
    const Tiling tiling(one_.rows);
    for (std::int64_t column = 0; column < one_.columns; ++column) {
      tile.right = right.at(column * right_.column_stride, 0).data;
      for (std::int64_t number = 0; number < tiling.count; ++number) {
        for (std::int64_t i = 0, row = tiling.begin(number); i < tiling.height(number);
             ++i, ++row) {
          tile.left[i] = left.at(row * left_.row_stride, 0).data;
          tile.result[i] = sums.at(row * one_.columns + column, 0).data;
        }
        kernels_.multiply(tile, tiling.height(number), kernels_.whole_vectors(count),
                          Left::kLanewise);
      }
    }
    return Matrix::of(sums, widened(one_.left.dtype)).transposed();
  }

  const Microkernels& kernels_;
  const Batch& batch_;
  const Product& one_;
  Span left_, right_;
  std::int64_t at_once_ = 0, pitch_ = 0;
};

}  // namespace

bool are_small(const Microkernels& kernels, const Batch& batch) {
  constexpr std::int64_t kMostElements = 640, kMostResults = 160;
  const auto& [left, right, rows, columns, k, packed] = batch.first;
  return !batch.extents.empty() && batch.extents.back() >= kernels.lanes && k <= kBlock &&
         (rows + columns) * k <= kMostElements && rows * columns <= kMostResults &&
         Span(left, rows, k).is_dense && Span(right, k, columns).is_dense;
}

void multiply_small(const Microkernels& kernels, const Batch& batch, const Output& output) {
  const SmallMatrices matrices(kernels, batch);
  runtime::share_out(
      batch.count(), kernels.width, batch.time(kernels),
      [&](std::int64_t begin, std::int64_t end) { matrices.run(begin, end, output); });
}

}  // namespace frit::cpu
