#pragma once

// The innermost loops over quantised weights, for one format and one vector unit. All give the
// bits that `runtime::IntegerMatmul` defines. Strides are in bytes.

#include <array>
#include <cstddef>
#include <cstdint>

#include "backends/cpu/microkernels/microkernels.hpp"
#include "runtime/quantized.hpp"

namespace frit::cpu {

inline constexpr int kRoundedRun = runtime::IntegerMatmul::kRoundedRun;

/// A run of activations as integers. It meets one or two of a weight's groups.
struct RoundedRun {
  /// Four to a word.
  std::array<std::uint32_t, kRoundedRun / 4> quads;
  float step;
  /// For each group: what a dot product starts from, to make up for the codes' zero, and the
  /// integers' total times the step.
  std::array<std::uint32_t, 2> starts;
  std::array<float, 2> totals;
};

/// A few rows of x times some of the weight's.
struct IntegerProduct {
  static constexpr std::int64_t kMostRows = 4;

  /// The rows' first runs, then their second ones, and so on.
  const RoundedRun* x;
  std::int64_t runs;
  /// The weight's rows, or a panel's vectors, and the stride between them.
  const std::byte* weight;
  std::int64_t weight_pitch;
  std::byte* result;
  std::int64_t result_pitch;
};

struct QuantizedKernels {
  /// Writes every `stride`-th run of the target.
  void (*round)(const float* x, std::int64_t runs, RoundedRun* target, std::int64_t stride);
  /// One row of x times so many of the weight's, in whole vectors. It reads them in place.
  void (*stream)(const IntegerProduct&, std::int64_t columns);
  /// Unpacks `lanes` rows of a weight to one vector of a panel, with a lane for each.
  void (*unpack)(const std::byte* weight, std::int64_t pitch, std::int64_t runs, std::byte* vector);
  /// By rows, less one. They multiply by a panel.
  std::array<void (*)(const IntegerProduct&), IntegerProduct::kMostRows> tiles;

  /// The weight's rows in a vector and in a panel, and a vector's bytes for each run.
  std::int64_t lanes, width, bytes_per_run;
};

/// Writes so many blocks' values.
using Decoder = void (*)(const std::byte* blocks, std::int64_t count, std::byte* values);

const QuantizedKernels& quantized_kernels_for(const BlockFormat& format);
Decoder decoder_for(const BlockFormat& format);

/// The same for each vector unit, by the format's number.
const QuantizedKernels& baseline_quantized_kernels(std::size_t format);
const QuantizedKernels& neon_dot_quantized_kernels(std::size_t format);
const QuantizedKernels& avx2_quantized_kernels(std::size_t format);
const QuantizedKernels& avx_vnni_quantized_kernels(std::size_t format);
const QuantizedKernels& avx512_vnni_quantized_kernels(std::size_t format);
Decoder baseline_decoder(std::size_t format);
Decoder avx2_decoder(std::size_t format);

}  // namespace frit::cpu
