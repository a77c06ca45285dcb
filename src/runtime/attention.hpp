#pragma once

// Attention in half precision, as a device's own kernels take it.

#include <cstdint>
#include <optional>

#include "frit/dtype.hpp"

namespace frit::runtime {

/// Queries are (batch, heads, queries, width), and keys and values (batch, groups, keys, width).
/// Each output has its two middle axes the other way round, as the next projection wants them.
///
/// The inputs are the queries, keys and values. The outputs are the result, and the statistics: in
/// float32, each query's largest score and the sum of `exp(score - largest)`. For `gradients`, the
/// statistics and the result's cotangent are further inputs, and the outputs are the cotangents of
/// the first three. The mask comes last, and broadcasts to the scores.
///
/// Two numbers follow: how many keys come before the first query, and how many keys are real.
struct Attention {
  DType dtype = bfloat16;
  std::int64_t batch = 1, heads = 1, groups = 1, queries = 1, keys = 1, width = 1;
  double scale = 1;
  bool is_causal = false;
  /// Bools allow, and float32 is added.
  std::optional<DType> mask{};
  bool gradients = false;
};

}  // namespace frit::runtime
