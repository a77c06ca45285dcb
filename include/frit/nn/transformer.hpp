#pragma once

// The layers of Vaswani et al.'s transformer, and stacks of them. As in `MultiheadAttention`, a
// bool mask is true where attention is forbidden.

#include <cstdint>
#include <functional>
#include <optional>

#include "frit/functions.hpp"
#include "frit/nn/attention.hpp"
#include "frit/nn/containers.hpp"
#include "frit/nn/norms.hpp"

#pragma GCC visibility push(default)
namespace frit::nn {

/// The options of the transformer's layers.
struct TransformerOptions {
  std::int64_t dim_feedforward = 2048;
  double dropout = 0.1;
  std::function<Tensor(const Tensor&)> activation = relu;
  double layer_norm_eps = 1e-5;
  bool batch_first = false;
  /// Whether each block's input is normalised, and not the sum with its result.
  bool norm_first = false;
  bool bias = true;
  std::optional<DType> dtype{};
  std::optional<Device> device{};
};

/// What one attention may not see. They are as for `MultiheadAttention`.
struct TransformerMasks {
  Tensor mask{}, key_padding_mask{};
  bool is_causal = false;
};

/// What the encoder's and the decoder's layers share.
class TransformerLayer : public Module {
 protected:
  explicit TransformerLayer(TransformerOptions options) : options_(std::move(options)) {}

  MultiheadAttention& add_attention(std::string name, std::int64_t d_model, std::int64_t nhead);
  Linear& add_linear(std::string name, std::int64_t inputs, std::int64_t outputs);
  LayerNorm& add_norm(std::string name, std::int64_t d_model);
  std::int64_t dim_feedforward() const { return options_.dim_feedforward; }

  // Each is a block with its norm, dropout and residual. Without a memory, `x` attends to itself.
  Tensor attend(const Tensor& x, LayerNorm& norm, const MultiheadAttention& attention,
                const Tensor& memory, const TransformerMasks& masks) const;
  Tensor feed_forward(const Tensor& x, LayerNorm& norm, Linear& first, Linear& second) const;

 private:
  Tensor dropped(const Tensor& x) const;
  Tensor residual(const Tensor& x, LayerNorm& norm,
                  const std::function<Tensor(const Tensor&)>& block) const;

  TransformerOptions options_;
};

/// Self-attention, and then a feed-forward network.
class TransformerEncoderLayer : public TransformerLayer {
 public:
  TransformerEncoderLayer(std::int64_t d_model, std::int64_t nhead,
                          TransformerOptions options = {});

  Tensor forward(const Tensor& src, const TransformerMasks& masks = {}) const;
  /// The same as `forward`.
  Tensor operator()(const Tensor& src, const TransformerMasks& masks = {}) const {
    check_not_replaced();
    return forward(src, masks);
  }

  MultiheadAttention& self_attn;
  Linear &linear1, &linear2;
  LayerNorm &norm1, &norm2;
};

/// Self-attention, attention to the encoder's result, and then a feed-forward network.
class TransformerDecoderLayer : public TransformerLayer {
 public:
  TransformerDecoderLayer(std::int64_t d_model, std::int64_t nhead,
                          TransformerOptions options = {});

  Tensor forward(const Tensor& tgt, const Tensor& memory, const TransformerMasks& tgt_masks = {},
                 const TransformerMasks& memory_masks = {}) const;
  /// The same as `forward`.
  Tensor operator()(const Tensor& tgt, const Tensor& memory, const TransformerMasks& tgt_masks = {},
                    const TransformerMasks& memory_masks = {}) const {
    check_not_replaced();
    return forward(tgt, memory, tgt_masks, memory_masks);
  }

  MultiheadAttention &self_attn, &multihead_attn;
  Linear &linear1, &linear2;
  LayerNorm &norm1, &norm2, &norm3;
};

/// So many layers, each with weights of its own, and perhaps a last norm. Use it as
/// `TransformerEncoder` or `TransformerDecoder`. It takes the arguments of one layer.
template <typename Block>
class TransformerStack : public Module {
 public:
  TransformerStack(std::int64_t d_model, std::int64_t nhead, std::size_t num_layers,
                   const TransformerOptions& options = {}, std::optional<LayerNorm> norm = {})
      : norm_(norm ? &add("norm", std::move(*norm)) : nullptr) {
    while (layers.size() < num_layers) layers.push_back(Block(d_model, nhead, options));
  }

  /// For an encoder.
  Tensor operator()(const Tensor& src, const TransformerMasks& masks = {}) const {
    return through_layers(src, masks);
  }
  /// For a decoder.
  Tensor operator()(const Tensor& tgt, const Tensor& memory, const TransformerMasks& tgt_masks = {},
                    const TransformerMasks& memory_masks = {}) const {
    return through_layers(tgt, memory, tgt_masks, memory_masks);
  }
  std::string class_name() const override {
    return std::is_same_v<Block, TransformerEncoderLayer> ? "TransformerEncoder"
                                                          : "TransformerDecoder";
  }

  ModuleList<Block>& layers = add("layers", ModuleList<Block>());

 private:
  Tensor through_layers(Tensor x, const auto&... others) const {
    check_not_replaced();
    for (const Child<Block>& layer : layers) x = layer(x, others...);
    return norm_ != nullptr ? (*norm_)(x) : x;
  }

  LayerNorm* norm_;
};
using TransformerEncoder = TransformerStack<TransformerEncoderLayer>;
using TransformerDecoder = TransformerStack<TransformerDecoderLayer>;

}  // namespace frit::nn
#pragma GCC visibility pop
