#include "backends/cpu/engine/matrix.hpp"

#include <algorithm>
#include <array>

#include "base/shape.hpp"

namespace frit::cpu {
namespace {

/// What takes two moves goes through so many rows and bytes at a time.
constexpr std::int64_t kStagedRows = 16, kStagedBytes = 1024;

struct Staging {
  static constexpr std::int64_t kPitch = kStagedBytes + kCacheLine;
  Rows rows() { return {bytes.data(), kPitch}; }

  alignas(kCacheLine) std::array<std::byte, kStagedRows * kPitch> bytes;
};

/// Calls `body(row, column, rows, columns, copy)` with a copy of each part of the matrix.
void for_staged(const Microkernels& kernels, const Matrix& matrix, std::int64_t rows,
                std::int64_t columns, const auto& body) {
  Staging staging;
  const std::int64_t most = kStagedBytes / kernels.size;
  for (std::int64_t row = 0; row < rows; row += kStagedRows) {
    for (std::int64_t column = 0; column < columns; column += most) {
      const std::int64_t height = std::min(kStagedRows, rows - row);
      const std::int64_t width = std::min(most, columns - column);
      copy_matrix(kernels, matrix.at(row, column), height, width, staging.rows());
      body(row, column, height, width, staging.rows());
    }
  }
}

/// Within one block of K.
void pack_block(const Microkernels& kernels, const Matrix& matrix, std::int64_t k,
                std::int64_t columns, Rows first, std::int64_t panel_step) {
  const std::int64_t size = kernels.size, width = kernels.width;
  const auto panel_of = [&](std::int64_t column) {
    return first.at(0, column / width * panel_step);
  };
  if (const std::int64_t vector = kernels.lanes * size; columns % kernels.lanes != 0) {
    const Rows last = panel_of(columns).at(0, (columns % width & -kernels.lanes) * size);
    for (std::int64_t row = 0; row < k; ++row)
      std::fill_n(last.at(row, 0).data, vector, std::byte{});
  }
  if (!matrix.has_contiguous_rows()) {
    for (std::int64_t column = 0; column < columns; column += width)
      copy_matrix(kernels, matrix.at(0, column), k, std::min(width, columns - column),
                  panel_of(column));
  } else if (matrix.source == nullptr) {
    kernels.reading(matrix.dtype)
        .copy(
            {matrix.data(), matrix.row_stride, 0, k, columns, first.data, first.pitch, panel_step});
  } else {
    for_staged(
        kernels, matrix, k, columns,
        [&](auto row, auto column, auto height, auto count, Rows copy) {
          kernels.readings[0].copy({copy.data, copy.pitch, 0, height, count,
                                    panel_of(column).at(row, 0).data, first.pitch, panel_step});
        });
  }
}

}  // namespace

Lookahead Matrix::lookahead(std::int64_t rows, std::int64_t columns, std::int64_t steps) const {
  if (source != nullptr) return {};
  if (has_contiguous_rows() && row_stride == columns * column_stride)
    return {data(), 1, rows * row_stride, 0, steps};
  if (has_contiguous_rows()) return {data(), rows, columns * column_stride, row_stride, steps};
  return has_contiguous_columns() ? transposed().lookahead(columns, rows, steps) : Lookahead();
}

Panels Panels::layout(const Microkernels& kernels, std::int64_t k, std::int64_t columns,
                      const std::byte* memory) {
  const std::int64_t k_step =
      std::min(kernels.width, kernels.whole_vectors(columns)) * kernels.size;
  const std::int64_t panel_step = scratch_pitch(std::min(k, kBlock) * k_step);
  return {memory, k_step, panel_step, divide_up(columns, kernels.width) * panel_step};
}

Panels Panels::in_place(const Microkernels& kernels, const Matrix& matrix) {
  return {matrix.data(), matrix.row_stride, kernels.width * kernels.size,
          kBlock * matrix.row_stride};
}

std::int64_t Panels::bytes(std::int64_t k) const { return divide_up(k, kBlock) * block_step; }

Lookahead Panels::lookahead(const Microkernels& kernels, std::int64_t k, std::int64_t columns,
                            std::int64_t steps) const {
  return {data, divide_up(k, kBlock), divide_up(columns, kernels.width) * panel_step, block_step,
          steps};
}

void copy_matrix(const Microkernels& kernels, const Matrix& matrix, std::int64_t rows,
                 std::int64_t columns, Rows target) {
  const bool by_rows = matrix.has_contiguous_rows();
  if (matrix.source != nullptr && by_rows)
    return matrix.source->read(matrix.offset, rows, columns, target);
  if (!by_rows && matrix.has_contiguous_columns() && !matrix.is_plain()) {
    return for_staged(
        kernels, matrix.transposed(), columns, rows,
        [&](auto column, auto row, auto width, auto height, Rows copy) {
          kernels.transpose({copy.data, kernels.size, copy.pitch, height, width,
                             target.at(row, column * kernels.size).data, target.pitch});
        });
  }
  const Microkernels::Reading& reading = kernels.reading(matrix.dtype);
  if (columns == 1 && target.pitch == kernels.size && matrix.has_contiguous_columns())
    return reading.copy({matrix.data(), 0, 0, 1, rows, target.data, 0});
  const auto move = by_rows                           ? reading.copy
                    : matrix.has_contiguous_columns() ? kernels.transpose
                                                      : reading.gather;
  move({matrix.data(), matrix.row_stride, matrix.column_stride, rows, columns, target.data,
        target.pitch});
}

void pack(const Microkernels& kernels, const Matrix& matrix, std::int64_t k, std::int64_t columns,
          const Panels& panels, std::int64_t first) {
  for (std::int64_t done = 0; done < k;) {
    const std::int64_t count = std::min(k - done, kBlock - (first + done) % kBlock);
    const Rows target{const_cast<std::byte*>(panels.data) + panels.offset_of(first + done),
                      panels.k_step};
    pack_block(kernels, matrix.at(done, 0), count, columns, target, panels.panel_step);
    done += count;
  }
}

}  // namespace frit::cpu
