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

enum Input : std::uint8_t { kQuery, kKey, kValue, kResult, kStatistics, kCotangent };
constexpr std::size_t kNumbers = 2;

Tensor wide(const Tensor& x) { return astype(x, float32); }
Tensor swap_heads(const Tensor& x) { return transpose(x, 1, 2); }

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

  // Where the gradients are to be differentiated in turn, they are made of ordinary operations.
  Tensors pull_back_all(const Backward& call) const override {
    Tensors inputs = call.inputs;
    inputs.insert(inputs.begin() + kResult, {call.outputs[0], call.outputs[1], call.cotangents[0]});
    Options options = options_;
    options.gradients = true;
    Tensors gradients = tensor::reasons_of(inputs).levels == 0
                            ? Ref<Attend>::make(options)->apply(inputs)
                            : compose_gradients(inputs);
    for (Tensor& each : gradients) each = swap_heads(each);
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
    return grouped_matmul(wide(inputs[kQuery]), matrix_transpose(wide(inputs[kKey]))) *
           options_.scale;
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

  Tensors compose_gradients(const Tensors& inputs) const {
    const Tensor weights = attention_weights(scores_of(inputs), visibility_in(inputs));
    const Tensor by_result = wide(swap_heads(inputs[kCotangent]));
    const Tensor by_weights = grouped_matmul(by_result, matrix_transpose(wide(inputs[kValue])));
    const Tensor shared = sum(chain(by_weights, weights), {.axis = -1, .keepdims = true});
    const Tensor by_scores = chain(weights, by_weights - shared) * options_.scale;
    const auto over_queries = [groups = inputs[kKey].shape()[1]](const Tensor& a, const Tensor& b) {
      return matmul(matrix_transpose(with_heads(a, groups)), with_heads(b, groups));
    };
    Tensors gradients{grouped_matmul(by_scores, wide(inputs[kKey])),
                      over_queries(by_scores, wide(inputs[kQuery])),
                      over_queries(weights, by_result)};
    for (Tensor& each : gradients) each = swap_heads(astype(each, inputs[kQuery].dtype()));
    return gradients;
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
