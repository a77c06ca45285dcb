#pragma once

// Operands as they are stored, and the copies that microkernels read. Strides are in bytes.

#include <cstddef>
#include <cstdint>

#include "backends/cpu/microkernels/microkernels.hpp"
#include "ir/core/program.hpp"

namespace frit::cpu {

/// The terms in one chain of a sum.
inline constexpr std::int64_t kBlock = ir::kContractBlock;

/// Contiguous rows to write.
struct Rows {
  std::byte* data;
  std::int64_t pitch;

  Rows at(std::int64_t row, std::int64_t bytes) const {
    return {data + row * pitch + bytes, pitch};
  }
};

/// A row-major matrix whose elements are looked up, such as a convolution's windows.
class VirtualMatrix {
 public:
  /// Copies the rectangle that would begin so many bytes into the matrix.
  virtual void read(std::int64_t offset, std::int64_t rows, std::int64_t columns,
                    Rows target) const = 0;

 protected:
  ~VirtualMatrix() = default;
};

struct Matrix {
  const std::byte* base = nullptr;
  /// It may be a half type where the sums are float32.
  DType dtype = float32;
  std::int64_t row_stride = 0, column_stride = 0;
  std::int64_t offset = 0;
  /// In place of `base`.
  const VirtualMatrix* source = nullptr;

  static Matrix of(Rows rows, DType dtype) {
    return {rows.data, dtype, rows.pitch, element_bytes(dtype)};
  }

  const std::byte* data() const { return base + offset; }
  Matrix moved(std::int64_t bytes) const {
    return {base, dtype, row_stride, column_stride, offset + bytes, source};
  }
  Matrix at(std::int64_t row, std::int64_t column) const {
    return moved(row * row_stride + column * column_stride);
  }
  Matrix transposed() const { return {base, dtype, column_stride, row_stride, offset, source}; }

  bool has_contiguous_rows() const { return column_stride == element_bytes(dtype); }
  bool has_contiguous_columns() const { return row_stride == element_bytes(dtype); }
  /// Whether microkernels can read its elements where they are.
  bool is_plain() const { return source == nullptr && !is_half(dtype); }

  /// Fetches its first rows and columns in about so many steps.
  Lookahead lookahead(std::int64_t rows, std::int64_t columns, std::int64_t steps) const;
};

/// A right operand as tiles read it: blocks of K, each cut into panels of columns.
struct Panels {
  const std::byte* data = nullptr;
  std::int64_t k_step = 0, panel_step = 0, block_step = 0;

  /// Where packing puts an operand of that size, from `memory` on.
  static Panels layout(const Microkernels& kernels, std::int64_t k, std::int64_t columns,
                       const std::byte* memory = nullptr);
  /// A plain matrix with contiguous rows, which are whole vectors.
  static Panels in_place(const Microkernels& kernels, const Matrix& matrix);

  std::int64_t bytes(std::int64_t k) const;
  std::int64_t offset_of(std::int64_t k) const {
    return k / kBlock * block_step + k % kBlock * k_step;
  }
  /// From the first index of a block and the first column of a panel.
  Panels at(const Microkernels& kernels, std::int64_t k, std::int64_t column) const {
    return {data + offset_of(k) + column / kernels.width * panel_step, k_step, panel_step,
            block_step};
  }

  Lookahead lookahead(const Microkernels& kernels, std::int64_t k, std::int64_t columns,
                      std::int64_t steps) const;
};

/// Copies the matrix's first rows and columns, in the dtype of the sums.
void copy_matrix(const Microkernels& kernels, const Matrix& matrix, std::int64_t rows,
                 std::int64_t columns, Rows target);

/// Writes the matrix's first `k` rows as the panels' rows from `first` on. Zeros fill up the last
/// vector of each.
void pack(const Microkernels& kernels, const Matrix& matrix, std::int64_t k, std::int64_t columns,
          const Panels& panels, std::int64_t first = 0);

/// The bytes for a row of scratch memory: an odd number of cache lines, so that a column does not
/// crowd into a few of the cache's sets.
inline std::int64_t scratch_pitch(std::int64_t bytes) {
  return ((bytes + kCacheLine - 1) / kCacheLine | 1) * kCacheLine;
}

}  // namespace frit::cpu
