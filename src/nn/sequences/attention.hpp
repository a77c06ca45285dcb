#pragma once

#include <string_view>

#include "frit/nn/attention.hpp"
#include "internal/attention.hpp"

namespace frit::nn {

/// `scaled_dot_product_attention`, with its weights if they are wanted.
Attended attend(std::string_view op, const Tensor& query, const Tensor& key, const Tensor& value,
                const AttentionOptions& options, bool wants_weights);

/// A cache only grows, so a backward pass can read any earlier step's keys and values from its
/// latest ones. History then keeps no old version, and the cache is still written in place.
struct CacheRecall {
  /// For what `padded` gives now. It is null under `vmap` and `checkpoint`.
  static internal::Recall of(KVCache& cache);
};

}  // namespace frit::nn
