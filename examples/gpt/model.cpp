#include "model.hpp"

#include <cmath>
#include <numeric>
#include <stdexcept>

#include "frit/functions.hpp"
#include "frit/views.hpp"

namespace gpt {
namespace {

constexpr double kDeviation = 0.02;

void start_small(const nn::Parameter& weight, double deviation) {
  weight.set(nn::init::normal(weight->shape(), 0, deviation));
}

nn::Linear projection(std::int64_t inputs, std::int64_t outputs, double deviation = kDeviation) {
  nn::Linear layer(inputs, outputs);
  start_small(layer.weight, deviation);
  layer.bias.set(frit::zeros({outputs}));
  return layer;
}

/// Each block adds two of these to the stream, whose variance should not grow with the depth.
nn::Linear back_to_stream(std::int64_t inputs, const Config& config) {
  return projection(inputs, config.width,
                    kDeviation / std::sqrt(2 * static_cast<double>(config.layers)));
}

nn::LayerNorm norm(const Config& config) {
  return nn::LayerNorm(config.width, {.eps = config.epsilon});
}

}  // namespace

Attention::Attention(const Config& config)
    : joint(add("c_attn", projection(config.width, 3 * config.width))),
      output(add("c_proj", back_to_stream(config.width, config))),
      heads_(config.heads),
      dropout_(config.dropout) {
  if (heads_ < 1 || config.width % heads_ != 0) {
    throw std::invalid_argument("a width of " + std::to_string(config.width) +
                                " does not divide into " + std::to_string(heads_) + " heads.");
  }
}

Tensor Attention::operator()(const Tensor& x, nn::KVCache* cache) const {
  const Tensor all = reshape(joint(x), {x.shape()[0], x.shape()[1], 3, heads_, -1});
  const std::vector<Tensor> parts = unstack(permute_dims(all, {2, 0, 3, 1, 4}));
  const Tensor attended = nn::scaled_dot_product_attention(
      parts[0], parts[1], parts[2],
      {.dropout_p = training() ? dropout_ : 0, .is_causal = true, .cache = cache});
  return output(reshape(transpose(attended, 1, 2), x.shape()));
}

FeedForward::FeedForward(const Config& config)
    : hidden(add("c_fc", projection(config.width, 4 * config.width))),
      output(add("c_proj", back_to_stream(4 * config.width, config))) {}

Tensor FeedForward::forward(const Tensor& x) { return output(gelu_tanh(hidden(x))); }

Block::Block(const Config& config)
    : first_norm(add("ln_1", norm(config))),
      attention(add("attn", Attention(config))),
      second_norm(add("ln_2", norm(config))),
      feed_forward(add("mlp", FeedForward(config))),
      dropout(add("drop", nn::Dropout(config.dropout))) {}

Tensor Block::operator()(const Tensor& input, nn::KVCache* cache) const {
  const Tensor x = input + dropout(attention(first_norm(input), cache));
  return x + dropout(feed_forward(second_norm(x)));
}

Model::Model(const Config& own_config)
    : config(own_config),
      tokens_(add("wte", nn::Embedding(config.vocabulary, config.width))),
      positions_(add("wpe", nn::Embedding(config.context, config.width))),
      dropout_(add("drop", nn::Dropout(config.dropout))),
      blocks_(add("h", nn::ModuleList<Block>())),
      last_norm_(add("ln_f", norm(config))) {
  start_small(tokens_.weight, kDeviation);
  start_small(positions_.weight, kDeviation);
  for (std::int64_t i = 0; i < config.layers; ++i) blocks_.push_back(Block(config));
}

Tensor Model::operator()(const Tensor& tokens, std::vector<nn::KVCache>* caches) const {
  std::vector<std::int64_t> places(static_cast<std::size_t>(tokens.shape()[1]));
  std::iota(places.begin(), places.end(), caches != nullptr ? caches->at(0).length() : 0);
  Tensor x =
      dropout_(tokens_(tokens) + positions_(frit::asarray(places, {.device = tokens.device()})));
  for (std::size_t i = 0; i < blocks_.size(); ++i)
    x = blocks_[i](x, caches != nullptr ? &caches->at(i) : nullptr);
  return last_norm_(x);
}

Tensor Model::logits(const Tensor& hidden) const { return nn::linear(hidden, tokens_.weight); }

}  // namespace gpt
