// Attention and its gradients as primitives. See runtime/attention.hpp for their inputs and
// outputs.

#include "frit/elementwise.hpp"
#include "frit/joining.hpp"
#include "frit/linalg.hpp"
#include "frit/reduction.hpp"
#include "frit/views.hpp"
#include "ops/attention/scores.hpp"
#include "ops/elementwise/definition.hpp"
#include "ops/primitive.hpp"
#include "runtime/attention.hpp"

namespace frit::ops {
namespace {

using internal::grouped_matmul;

enum Input : std::uint8_t { kQuery, kKey, kValue, kStatistics, kCotangent };
constexpr std::size_t kNumbers = 2;

Tensor wide(const Tensor& x) { return astype(x, float32); }
Tensor swap_heads(const Tensor& x) { return transpose(x, 1, 2); }
/// The dot product of each row of `a` with each of `b`.
Tensor by_rows(const Tensor& a, const Tensor& b) { return grouped_matmul(a, matrix_transpose(b)); }

class Attend final : public Primitive {
 public:
  struct Options {
    double scale;
    bool is_causal, is_padded, has_mask;
    bool gradients = false;
  };

  explicit Attend(const Options& options)
      : Primitive({to_bits(options.scale), to_bits(options.is_causal), to_bits(options.is_padded),
                   to_bits(options.has_mask), to_bits(options.gradients)},
                  {.numbers = kNumbers}),
        options_(options) {}

  std::string name() const override {
    return options_.gradients ? "gradients of attention" : "attention";
  }

  std::vector<TensorType> output_types(const Tensors& inputs) const override {
    const auto like = [&](Input input) {
      const Shape& shape = inputs[input].shape();
      return TensorType{inputs[input].dtype(), {shape[0], shape[2], shape[1], shape[3]}};
    };
    if (options_.gradients) return {like(kQuery), like(kKey), like(kValue)};
    return {like(kQuery), {float32, with_extent(like(kQuery).shape, 3, 2)}};
  }

  Tensors pull_back_all(const Backward& call) const override {
    Tensors gradients = options_.gradients ? differentiate_gradients(call) : apply_gradients(call);
    gradients.resize(call.inputs.size());
    return gradients;
  }

  Tensors batch(std::span<const MaybeBatched> inputs, std::int64_t count,
                runtime::Device&) const override {
    const Shape& first = inputs[kQuery].tensor.shape();
    const std::int64_t batch = first[first.size() - 4];
    Tensors folded;
    for (const auto& [input, is_batched] : inputs) {
      const Shape& shape = input.shape();
      const bool is_mask = options_.has_mask && folded.size() + 1 + kNumbers == inputs.size();
      if (shape.empty() || (is_mask && !is_batched && shape[0] == 1)) {
        folded.push_back(input);
        continue;
      }
      const Shape whole = replace_axes(shape, 0, shape.size() - 3, {count, batch});
      folded.push_back(reshape(broadcast_to(input, whole), replace_axes(whole, 0, 2, {-1})));
    }
    Tensors outputs = apply(folded);
    for (Tensor& each : outputs)
      each = reshape(each, replace_axes(each.shape(), 0, 1, {count, batch}));
    return outputs;
  }

 private:
  internal::Visibility visibility_in(const Tensors& inputs) const {
    const auto numbers = inputs.end() - kNumbers;
    return {options_.has_mask ? numbers[-1] : Tensor(), options_.is_causal, options_.is_padded,
            numbers[0], numbers[1]};
  }

  Tensor scores_of(const Tensors& inputs) const {
    return by_rows(wide(inputs[kQuery]), wide(inputs[kKey])) * options_.scale;
  }

  std::optional<runtime::Implementation> find_implementation(const Tensors& inputs) const override {
    const Shape &query = inputs[kQuery].shape(), &key = inputs[kKey].shape();
    runtime::Attention problem{.dtype = inputs[kQuery].dtype(),
                               .batch = query[0],
                               .heads = query[1],
                               .groups = key[1],
                               .queries = query[2],
                               .keys = key[2],
                               .width = query[3],
                               .scale = options_.scale,
                               .is_causal = options_.is_causal,
                               .gradients = options_.gradients};
    if (options_.has_mask) problem.mask = visibility_in(inputs).mask.dtype();
    return device_of(inputs[0]).implementations.find(problem);
  }

