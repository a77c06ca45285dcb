#include <array>
#include <limits>

#include "frit/joining.hpp"
#include "frit/nn/init.hpp"
#include "frit/views.hpp"
#include "nn/sequences/attention.hpp"
#include "nn/spatial/axes.hpp"

namespace frit::nn {
namespace {

constexpr double kNever = -std::numeric_limits<double>::infinity();
constexpr std::string_view kMultihead = "MultiheadAttention";

/// Returns the width.
std::int64_t check_heads(std::int64_t width, std::int64_t heads) {
  at_least(kMultihead, "embed_dim", width, 1);
  if (width % at_least(kMultihead, "num_heads", heads, 1) != 0)
    fail<ValueError>("MultiheadAttention: embed_dim {} does not divide into {} heads.", width,
                     heads);
  return width;
}

/// A mask that is true where attention is forbidden, as what to add to the scores.
Tensor as_addend(const Tensor& mask) {
  if (is_floating(mask.dtype())) return mask;
  if (mask.dtype() != bool_)
    fail<TypeError>("MultiheadAttention: a mask must be bool or floating-point, not {}.",
                    mask.dtype());
  return where(mask, kNever, zeros({}, {float32, mask.device()}));
}

/// Both masks as one, for scores of shape (batch, heads, queries, keys).
Tensor joined_masks(const MultiheadCallOptions& options, const Shape& scores, bool has_batch) {
  const std::int64_t batch = scores[0], queries = scores[2], keys = scores[3];
  Tensor mask;
  if (const Tensor& given = options.attn_mask; given.defined()) {
    const bool is_shared = given.ndim() < 3;
    check_shape_of(kMultihead, "attn_mask", given,
                   is_shared ? Shape{queries, keys} : Shape{batch * scores[1], queries, keys});
    mask = as_addend(is_shared ? given : reshape(given, scores));
  }
  if (const Tensor& given = options.key_padding_mask; given.defined()) {
    check_shape_of(kMultihead, "key_padding_mask", given,
                   has_batch ? Shape{batch, keys} : Shape{keys});
    const Tensor padding = as_addend(reshape(given, {batch, 1, 1, keys}));
    mask = mask.defined() ? mask + padding : padding;
  }
  return mask;
}

/// Appends a key and a value that no mask hides from any of so many queries.
void add_position(Tensor& keys, Tensor& values, AttentionOptions& options, std::int64_t queries,
                  const Tensor& key, const Tensor& value) {
  if (options.cache != nullptr || options.window || options.alibi_slopes.defined()) {
    fail<ValueError>(
        "MultiheadAttention: the key of add_bias_kv or add_zero_attn has no position, so it cannot "
        "go with a cache, a window or alibi_slopes.");
  }
  const Shape shape = keys.shape();
  Tensor& mask = options.attn_mask;
  if (std::exchange(options.is_causal, false)) {
    const Tensor ahead =
        as_addend(triu(ones({queries, shape[2]}, {bool_, keys.device()}), {.k = 1}));
    mask = mask.defined() ? mask + ahead : ahead;
  }
  if (mask.defined()) mask = pad_last(mask, {0}, {1}, {});
  const auto longer = [&](const Tensor& x, const Tensor& more) {
    const Tensor by_head = reshape(astype(more, x.dtype()), {shape[1], 1, shape[3]});
    return concat({x, broadcast_to(by_head, {shape[0], shape[1], 1, shape[3]})}, {.axis = 2});
  };
  keys = longer(keys, key);
  values = longer(values, value);
}

std::vector<Tensor> in_thirds(const Tensor& x) {
  return x.defined() ? split(x, 3) : std::vector<Tensor>(3);
}

/// The layer's projection of the queries, the keys or the values, for an `i` of 0, 1 or 2. `thirds`
/// are those of `in_proj_weight`, or of its bytes if it is quantised.
Tensor projection_of(const MultiheadAttention& layer, std::size_t i, const Tensor& x,
                     const std::vector<Tensor>& thirds, const Tensor& bias) {
  const Parameter& joint = layer.in_proj_weight;
  if (!joint.defined()) {
    const std::array apart{&layer.q_proj_weight, &layer.k_proj_weight, &layer.v_proj_weight};
    return linear(x, *apart[i], bias);
  }
  const QuantizedTensor* blocks = joint.quantized();
  if (blocks == nullptr) return linear(x, thirds[i], bias);
  return linear(x, Parameter(QuantizedTensor(thirds[i], blocks->format()), joint->dtype()), bias);
}

}  // namespace

Attended MultiheadAttention::forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                     const MultiheadCallOptions& options) const {
  const bool has_batch = query.ndim() == 3;
  const std::size_t batch_axis = options_.batch_first ? 0 : 1;
  const auto is_like_query = [&](const Tensor& x) {
    return x.ndim() == query.ndim() &&
           (!has_batch || x.shape()[batch_axis] == query.shape()[batch_axis]);
  };
  if ((!has_batch && query.ndim() != 2) || !is_like_query(key) || !is_like_query(value)) {
    fail<ValueError>(
        "MultiheadAttention: query, key and value must all be {} or (length, width), not {}, {} "
        "and {}.",
        options_.batch_first ? "(batch, length, width)" : "(length, batch, width)", query.shape(),
        key.shape(), value.shape());
  }
  const QuantizedTensor* blocks = in_proj_weight.quantized();
  const std::vector<Tensor> thirds =
      in_thirds(blocks != nullptr ? blocks->bytes() : *in_proj_weight);
  const std::vector<Tensor> biases = in_thirds(in_proj_bias);
  const std::int64_t earlier = options.cache != nullptr ? options.cache->length() : 0;
  // The axes of (batch, heads, length, width), in an input that has been split by head.
  const Shape order = options_.batch_first || !has_batch ? Shape{0, 2, 1, 3} : Shape{1, 2, 0, 3};
  const auto project = [&](std::size_t i, const Tensor& x) {
    const Tensor y = projection_of(*this, i, has_batch ? x : expand_dims(x, 0), thirds, biases[i]);
    const Shape& shape = y.shape();
    const Tensor by_head = permute_dims(
        reshape(y,
                {shape[0], shape[1], num_heads_, check_heads(shape[2], num_heads_) / num_heads_}),
        order);
    return options.rotary != nullptr && i < 2 ? (*options.rotary)(by_head, earlier) : by_head;
  };
  const Tensor queries = project(0, query);
  Tensor keys = project(1, key), values = project(2, value);
  Shape scores = queries.shape();
  scores[3] = earlier + keys.shape()[2];
  AttentionOptions weighing{.attn_mask = joined_masks(options, scores, has_batch),
                            .dropout_p = training() ? options_.dropout : 0,
                            .is_causal = options.is_causal,
                            .cache = options.cache,
                            .window = options.window,
                            .alibi_slopes = options.alibi_slopes};
  if (bias_k.defined() != bias_v.defined())
    fail<ValueError>("MultiheadAttention: it needs both bias_k and bias_v, or neither.");
  if (bias_k.defined()) add_position(keys, values, weighing, scores[2], bias_k, bias_v);
  if (options_.add_zero_attn) {
    const Tensor zero = zeros({num_heads_, keys.shape()[3]}, {keys.dtype(), keys.device()});
    add_position(keys, values, weighing, scores[2], zero, zero);
  }
  auto [output, attention] =
      attend(kMultihead, queries, keys, values, weighing, options.need_weights);
  output = out_proj.forward(flatten(moveaxis(output, {0, 1, 2, 3}, order), 2));
  const auto as_given = [&](const Tensor& x) { return has_batch ? x : squeeze(x, 0); };
  if (!options.need_weights) return {as_given(output), {}};
  if (options.average_attn_weights) attention = mean(attention, {.axis = 1});
  return {as_given(output), as_given(astype(attention, output.dtype()))};
}

