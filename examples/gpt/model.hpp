#pragma once

// GPT-2's architecture at any size, with the names that its published weights have.

#include <cstdint>
#include <vector>

#include "frit/nn.hpp"

namespace gpt {

namespace nn = frit::nn;
using frit::Tensor;

struct Config {
  std::int64_t vocabulary = 0;
  /// The most positions that it can see.
  std::int64_t context = 0;
  std::int64_t width = 0, layers = 0, heads = 0;
  double dropout = 0, epsilon = 1e-5;
};

class Attention : public nn::Module {
 public:
  explicit Attention(const Config& config);
  Tensor operator()(const Tensor& x, nn::KVCache* cache) const;

  nn::Linear &joint, &output;

 private:
  std::int64_t heads_;
  double dropout_;
};

class FeedForward : public nn::Layer {
 public:
  explicit FeedForward(const Config& config);
  Tensor forward(const Tensor& x) override;

  nn::Linear &hidden, &output;
};

class Block : public nn::Module {
 public:
  explicit Block(const Config& config);
  Tensor operator()(const Tensor& input, nn::KVCache* cache) const;

  nn::LayerNorm& first_norm;
  Attention& attention;
  nn::LayerNorm& second_norm;
  FeedForward& feed_forward;
  nn::Dropout& dropout;
};

class Model : public nn::Module {
 public:
  explicit Model(const Config& own_config);

  /// The last hidden states for tokens of shape (batch, length). With a cache for each layer, they
  /// follow the tokens that those have seen.
  Tensor operator()(const Tensor& tokens, std::vector<nn::KVCache>* caches = nullptr) const;

  /// The scores of the token that follows each hidden state.
  Tensor logits(const Tensor& hidden) const;

  const Config config;

 private:
  nn::Embedding &tokens_, &positions_;
  nn::Dropout& dropout_;
  nn::ModuleList<Block>& blocks_;
  nn::LayerNorm& last_norm_;
};

}  // namespace gpt
