#include "generator.hpp"

#include <algorithm>
#include <limits>

#include "frit/index.hpp"
#include "frit/sorting.hpp"
#include "frit/views.hpp"

namespace gpt {

std::int64_t draw(const Tensor& logits, const Sampling& sampling) {
  if (sampling.temperature == 0) return argmax(logits).item<std::int64_t>();
  const Tensor scores = (logits - max(logits)) / sampling.temperature;
  if (sampling.top_k == 0 && sampling.top_p == 1)
    return frit::random::categorical(scores).item<std::int64_t>();
  const std::int64_t count = sampling.top_k == 0 ? scores.size() : sampling.top_k;
  const auto [best, tokens] = topk(scores, std::min(count, scores.size()));
  const Tensor shares = softmax(best);
  const Tensor is_needed = cumulative_sum(shares) - shares <= sampling.top_p;
  const Tensor kept = where(is_needed, best, -std::numeric_limits<double>::infinity());
  return tokens[frit::random::categorical(kept)].item<std::int64_t>();
}

Generator::Generator(const Model& model, Tokens prompt, std::int64_t expected)
    : model_(model),
      tokens_(std::move(prompt)),
      caches_(static_cast<std::size_t>(model.config.layers),
              nn::KVCache(std::min(std::ssize(tokens_) + expected, model.config.context))) {}

std::int64_t Generator::next(const Sampling& sampling) {
  const frit::no_grad untracked;
  if (const std::int64_t context = model_.config.context; std::ssize(tokens_) > context) {
    tokens_.erase(tokens_.begin(), tokens_.end() - (context + 1) / 2);
    for (nn::KVCache& cache : caches_) cache.clear();
  }
  const Tokens unseen(tokens_.begin() + caches_[0].length(), tokens_.end());
  const Tensor last = model_(expand_dims(frit::asarray(unseen), 0), &caches_)[{0, -1}];
  return tokens_.emplace_back(draw(model_.logits(last), sampling));
}

}  // namespace gpt
