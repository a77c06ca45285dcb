#include "nn/attention.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

#include "frit/linalg.hpp"
#include "frit/views.hpp"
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

/// `matmul`, where each head of `b` serves a group of neighbouring heads of `a`.
Tensor grouped_product(const Tensor& a, const Tensor& b) {
  const auto with_heads = [](const Tensor& x, std::int64_t heads, std::int64_t rows) {
    Shape shape = x.shape();
    *(shape.end() - 3) = heads;
    *(shape.end() - 2) = rows;
    return reshape(x, shape);
  };
  const std::int64_t heads = extent(a, -3), groups = extent(b, -3), rows = extent(a, -2);
  return with_heads(matmul(with_heads(a, groups, heads / groups * rows), b), heads, rows);
}

/// The user's mask, over all the scores' columns. Only the first `keys` of those are real.
Tensor fitted_mask(std::string_view op, const Tensor& mask, const Tensor& scores,
                   std::int64_t keys) {
  if (mask.dtype() != bool_ && !is_floating(mask.dtype()))
    fail<TypeError>("{}: a mask must be bool or floating-point, not {}.", op, mask.dtype());
  Shape whole = scores.shape();
  whole.back() = keys;
  bool fits = mask.ndim() <= scores.ndim();
  for (std::int64_t axis = -1; fits && axis >= -mask.ndim(); --axis)
    fits = extent(mask, axis) == 1 || extent(mask, axis) == *(whole.end() + axis);
  if (!fits) {
    fail<ValueError>("{}: a mask of shape {} does not broadcast to the scores' {}.", op,
                     mask.shape(), whole);
  }
  if (mask.ndim() == 0) return expand_dims(mask, 0);
  const std::int64_t spare = extent(scores, -1) - keys;
  return extent(mask, -1) == 1 || spare == 0 ? mask : pad_last(mask, {0}, {spare}, {});
}

/// Which columns each query sees, by position alone; undefined for all. `earlier` keys come before
/// the first query.
Tensor visible_by_position(const Tensor& scores, std::int64_t earlier, std::int64_t keys,
                           const AttentionOptions& options) {
  if (!options.is_causal && options.cache == nullptr) return {};
  const CreationOptions positions{int32, scores.device()};
  const Tensor columns = arange(extent(scores, -1), positions);
  if (!options.is_causal) return columns < keys;
  const Tensor rows = expand_dims(arange(extent(scores, -2), positions), -1);
  return columns < minimum(rows + (earlier + 1), keys);
}

Tensor weights_of(std::string_view op, Tensor scores, std::int64_t earlier, std::int64_t keys,
                  const AttentionOptions& options) {
  Tensor visible = visible_by_position(scores, earlier, keys, options);
  if (!options.attn_mask.defined())
    return softmax(visible.defined() ? where(visible, scores, kNever) : scores);
  const Tensor mask = fitted_mask(op, options.attn_mask, scores, keys);
  if (mask.dtype() != bool_) scores = scores + astype(mask, scores.dtype());
  const Tensor allowed = mask.dtype() == bool_ ? mask : mask != kNever;
  visible = visible.defined() ? visible && allowed : allowed;
  return where(any(visible, {.axis = -1, .keepdims = true}),
               softmax(where(visible, scores, kNever)), 0);
}

}  // namespace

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
  const auto product = options.enable_gqa ? grouped_product : matmul;
  const double scale =
      options.scale.value_or(1 / std::sqrt(std::max(1.0, static_cast<double>(extent(key, -1)))));
  const Tensor scores = product(as_wide_floats(op, "queries", query),
                                matrix_transpose(as_wide_floats(op, "keys", keys)));
  const Tensor weights = dropout(weights_of(op, scores * scale, earlier, length, options),
                                 fraction(op, "dropout_p", options.dropout_p));
  const DType dtype = result_type(result_type(query.dtype(), key.dtype()), value.dtype());
  Attended result{astype(product(weights, as_wide_floats(op, "values", values)), dtype), {}};
  if (wants_weights) result.weights = narrow(weights, -1, 0, length);
  if (options.cache != nullptr) *options.cache = std::move(cache);
  return result;
}

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  return attend("scaled_dot_product_attention", query, key, value, options, false).output;
}

}  // namespace frit::nn
