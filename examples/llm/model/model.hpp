#pragma once

// The decoder that Llama and Qwen 2 and 3 share, with GGUF's names for its weights.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "config.hpp"
#include "frit/nn.hpp"

namespace llm {

namespace nn = frit::nn;
using frit::Tensor;
using Tokens = std::vector<std::int64_t>;

/// The keys and values of one text's tokens so far, for each layer.
using Caches = std::vector<nn::KVCache>;

/// Some consecutive tokens of one text. Without caches, they are its first.
struct Segment {
  std::span<const std::int64_t> tokens;
  Caches* caches = nullptr;
};

/// The segments of a batch lie end to end, as the rows of one matrix. The linear layers take all
/// rows at once, and each segment attends by itself. With no padding, a token's sums are the same
/// whatever else is in the batch, and so are its bits.
using Batch = std::span<const Segment>;

class Block : public nn::Module {
 public:
  Block(const Config& config, const frit::TensorDict& weights, std::size_t number);

  /// With `rows`, it gives only those.
  Tensor operator()(const Tensor& input, Batch batch, const Turns& turns, const Tensor& rows) const;

 private:
  Tensor attend(const Tensor& x, Batch batch, const Turns& turns) const;
  Tensor normalized(const Tensor& x, const nn::Parameter& gain) const;
  nn::Linear& add_linear(const frit::TensorDict& weights, const std::string& name);
  nn::Parameter& add_gain(const frit::TensorDict& weights, const std::string& name);

  std::size_t number_;
  std::int64_t head_width_;
  double epsilon_;
  /// Only Qwen 3 has the last two.
  nn::Parameter &attention_gain_, &feed_forward_gain_, &query_gain_, &key_gain_;
  nn::Linear &query_, &key_, &value_, &output_, &gate_, &up_, &down_;
};

/// Its weights are frozen, and are the given tensors themselves. Its activations are `float32`.
class Model : public nn::Module {
 public:
  Model(Config own_config, const frit::TensorDict& weights);

  /// A row with the last hidden state of each token, or of those whose `rows` are given. The
  /// tokens are added to their caches.
  Tensor operator()(Batch batch, const Tensor& rows = {}) const;

  /// The scores of the token that follows each hidden state.
  Tensor logits(const Tensor& states) const;

  /// Whether the embedding is the output matrix too.
  bool is_tied() const { return !output_.defined(); }

  const Config config;

 private:
  Tensor rates_;
  nn::Parameter &embedding_, &gain_, &output_;
  nn::ModuleList<Block>& blocks_;
};

}  // namespace llm
