#include "model.hpp"

#include <string>
#include <utility>

#include "frit/autodiff.hpp"
#include "frit/evaluation.hpp"
#include "frit/functions.hpp"
#include "frit/indexing.hpp"
#include "frit/joining.hpp"
#include "frit/views.hpp"

namespace llm {
namespace {

/// In training, a batch with more tokens keeps only each block's input, and computes the rest
/// again.
constexpr std::int64_t kMostRowsKept = 1024;

/// A handle on nothing if there is no such weight.
nn::Parameter frozen(const frit::TensorDict& weights, const std::string& name) {
  if (!weights.contains(name)) return {};
  if (const frit::QuantizedTensor* quantized = weights.quantized(name))
    return nn::Parameter(*quantized);
  const Tensor& weight = weights.at(name);
  if (weight.ndim() > 1) return nn::Parameter(weight, false);
  const Tensor wide = astype(weight, frit::float32);
  eval(wide);
  return nn::Parameter(wide, false);
}

/// From rows to (1, heads, rows, width). A single row needs no transpose, which saves decoding an
/// op.
Tensor by_head(const Tensor& x, std::int64_t width) {
  const std::int64_t rows = x.shape()[0];
  if (rows == 1) return reshape(x, {1, -1, 1, width});
  return transpose(reshape(x, {1, rows, -1, width}), 1, 2);
}

Tensor by_row(const Tensor& x) {
  const std::int64_t rows = x.shape()[2];
  return reshape(rows == 1 ? x : transpose(x, 1, 2), {rows, -1});
}

}  // namespace

Block::Block(const Config& config, const frit::TensorDict& weights, std::size_t number)
    : number_(number),
      head_width_(config.head_width),
      epsilon_(config.epsilon),
      attention_gain_(add_gain(weights, "attn_norm")),
      feed_forward_gain_(add_gain(weights, "ffn_norm")),
      query_gain_(add_gain(weights, "attn_q_norm")),
      key_gain_(add_gain(weights, "attn_k_norm")),
      query_(add_linear(weights, "attn_q")),
      key_(add_linear(weights, "attn_k")),
      value_(add_linear(weights, "attn_v")),
      output_(add_linear(weights, "attn_output")),
      gate_(add_linear(weights, "ffn_gate")),
      up_(add_linear(weights, "ffn_up")),
      down_(add_linear(weights, "ffn_down")) {}

nn::Linear& Block::add_linear(const frit::TensorDict& weights, const std::string& name) {
  const std::string path = "blk." + std::to_string(number_) + "." + name;
  nn::Linear layer{nn::Linear::Blank()};
  layer.weight = frozen(weights, path + ".weight");
  layer.bias = frozen(weights, path + ".bias");
  return add(name, std::move(layer));
}

nn::Parameter& Block::add_gain(const frit::TensorDict& weights, const std::string& name) {
  const std::string own = name + ".weight";
  return add_parameter(own, frozen(weights, "blk." + std::to_string(number_) + "." + own));
}

Tensor Block::normalized(const Tensor& x, const nn::Parameter& gain) const {
  return nn::rms_norm(x, gain->shape(), gain, epsilon_);
}

Tensor Block::attend(const Tensor& x, Batch batch, const Turns& turns) const {
  const auto turned = [&](Tensor heads, const nn::Parameter& gain) {
    if (gain.defined()) heads = normalized(reshape(heads, {x.shape()[0], -1, head_width_}), gain);
    return by_head(turns(heads), head_width_);
  };
  const Tensor queries = turned(query_(x), query_gain_), keys = turned(key_(x), key_gain_);
  const Tensor values = by_head(value_(x), head_width_);
  std::vector<Tensor> attended;
  std::int64_t start = 0;
  for (const Segment& segment : batch) {
    const auto own = [&](const Tensor& all) {
      return batch.size() == 1 ? all : narrow(all, 2, start, std::ssize(segment.tokens));
    };
    nn::KVCache* cache = segment.caches != nullptr ? &segment.caches->at(number_) : nullptr;
    attended.push_back(by_row(
        nn::scaled_dot_product_attention(own(queries), own(keys), own(values),
                                         {.is_causal = true, .enable_gqa = true, .cache = cache})));
    start += std::ssize(segment.tokens);
  }
  return batch.size() == 1 ? attended[0] : concat(attended);
}

Tensor Block::operator()(const Tensor& input, Batch batch, const Turns& turns,
                         const Tensor& rows) const {
  const auto wanted = [&](const Tensor& all) {
    return rows.defined() ? index_select(all, rows) : all;
  };
  const Tensor x =
      wanted(input) + output_(wanted(attend(normalized(input, attention_gain_), batch, turns)));
  const Tensor y = normalized(x, feed_forward_gain_);
  return x + down_(silu(gate_(y)) * up_(y));
}

Model::Model(Config own_config, const frit::TensorDict& weights)
    : config(std::move(own_config)),
      rates_(turning_rates(config.rotary, config.head_width)),
      embedding_(add_parameter("token_embd.weight", frozen(weights, "token_embd.weight"))),
      gain_(add_parameter("output_norm.weight", frozen(weights, "output_norm.weight"))),
      output_(add_parameter("output.weight", frozen(weights, "output.weight"))),
      blocks_(add("blk", nn::ModuleList<Block>())) {
  while (std::ssize(blocks_) < config.layers)
    blocks_.push_back(Block(config, weights, blocks_.size()));
}

Tensor Model::operator()(Batch batch, const Tensor& rows) const {
  Tokens tokens;
  std::vector<float> positions;
  for (const Segment& segment : batch) {
    std::int64_t position = segment.caches != nullptr ? segment.caches->at(0).length() : 0;
    for (const std::int64_t token : segment.tokens) {
      tokens.push_back(token);
      positions.push_back(static_cast<float>(position++));
    }
  }
  const Turns turns(config.rotary, rates_, positions);
  const bool recomputes = batch[0].caches == nullptr && std::ssize(tokens) > kMostRowsKept;
  Tensor x = astype(nn::embedding(frit::asarray(tokens), embedding_), frit::float32);
  for (std::size_t i = 0; i < blocks_.size(); ++i) {
    // Evaluated one by one, all blocks share a plan. That makes a new shape cheap to plan.
    frit::eval(x);
    const auto block = [&](const Tensor& input) {
      return blocks_[i](input, batch, turns, i + 1 == blocks_.size() ? rows : Tensor());
    };
    x = recomputes ? frit::checkpoint(block)(x) : block(x);
  }
  frit::eval(x);
  return x;
}

Tensor Model::logits(const Tensor& states) const {
  return nn::linear(nn::rms_norm(states, {config.width}, gain_, config.epsilon),
                    is_tied() ? embedding_ : output_);
}

}  // namespace llm
