#include "generator.hpp"

#include <algorithm>

#include "frit/index.hpp"
#include "frit/views.hpp"

namespace gpt {

Generator::Generator(const Model& model, Tokens prompt, std::int64_t expected)
    : model_(model),
      tokens_(std::move(prompt)),
      caches_(static_cast<std::size_t>(model.config.layers),
              nn::KVCache(std::min(std::ssize(tokens_) + expected, model.config.context))) {}

std::int64_t Generator::next(const common::Sampling& sampling) {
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
