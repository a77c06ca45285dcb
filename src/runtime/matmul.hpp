#pragma once

// Matmuls as the CPU's engine and vendors' libraries take them.

#include <array>
#include <cstdint>
#include <optional>

#include "base/layout.hpp"
#include "frit/dtype.hpp"

namespace frit::runtime {

/// How BLAS is told where a row-major matrix's elements are.
struct BlasMatrix {
  bool transposed;
  std::int64_t leading;
};

/// Nothing if BLAS cannot describe these strides.
std::optional<BlasMatrix> as_blas_matrix(std::int64_t rows, std::int64_t columns,
                                         std::int64_t row_stride, std::int64_t column_stride);

/// A batch of matmuls with a contiguous result. For a library, BLAS can describe both operands.
struct Matmul {
  DType dtype = float32;
  Shape batch;
  /// K is the extent of the summed axis.
  std::int64_t rows = 0, columns = 0, k = 0;
  /// Over the batch axes and then (rows, k), and (k, columns).
  Strides a, b;
  /// The operands' own dtypes. On the CPU, those of a float32 matmul may be half types.
  std::array<DType, 2> stored{dtype, dtype};

  BlasMatrix left() const;
  BlasMatrix right() const;
  /// Where the operand with these strides has its matrix for a row-major position in the batch.
  std::int64_t offset_of(std::int64_t position, const Strides& strides) const;
};

}  // namespace frit::runtime
