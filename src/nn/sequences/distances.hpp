#pragma once

// A sliding window and ALiBi, which go by how far a key is from a query.

#include <vector>

#include "frit/nn/attention.hpp"
#include "internal/attention.hpp"

namespace frit::nn {

/// Throws unless the window and the slopes suit so many heads.
void check_distances(std::string_view op, const AttentionOptions& options, std::int64_t heads);

/// The weighing's mask with the window and the slopes in it. Without a mask of the user's, that
/// takes memory only for each distance.
Tensor with_distances(const internal::Weighing& weighing, const AttentionOptions& options,
                      const internal::AttentionInputs& inputs);

/// Some queries, and the keys that their windows reach.
struct Band {
  std::int64_t first_query, queries, first_key, keys;
};

/// Bands that cover all the queries. Where one starts among the keys depends only on its queries'
/// positions, so a token's sums are the same in a prompt and in decoding.
std::vector<Band> bands_of(const AttentionOptions& options, std::int64_t earlier,
                           std::int64_t queries, std::int64_t keys);

}  // namespace frit::nn