  Tensors decompose(const Tensors& inputs) const override {
    if (options_.gradients) return compose_gradients(inputs);
    const Tensor scores = scores_of(inputs);
    const Tensor weights = attention_weights(scores, visibility_in(inputs));
    const Tensor result = grouped_matmul(weights, wide(inputs[kValue]));
    const Tensor masked = masked_scores(scores, visibility_in(inputs));
    const Tensor largest = max(masked, {.axis = -1, .keepdims = true});
    const Tensor total = sum(exp(masked - largest), {.axis = -1, .keepdims = true});
    return {swap_heads(astype(result, inputs[kQuery].dtype())),
            swap_heads(concat({largest, total}, {.axis = -1}))};
  }

  Tensors apply_gradients(const Backward& call) const {
    Tensors inputs = call.inputs;
    inputs.insert(inputs.begin() + kStatistics,
                  {tensor::detached(call.outputs[1]), call.cotangents[0]});
    Options options = options_;
    options.gradients = true;
    Tensors gradients = Ref<Attend>::make(options)->apply(inputs);
    for (Tensor& each : gradients) each = swap_heads(each);
    return gradients;
  }

  /// The steps of the backward pass, in float32.
  struct Steps {
    Tensor query, key, value, weights, by_result, by_weights, mean, by_products;

    /// `transpose(a) @ b`, summed over the heads of each group.
    Tensor over_queries(const Tensor& a, const Tensor& b) const {
      const std::int64_t groups = key.shape()[1];
      return matmul(matrix_transpose(with_heads(a, groups)), with_heads(b, groups));
    }
    Tensor weighted_mean(const Tensor& x) const {
      return sum(chain(x, weights), {.axis = -1, .keepdims = true});
    }
  };

  Steps steps_for(const Tensors& inputs) const {
    Steps at{wide(inputs[kQuery]),
             wide(inputs[kKey]),
             wide(inputs[kValue]),
             attention_weights(scores_of(inputs), visibility_in(inputs)),
             wide(swap_heads(inputs[kCotangent])),
             {},
             {},
             {}};
    at.by_weights = where_visible(by_rows(at.by_result, at.value), visibility_in(inputs));
    at.mean = at.weighted_mean(at.by_weights);
    const Tensor by_scores = chain(at.by_weights - at.mean, at.weights);
    at.by_products = where_visible(by_scores, visibility_in(inputs)) * options_.scale;
    return at;
  }

  Tensors compose_gradients(const Tensors& inputs) const {
    const Steps at = steps_for(inputs);
    Tensors gradients{grouped_matmul(at.by_products, at.key),
                      at.over_queries(at.by_products, at.query),
                      at.over_queries(at.weights, at.by_result)};
    for (Tensor& each : gradients) each = swap_heads(astype(each, inputs[kQuery].dtype()));
    return gradients;
  }

  // The reverse of `compose_gradients`. `of_x` is the cotangent of its value `x`.
  Tensors differentiate_gradients(const Backward& call) const {
    const Steps at = steps_for(call.inputs);
    const auto given = [&](Input input) { return wide(swap_heads(call.cotangents[input])); };
    const Tensor of_by_scores =
        (by_rows(given(kQuery), at.key) + by_rows(at.query, given(kKey))) * options_.scale;
    const Tensor of_mean = -at.weighted_mean(of_by_scores);
    const Tensor of_by_weights = (of_by_scores + of_mean) * at.weights;
    const Tensor of_weights = by_rows(at.by_result, given(kValue)) +
                              of_by_scores * (at.by_weights - at.mean) + of_mean * at.by_weights;
    const Tensor of_products =
        (of_weights - at.weighted_mean(of_weights)) * at.weights * options_.scale;
    const auto narrowed = [&](const Tensor& x) { return astype(x, call.inputs[kQuery].dtype()); };
    return {
        narrowed(grouped_matmul(at.by_products, given(kKey)) + grouped_matmul(of_products, at.key)),
        narrowed(at.over_queries(at.by_products, given(kQuery)) +
                 at.over_queries(of_products, at.query)),
        narrowed(at.over_queries(of_by_weights, at.by_result)), Tensor(),
        swap_heads(narrowed(grouped_matmul(of_by_weights, at.value) +
                            grouped_matmul(at.weights, given(kValue))))};
  }

  Options options_;
};

}  // namespace
}  // namespace frit::ops

frit::Tensor frit::internal::fused_attention(const Tensor& query, const Tensor& key,
                                             const Tensor& value, double scale,
                                             const Visibility& visibility) {
  const auto& [mask, is_causal, is_padded, earlier, keys] = visibility;
  ops::Tensors inputs{query, key, value};
  if (mask.defined()) inputs.push_back(mask);
  inputs.insert(inputs.end(), {earlier, keys});
  const ops::Attend::Options options{scale, is_causal, is_padded, mask.defined()};
  return ops::swap_heads(Ref<ops::Attend>::make(options)->apply(inputs)[0]);
}
