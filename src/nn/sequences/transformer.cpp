#include "frit/nn/transformer.hpp"

namespace frit::nn {

MultiheadAttention& TransformerLayer::add_attention(std::string name, std::int64_t d_model,
                                                    std::int64_t nhead) {
  return add(std::move(name), MultiheadAttention(d_model, nhead,
                                                 {.dropout = options_.dropout,
                                                  .bias = options_.bias,
                                                  .batch_first = options_.batch_first,
                                                  .dtype = options_.dtype,
                                                  .device = options_.device}));
}

Linear& TransformerLayer::add_linear(std::string name, std::int64_t inputs, std::int64_t outputs) {
  return add(std::move(name),
             Linear(inputs, outputs, {options_.bias, options_.dtype, options_.device}));
}

LayerNorm& TransformerLayer::add_norm(std::string name, std::int64_t d_model) {
  return add(std::move(name), LayerNorm(d_model, {options_.layer_norm_eps, true, options_.bias,
                                                  options_.dtype, options_.device}));
}

Tensor TransformerLayer::dropped(const Tensor& x) const {
  return dropout(x, options_.dropout, {.training = training()});
}

Tensor TransformerLayer::residual(const Tensor& x, LayerNorm& norm,
                                  const std::function<Tensor(const Tensor&)>& block) const {
  return options_.norm_first ? x + dropped(block(norm(x))) : norm(x + dropped(block(x)));
}

Tensor TransformerLayer::attend(const Tensor& x, LayerNorm& norm,
                                const MultiheadAttention& attention, const Tensor& memory,
                                const TransformerMasks& masks) const {
  return residual(x, norm, [&](const Tensor& query) {
    const Tensor& source = memory.defined() ? memory : query;
    return attention(query, source, source,
                     {.key_padding_mask = masks.key_padding_mask,
                      .need_weights = false,
                      .attn_mask = masks.mask,
                      .is_causal = masks.is_causal})
        .output;
  });
}

Tensor TransformerLayer::feed_forward(const Tensor& x, LayerNorm& norm, Linear& first,
                                      Linear& second) const {
  return residual(x, norm,
                  [&](const Tensor& y) { return second(dropped(options_.activation(first(y)))); });
}

TransformerEncoderLayer::TransformerEncoderLayer(std::int64_t d_model, std::int64_t nhead,
                                                 TransformerOptions options)
    : TransformerLayer(std::move(options)),
      self_attn(add_attention("self_attn", d_model, nhead)),
      linear1(add_linear("linear1", d_model, dim_feedforward())),
      linear2(add_linear("linear2", dim_feedforward(), d_model)),
      norm1(add_norm("norm1", d_model)),
      norm2(add_norm("norm2", d_model)) {}

Tensor TransformerEncoderLayer::forward(const Tensor& src, const TransformerMasks& masks) const {
  return feed_forward(attend(src, norm1, self_attn, {}, masks), norm2, linear1, linear2);
}

TransformerDecoderLayer::TransformerDecoderLayer(std::int64_t d_model, std::int64_t nhead,
                                                 TransformerOptions options)
    : TransformerLayer(std::move(options)),
      self_attn(add_attention("self_attn", d_model, nhead)),
      multihead_attn(add_attention("multihead_attn", d_model, nhead)),
      linear1(add_linear("linear1", d_model, dim_feedforward())),
      linear2(add_linear("linear2", dim_feedforward(), d_model)),
      norm1(add_norm("norm1", d_model)),
      norm2(add_norm("norm2", d_model)),
      norm3(add_norm("norm3", d_model)) {}

Tensor TransformerDecoderLayer::forward(const Tensor& tgt, const Tensor& memory,
                                        const TransformerMasks& tgt_masks,
                                        const TransformerMasks& memory_masks) const {
  const Tensor x = attend(tgt, norm1, self_attn, {}, tgt_masks);
  return feed_forward(attend(x, norm2, multihead_attn, memory, memory_masks), norm3, linear1,
                      linear2);
}

}  // namespace frit::nn
