#pragma once

// Continuing a text, one token at a time.

#include <cstdint>
#include <vector>

#include "common/sampling.hpp"
#include "model.hpp"

namespace gpt {

using Tokens = std::vector<std::int64_t>;

class Generator {
 public:
  /// The prompt has a token at least. About `expected` more will follow.
  Generator(const Model& model, Tokens prompt, std::int64_t expected);

  /// Draws a token and appends it. Once the model's context is full, it forgets the older half.
  std::int64_t next(const common::Sampling& sampling);

 private:
  const Model& model_;
  Tokens tokens_;
  std::vector<nn::KVCache> caches_;
};

}  // namespace gpt
