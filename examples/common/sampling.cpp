#include "sampling.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "frit/elementwise.hpp"
#include "frit/index.hpp"
#include "frit/reduction.hpp"
#include "frit/sorting.hpp"

namespace common {
namespace {

using frit::Tensor;

/// How many of the likeliest tokens surely have `top_p` together, so that the rest need no sorting.
/// It is a power of two, since each new count takes a new plan.
std::int64_t enough_for(const Tensor& shares, double top_p) {
  // All shares below this make up less than half of what may be left out.
  const double least = (1 - top_p) / 2 / static_cast<double>(shares.size());
  return static_cast<std::int64_t>(std::bit_ceil(sum(shares >= least).item<std::uint64_t>()));
}

}  // namespace

std::int64_t draw(const Tensor& logits, const Sampling& sampling,
                  frit::random::Generator generator) {
  if (sampling.temperature == 0) return argmax(logits).item<std::int64_t>();
  const Tensor scores = (logits - max(logits)) / sampling.temperature;
  const bool takes_all = sampling.top_k == 0;
  if (takes_all && sampling.top_p == 1)
    return frit::random::categorical(scores, {.generator = generator}).item<std::int64_t>();
  const Tensor all_shares = takes_all ? softmax(scores) : Tensor();
  const std::int64_t count =
      std::min(takes_all ? enough_for(all_shares, sampling.top_p) : sampling.top_k, scores.size());
  const auto [best, tokens] = topk(scores, count);
  const Tensor shares = takes_all ? all_shares[tokens] : softmax(best);
  const Tensor is_needed = cumulative_sum(shares) - shares <= sampling.top_p;
  const Tensor kept = where(is_needed, best, -std::numeric_limits<double>::infinity());
  const Tensor place = frit::random::categorical(kept, {.generator = generator});
  // The stream goes on as if all tokens had taken part.
  if (takes_all) generator.advance(static_cast<std::uint64_t>(scores.size() - count));
  return tokens[place].item<std::int64_t>();
}

}  // namespace common
