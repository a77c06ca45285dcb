#pragma once

// Continuing a text, one token at a time.

#include <cstdint>
#include <vector>

#include "model.hpp"

namespace gpt {

using Tokens = std::vector<std::int64_t>;

struct Sampling {
  /// With 0, the likeliest token is always taken.
  double temperature = 1;
  /// Only so many of the likeliest are drawn from; with 0, all.
  std::int64_t top_k = 0;
  /// Of those, only the fewest that have this probability together.
  double top_p = 1;
};

/// A token, drawn by the scores of all.
std::int64_t draw(const Tensor& logits, const Sampling& sampling);

class Generator {
 public:
  /// The prompt has a token at least. About `expected` more will follow.
  Generator(const Model& model, Tokens prompt, std::int64_t expected);

  /// Draws a token and appends it. Once the model's context is full, it forgets the older half.
  std::int64_t next(const Sampling& sampling);

 private:
  const Model& model_;
  Tokens tokens_;
  std::vector<nn::KVCache> caches_;
};

}  // namespace gpt
