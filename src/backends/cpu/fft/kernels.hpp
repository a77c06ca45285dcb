#pragma once

// The innermost loops of a Fourier transform, for one dtype and one vector unit. Each lane has a
// column of its own. Strides are in bytes.

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/fft.hpp"

namespace frit::cpu {

/// Complex numbers in memory.
struct ComplexColumns {
  std::byte* data;
  std::int64_t column_stride, row_stride;
};

/// Some of a pass's columns.
struct ColumnTransforms {
  ComplexColumns input, output, twiddles;
  std::int64_t columns;
  const runtime::FftPass* pass;
  /// The passes whose stages a column goes through: that one, or the two that it joins.
  std::span<const runtime::FftPass> parts;
  const std::byte* table;
  bool is_inverse;
  double scale;
  /// Room for two vectors for each element of a column.
  std::byte* work;
};

/// Pairs of elements for `fft_steps::untangle`.
struct Untangling {
  ComplexColumns low_input, high_input, low_output, high_output, twiddles;
  std::int64_t rows, columns;
  bool is_inverse;
  /// Whether the inputs' imaginary parts count as zero.
  bool inputs_are_real;
};

struct FftKernels {
  std::int64_t lanes;
  void (*transform)(const ColumnTransforms&);
  void (*untangle)(const Untangling&);
};

/// For float32 and float64, on each vector unit.
const FftKernels& baseline_fft_kernels(DType dtype);
const FftKernels& avx2_fft_kernels(DType dtype);
const FftKernels& avx512_fft_kernels(DType dtype);

}  // namespace frit::cpu
