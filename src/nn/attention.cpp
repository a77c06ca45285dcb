#include "frit/nn/attention.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

#include "frit/linalg.hpp"
#include "frit/nn/init.hpp"
#include "frit/views.hpp"
#include "internal/attention.hpp"
#include "nn/spatial.hpp"

namespace frit::nn {
namespace {

constexpr double kNever = -std::numeric_limits<double>::infinity();

/// The extent of an axis that is counted from the end.
std::int64_t extent(const Tensor& x, std::int64_t axis) { return *(x.shape().end() + axis); }

void check_operands(std::string_view op, const Tensor& query, const Tensor& key,
                    const Tensor& value, bool is_grouped) {
  const auto refuse = [&](std::string_view why) {
    fail<ValueError>("{}: queries, keys and values of shapes {}, {} and {} do not fit: {}", op,
                     query.shape(), key.shape(), value.shape(), why);
  };
  const std::int64_t rank = std::min({query.ndim(), key.ndim(), value.ndim()});
  if (rank < (is_grouped ? 3 : 2)) refuse("each must be (..., heads, length, width).");
  if (extent(query, -1) != extent(key, -1)) refuse("queries and keys must have one width.");
  if (extent(key, -2) != extent(value, -2)) refuse("keys and values must have one length.");
  if (rank < 3) return;
  for (const std::int64_t heads : {extent(key, -3), extent(value, -3)}) {
    if (is_grouped && (heads == 0 || extent(query, -3) % heads != 0))
      refuse("the queries' heads must be a multiple of the others'.");
    if (!is_grouped && heads != extent(query, -3) && heads != 1 && extent(query, -3) != 1)
      refuse("their heads differ. Set enable_gqa?");
  }
}

/// The user's mask, over all the scores' columns. Only the first `keys` of those are real.
Tensor fitted_mask(std::string_view op, const Tensor& mask, const Shape& scores,
                   std::int64_t keys) {
  if (!mask.defined()) return {};
  if (mask.dtype() != bool_ && !is_floating(mask.dtype()))
    fail<TypeError>("{}: a mask must be bool or floating-point, not {}.", op, mask.dtype());
  Shape whole = scores;
  whole.back() = keys;
  bool fits = mask.shape().size() <= scores.size();
  for (std::int64_t axis = -1; fits && axis >= -mask.ndim(); --axis)
    fits = extent(mask, axis) == 1 || extent(mask, axis) == *(whole.end() + axis);
  if (!fits) {
    fail<ValueError>("{}: a mask of shape {} does not broadcast to the scores' {}.", op,
                     mask.shape(), whole);
  }
  if (mask.ndim() == 0) return expand_dims(mask, 0);
  const std::int64_t spare = scores.back() - keys;
  return extent(mask, -1) == 1 || spare == 0 ? mask : pad_last(mask, {0}, {spare}, {});
}

/// Whether `fused_attention` takes them.
bool can_fuse(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& mask) {
  const bool is_half = query.dtype() == float16 || query.dtype() == bfloat16;
  const auto is_beside = [&](const Tensor& x) { return x.device() == query.device(); };
  const auto is_alike = [&](const Tensor& x) {
    return x.dtype() == query.dtype() && x.ndim() == query.ndim() && x.size() > 0 && is_beside(x);
  };
  if (!is_half || query.ndim() > 4 || !is_alike(query) || !is_alike(key) || !is_alike(value) ||
      key.shape() != value.shape())
    return false;
  return (query.ndim() < 3 || extent(query, -3) % extent(key, -3) == 0) &&
         (query.ndim() < 4 || extent(query, -4) == extent(key, -4)) &&
         (!mask.defined() || (is_beside(mask) && !internal::has_history(mask)));
}

Tensor attend_fused(const Tensor& query, const Tensor& key, const Tensor& value, double scale,
                    internal::Visibility visibility) {
  const auto with_four_axes = [](Tensor x) {
    while (x.ndim() < 4) x = expand_dims(x, 0);
    return x;
  };
  if (Tensor& mask = visibility.mask; mask.defined())
    mask = with_four_axes(mask.dtype() == bool_ ? mask : astype(mask, float32));
  const Tensor result = fused_attention(with_four_axes(query), with_four_axes(key),
                                        with_four_axes(value), scale, visibility);
  return query.ndim() == 4 ? result : reshape(result, query.shape());
}

/// `scaled_dot_product_attention`, with its weights if they are wanted.
Attended attend(std::string_view op, const Tensor& query, const Tensor& key, const Tensor& value,
                const AttentionOptions& options, bool wants_weights) {
  check_operands(op, query, key, value, options.enable_gqa);
  Tensor keys = key, values = value;
  // The user's cache changes only once nothing can fail.
  KVCache cache = options.cache != nullptr ? *options.cache : KVCache();
  const std::int64_t earlier = cache.length(), length = earlier + extent(key, -2);
  if (options.cache != nullptr) {
    cache.append(key, value);
    std::tie(keys, values) = cache.padded();
  }
  const auto visibility_for = [&](const Shape& scores) {
    const CreationOptions number{int64, query.device()};
    return internal::Visibility{fitted_mask(op, options.attn_mask, scores, length),
                                options.is_causal, options.cache != nullptr,
                                full({}, earlier, number), full({}, length, number)};
  };
  const double scale =
      options.scale.value_or(1 / std::sqrt(std::max(1.0, static_cast<double>(extent(key, -1)))));
  Attended result;
  if (!wants_weights && options.dropout_p == 0 &&
      can_fuse(query, keys, values, options.attn_mask)) {
    Shape scores = query.shape();
    scores.back() = extent(keys, -2);
    result.output = attend_fused(query, keys, values, scale, visibility_for(scores));
  } else {
    const auto multiply = options.enable_gqa ? internal::grouped_matmul : matmul;
    const Tensor scores = multiply(as_wide_floats(op, "queries", query),
                                   matrix_transpose(as_wide_floats(op, "keys", keys)));
    const Tensor weights =
        dropout(attention_weights(scores * scale, visibility_for(scores.shape())),
                fraction(op, "dropout_p", options.dropout_p));
    const DType dtype = result_type(result_type(query.dtype(), key.dtype()), value.dtype());
    result.output = astype(multiply(weights, as_wide_floats(op, "values", values)), dtype);
    if (wants_weights) result.weights = narrow(weights, -1, 0, length);
  }
  if (options.cache != nullptr) *options.cache = std::move(cache);
  return result;
}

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
  return where(mask, kNever, 0.0);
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

std::vector<Tensor> in_thirds(const Tensor& x) {
  return x.defined() ? split(x, 3) : std::vector<Tensor>(3);
}

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  return attend("scaled_dot_product_attention", query, key, value, options, false).output;
}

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
  const std::vector<Tensor> weights =
      in_proj_weight.defined() ? in_thirds(in_proj_weight)
                               : std::vector<Tensor>{q_proj_weight, k_proj_weight, v_proj_weight};
  const std::vector<Tensor> biases = in_thirds(in_proj_bias);
  const std::int64_t earlier = options.cache != nullptr ? options.cache->length() : 0;
  // The axes of (batch, heads, length, width), in an input that has been split by head.
  const Shape order = options_.batch_first || !has_batch ? Shape{0, 2, 1, 3} : Shape{1, 2, 0, 3};
  const auto project = [&](std::size_t i, const Tensor& x) {
    const Tensor y = linear(has_batch ? x : expand_dims(x, 0), weights[i], biases[i]);
    const Shape& shape = y.shape();
    const Tensor by_head = permute_dims(
        reshape(y,
                {shape[0], shape[1], num_heads_, check_heads(shape[2], num_heads_) / num_heads_}),
        order);
    return options.rotary != nullptr && i < 2 ? (*options.rotary)(by_head, earlier) : by_head;
  };
  const Tensor queries = project(0, query), keys = project(1, key);
  Shape scores = queries.shape();
  scores[3] = earlier + keys.shape()[2];
  auto [output, attention] = attend(kMultihead, queries, keys, project(2, value),
                                    {.attn_mask = joined_masks(options, scores, has_batch),
                                     .dropout_p = training() ? options_.dropout : 0,
                                     .is_causal = options.is_causal,
                                     .cache = options.cache},
                                    options.need_weights);
  output =
      linear(flatten(moveaxis(output, {0, 1, 2, 3}, order), 2), out_proj.weight, out_proj.bias);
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
  if (!options_.bias) return;
  in_proj_bias = Parameter(zeros({3 * embed_dim}, creation));
  out_proj.bias.set(zeros({embed_dim}, creation));
}

}  // namespace frit::nn
