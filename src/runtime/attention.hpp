#pragma once

// Attention, as a device's own implementation takes it.

#include <cstdint>
#include <memory>
#include <optional>

#include "frit/dtype.hpp"

namespace frit::runtime {

class Executable;

/// Queries are (batch, heads, queries, width), and keys and values (batch, groups, keys, width).
/// Each output has its two middle axes the other way round, as the next projection wants them.
///
/// The outputs are the result, and the statistics: each query's largest score and the sum of
/// `exp(score - largest)`, in float32 for a half type. For `gradients`, they are the cotangents of
/// the first three inputs.
///
/// After the inputs below come the counter of each batch element's first draw, if there is dropout,
/// and the mask, which broadcasts to the scores. The numbers are how many keys come before the
/// first query, how many keys are real, and the seed for dropout.
struct Attention {
  enum Input : std::uint8_t {
    kQuery,
    kKey,
    kValue,
    // Only for `gradients`. They lie as the outputs do.
    kStatistics,
    kCotangent,
    kMeans,  ///< Each row's sum of the result times its cotangent. Half types have none.
  };

  DType dtype = bfloat16;
  std::int64_t batch = 1, heads = 1, groups = 1, queries = 1, keys = 1, width = 1, value_width = 1;
  double scale = 1;
  /// The share of the weights to drop.
  double dropout = 0;
  bool is_causal = false;
  /// Whether a key may be hidden from a query. A value with a weight of 0 then has no effect.
  bool may_hide = false;
  /// Bools allow, and floats are added.
  std::optional<DType> mask{};
  bool gradients = false;
  /// For the CPU: a `SoftmaxKernel`.
  std::shared_ptr<Executable> softmax{};

  double kept_factor() const { return dropout == 1 ? 0 : 1 / (1 - dropout); }
};

/// The arguments of the kernel over (query, key) that runs between attention's matmuls. Operands
/// are contiguous along the keys, and each output lies where the input before it does.
struct SoftmaxKernel {
  enum Operand : std::uint8_t {
    kScores,
    kWeights,
    kByWeights,
    kByScores,
    kFlags,  ///< int32, and not 0 where the positions let the query see the key.
    kMask,
    kCounter,  ///< A position.
    // One for each query. The first two are outputs, except for `gradients`.
    kLargest,
    kTotal,
    kMean,
    kOperands,
  };
  enum Scalar : std::uint8_t { kScale, kDropout, kKeptFactor, kSeed, kScalars };

  static constexpr bool is_per_row(Operand operand) { return operand >= kLargest; }
  static constexpr std::size_t kFirstScalar = 2 + 3 * std::size_t{kOperands};
};

}  // namespace frit::runtime
