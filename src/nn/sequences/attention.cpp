#include "nn/sequences/attention.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "frit/joining.hpp"
#include "frit/views.hpp"
#include "internal/attention.hpp"
#include "internal/autocast.hpp"
#include "internal/long_steps.hpp"
#include "nn/sequences/distances.hpp"
#include "nn/spatial/axes.hpp"

namespace frit::nn {
namespace {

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

/// Brings operands that broadcast to the four axes and the one dtype that the primitive takes.
class Fitting {
 public:
  Fitting(std::string_view op, const Tensor& query, const Tensor& key, const Tensor& value,
          bool is_grouped)
      : result_dtype(result_type(result_type(query.dtype(), key.dtype()), value.dtype())),
        dtype_(result_dtype) {
    if (query.dtype() != dtype_ || key.dtype() != dtype_ || value.dtype() != dtype_ ||
        !is_floating(dtype_)) {
      dtype_ = result_type(result_type(as_wide_floats(op, "queries", query).dtype(),
                                       as_wide_floats(op, "keys", key).dtype()),
                           as_wide_floats(op, "values", value).dtype());
    }
    const std::int64_t rank = std::max({query.ndim(), key.ndim(), value.ndim()});
    for (std::int64_t axis = -rank; axis < -2; ++axis) {
      scores.push_back(extent_or_one(query, axis));
      if (axis == -3 && is_grouped) continue;
      for (const std::int64_t own : {extent_or_one(key, axis), extent_or_one(value, axis)}) {
        if (scores.back() == 1) scores.back() = own;
        if (own == 1 || own == scores.back()) continue;
        fail<ValueError>("{}: the batch axes of shapes {}, {} and {} do not broadcast.", op,
                         query.shape(), key.shape(), value.shape());
      }
    }
    for (std::size_t axis = 0; axis + 1 < scores.size(); ++axis)
      batch_axes_.push_back(scores[axis]);
    heads_ = scores.empty() ? 1 : scores.back();
    groups_ = extent_or_one(key, -3) == extent_or_one(value, -3) ? extent_or_one(key, -3) : heads_;
    scores.push_back(extent(query, -2));
    scores.push_back(extent(key, -2));
  }

  Tensor queries(const Tensor& x) const { return fitted(as(x, dtype_), heads_); }
  Tensor keys(const Tensor& x) const { return fitted(as(x, dtype_), groups_); }

  Tensor mask(const Tensor& given) const {
    if (!given.defined()) return given;
    const Tensor x = given.dtype() == bool_ ? given : as(given, widened(dtype_));
    const Shape own{1, extent_or_one(x, -3), extent_or_one(x, -2), extent(x, -1)};
    return x.size() == own[1] * own[2] * own[3] && x.size() > 0 ? reshape(x, own)
                                                                : fitted(x, own[1]);
  }

  const Shape& batch_axes() const { return batch_axes_; }

  /// With the batch axes that the operands had.
  Tensor restored(const Tensor& x) const {
    Shape shape = scores;
    shape.back() = extent(x, -1);
    return shape == x.shape() ? x : reshape(x, shape);
  }

  const DType result_dtype;
  Shape scores;

 private:
  static Tensor as(const Tensor& x, DType dtype) {
    return x.dtype() == dtype ? x : astype(x, dtype);
  }
  static std::int64_t extent_or_one(const Tensor& x, std::int64_t axis) {
    return x.ndim() < -axis ? 1 : extent(x, axis);
  }

  /// Each of its heads is repeated until there are so many.
  Tensor fitted(const Tensor& x, std::int64_t heads) const {
    const std::int64_t own = extent_or_one(x, -3), rows = extent_or_one(x, -2);
    Shape whole = batch_axes_, shape{1, heads, rows, extent(x, -1)};
    for (const std::int64_t each : batch_axes_) shape[0] *= each;
    if (x.shape() == shape) return x;
    for (const std::int64_t each : {own, own == 0 ? 1 : heads / own, rows, shape[3]})
      whole.push_back(each);
    return reshape(broadcast_to(x.ndim() < 2 ? x : expand_dims(x, -3), whole), shape);
  }

  DType dtype_;
  Shape batch_axes_;
  std::int64_t heads_ = 1, groups_ = 1;
};

internal::Recall recall_from(KVCache& cache, const Fitting& fitting) {
  const internal::Recall padded = CacheRecall::of(cache);
  if (!padded) return nullptr;
  return [padded, fitting] {
    const auto [keys, values] = padded();
    return std::pair(fitting.keys(keys), fitting.keys(values));
  };
}

/// One call's attention, on operands that have been fitted.
struct Attending {
  /// The part of the call that a band needs, with its masks and its draws.
  Attending within(const Band& band, const AttentionOptions& options) const {
    const auto rows = [&](const Tensor& x) {
      return part_of(x, 2, band.first_query, band.queries);
    };
    const auto columns = [band](const Tensor& x, std::int64_t axis = 2) {
      return part_of(x, axis, band.first_key, band.keys);
    };
    Attending own = *this;
    own.inputs = {rows(inputs.query), columns(inputs.key), columns(inputs.value),
                  inputs.repeating_axes};
    internal::Weighing& part = own.weighing;
    if (part.mask.defined() && extent(part.mask, -2) > 1) part.mask = rows(part.mask);
    if (part.mask.defined() && extent(part.mask, -1) > 1) part.mask = columns(part.mask, 3);
    const CreationOptions number{int64, inputs.query.device()};
    part.earlier = full({}, earlier + band.first_query - band.first_key, number);
    part.keys = full({}, std::min(length - band.first_key, band.keys), number);
    part.mask = with_distances(part, options, own.inputs);
    if (part.dropout > 0) {
      Shape scores = own.inputs.query.shape();
      scores.back() = band.keys;
      draw_dropout(part, generator_of_masks(), scores);
    }
    if (recall) {
      own.recall = [whole = recall, columns] {
        const auto [keys, values] = whole();
        return std::pair(columns(keys), columns(values));
      };
    }
    return own;
  }