void MultiheadAttention::initialize() {
  const std::int64_t embed_dim = check_heads(embed_dim_, num_heads_);
  fraction(kMultihead, "dropout", options_.dropout);
  const CreationOptions creation = placement(kMultihead, options_);
  initialize_child(out_proj,
                   Linear(embed_dim, embed_dim, {options_.bias, creation.dtype, creation.device}));
  const auto projection = [&](std::int64_t outputs, std::int64_t inputs) {
    return Parameter(init::xavier_uniform({outputs, inputs}, 1, {creation.dtype, creation.device}));
  };
  const std::int64_t kdim = at_least(kMultihead, "kdim", options_.kdim.value_or(embed_dim), 1);
  const std::int64_t vdim = at_least(kMultihead, "vdim", options_.vdim.value_or(embed_dim), 1);
  if (kdim == embed_dim && vdim == embed_dim) {
    in_proj_weight = projection(3 * embed_dim, embed_dim);
  } else {
    q_proj_weight = projection(embed_dim, embed_dim);
    k_proj_weight = projection(embed_dim, kdim);
    v_proj_weight = projection(embed_dim, vdim);
  }
  if (options_.add_bias_kv) {
    for (Parameter* each : {&bias_k, &bias_v})
      *each =
          Parameter(init::xavier_normal({1, 1, embed_dim}, 1, {creation.dtype, creation.device}));
  }
  if (!options_.bias) return;
  in_proj_bias = Parameter(zeros({3 * embed_dim}, creation));
  out_proj.bias.set(zeros({embed_dim}, creation));
}

}  // namespace frit::nn