  static Tensor part_of(const Tensor& x, std::int64_t axis, std::int64_t first,
                        std::int64_t count) {
    return count == x.shape()[axis] ? x : narrow(x, axis, first, count);
  }

  Tensor output() const { return fused_attention(inputs, weighing, recall); }

  internal::AttentionInputs inputs;
  internal::Weighing weighing;
  /// How many keys come before the first query, and how many are real.
  std::int64_t earlier, length;
  internal::Recall recall{};
};

/// The result, and the weights if they are wanted. Those cost nothing unless they are used.
Attended attend_by_bands(const Attending& call, const AttentionOptions& options,
                         bool wants_weights) {
  const Band all{0, extent(call.inputs.query, -2), 0, extent(call.inputs.key, -2)};
  std::vector<Band> bands = bands_of(options, call.earlier, all.queries, all.keys);
  // Both must have the same draws. And queries past the last key's reach would have no keys.
  if ((wants_weights && options.dropout_p > 0) || bands.back().first_key >= call.length)
    bands = {all};
  const bool is_whole = bands.size() == 1 && bands[0].keys == all.keys;
  Attended result;
  if (is_whole || wants_weights) {
    const Attending whole = call.within(all, options);
    if (wants_weights)
      result.weights = attention_weights(whole.inputs.query, whole.inputs.key, whole.weighing);
    if (is_whole) return {whole.output(), result.weights};
  }
  std::vector<Tensor> parts;
  for (const Band& band : bands)
    parts.push_back(transpose(call.within(band, options).output(), 1, 2));
  return {transpose(concat(parts, {.axis = 1}), 1, 2), result.weights};
}

Attended attend_as_given(std::string_view op, const Tensor& query, const Tensor& key,
                         const Tensor& value, const AttentionOptions& options, bool wants_weights) {
  using internal::has_history;
  Tensor keys = key, values = value;
  // The user's cache changes only once nothing can fail.
  KVCache cache = options.cache != nullptr ? *options.cache : KVCache();
  const std::int64_t earlier = cache.length(), length = earlier + extent(key, -2);
  if (options.cache != nullptr) {
    cache.append(key, value);
    std::tie(keys, values) = cache.padded();
  }
  const Fitting fitting(op, query, keys, values, options.enable_gqa);
  Attending call{{fitting.queries(query), fitting.keys(keys), fitting.keys(values)},
                 {.scale = options.scale.value_or(
                      1 / std::sqrt(std::max(1.0, static_cast<double>(extent(key, -1))))),
                  .mask = fitting.mask(fitted_mask(op, options.attn_mask, fitting.scores, length)),
                  .is_causal = options.is_causal,
                  .is_padded = options.cache != nullptr,
                  .dropout = fraction(op, "dropout_p", options.dropout_p)},
                 earlier,
                 length};
  internal::AttentionInputs& inputs = call.inputs;
  check_distances(op, options, inputs.query.shape()[1]);
  for (const auto& [own, merged] : {std::pair(&std::as_const(keys), &inputs.key),
                                    {&values, &inputs.value},
                                    {&options.attn_mask, &call.weighing.mask}}) {
    if (own->defined() && internal::is_costly_to_repeat(*own, merged->size(), inputs.query))
      inputs.repeating_axes = fitting.batch_axes();
  }
  const bool recalls =
      options.cache != nullptr && (has_history(query) || has_history(keys) || has_history(values));
  if (recalls) call.recall = recall_from(cache, fitting);
  const auto [output, weights] = attend_by_bands(call, options, wants_weights);
  Attended result{astype(fitting.restored(output), fitting.result_dtype),
                  wants_weights ? narrow(fitting.restored(weights), -1, 0, length) : Tensor()};
  if (options.cache == nullptr) return result;
  *options.cache = std::move(cache);
  // A GPU can work on this layer while the next is recorded. The cache's old version has no handle
  // by now, so it is changed in place.
  if (!recalls) internal::start_early({output});
  return result;
}

}  // namespace

Attended attend(std::string_view op, const Tensor& query, const Tensor& key, const Tensor& value,
                const AttentionOptions& options, bool wants_weights) {
  check_operands(op, query, key, value, options.enable_gqa);
  const DType dtype = result_type(result_type(query.dtype(), key.dtype()), value.dtype());
  const auto operand = [&](const Tensor& x) {
    return is_floating(x.dtype()) ? internal::autocast_operand(x, dtype) : x;
  };
  return attend_as_given(op, operand(query), operand(key), operand(value), options, wants_weights);
}

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  return attend("scaled_dot_product_attention", query, key, value, options, false).output;
}

}  // namespace frit::nn
