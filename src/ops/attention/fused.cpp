// Attention and its gradients as primitives. See runtime/attention.hpp for their inputs and
// outputs.

#include "frit/detail/transforms.hpp"
#include "frit/elementwise.hpp"
#include "frit/functions.hpp"
#include "frit/joining.hpp"
#include "frit/linalg.hpp"
#include "frit/reduction.hpp"
#include "frit/views.hpp"
#include "ops/attention/backward_steps.hpp"
#include "ops/attention/batch_parts.hpp"
#include "ops/linalg/operands.hpp"
#include "ops/primitive.hpp"
#include "ops/shared.hpp"

namespace frit::ops {
namespace {

using enum runtime::Attention::Input;

Tensor swap_heads(const Tensor& x) { return transpose(x, 1, 2); }

/// Each query's weighted mean of the gradients by its weights. It is summed in a matmul's order, as
/// they are, so that the two cancel exactly where one key has all the weight. `vecdot` has
/// another order.
Tensor means_of(const Tensor& cotangent, const Tensor& result) {
  const Tensor used = where(cotangent == 0, 0, result);
  return squeeze(plain_matmul(expand_dims(cotangent, -2), expand_dims(used, -1)), -1);
}

class Attend final : public Primitive {
 public:
  struct Options {
    double scale, dropout;
    bool is_causal, is_padded, has_mask;
    bool gradients = false;
  };

  explicit Attend(const Options& options)
      : Primitive(
            {to_bits(options.scale), to_bits(options.dropout), to_bits(options.is_causal),
             to_bits(options.is_padded), to_bits(options.has_mask), to_bits(options.gradients)},
            {.numbers = options.dropout > 0 ? 3U : 2U}),
        options_(options) {}

  std::string name() const override {
    return options_.gradients ? "gradients of attention" : "attention";
  }

  std::vector<TensorType> output_types(const Tensors& inputs) const override {
    const DType dtype = inputs[kQuery].dtype();
    const auto like = [&](std::size_t rows, std::size_t columns) {
      const Shape& shape = inputs[rows].shape();
      return TensorType{dtype, {shape[0], shape[2], shape[1], inputs[columns].shape()[3]}};
    };
    if (options_.gradients) return {like(kQuery, kQuery), like(kKey, kKey), like(kValue, kValue)};
    return {like(kQuery, kValue), {widened(dtype), with_extent(like(kQuery, kQuery).shape, 3, 2)}};
  }

  Tensors pull_back_all(const Backward& call) const override {
    return options_.gradients ? differentiate_gradients(call) : differentiate(call);
  }

  Tensors batch(std::span<const MaybeBatched> inputs, std::int64_t count,
                runtime::Device&) const override {
    const Shape& first = inputs[kQuery].tensor.shape();
    const std::int64_t batch = first[first.size() - 4];
    Tensors folded;
    bool repeats = false;
    for (const auto& [input, is_batched] : inputs) {
      const Shape& shape = input.shape();
      const bool is_mask = options_.has_mask && folded.size() == mask_place(inputs.size());
      if (shape.empty() || (is_mask && !is_batched && shape[0] == 1)) {
        folded.push_back(input);
        continue;
      }
      const Shape whole = replace_axes(shape, 0, shape.size() - 3, {count, batch});
      folded.push_back(reshape(broadcast_to(input, whole), replace_axes(whole, 0, 2, {-1})));
      repeats |= internal::is_costly_to_repeat(input, folded.back().size(), folded[kQuery]);
    }
    const BatchParts parts(repeats ? Shape{count, batch} : Shape{});
    Tensors outputs =
        parts.map(folded, [&](const Tensors& own, std::int64_t) { return apply(own); });
    for (Tensor& each : outputs)
      each = reshape(each, replace_axes(each.shape(), 0, 1, {count, batch}));
    return outputs;
  }

 private:
  std::size_t mask_place(std::size_t inputs) const { return inputs - traits.numbers - 1; }

  Ref<Attend> with_gradients(bool gradients) const {
    Options options = options_;
    options.gradients = gradients;
    return Ref<Attend>::make(options);
  }

  Weighing weighing_in(const Tensors& inputs) const {
    const auto numbers = inputs.end() - static_cast<std::ptrdiff_t>(traits.numbers);
    Weighing weighing{options_.scale,     options_.has_mask ? numbers[-1] : Tensor(),
                      options_.is_causal, options_.is_padded,
                      numbers[0],         numbers[1],
                      options_.dropout};
    if (options_.dropout == 0) return weighing;
    weighing.counters = numbers[options_.has_mask ? -2 : -1];
    weighing.seed = numbers[2];
    return weighing;
  }

  bool may_hide() const { return options_.is_causal || options_.is_padded || options_.has_mask; }

  BackwardSteps steps_for(const Tensors& inputs, const Tensor& cotangent,
                          const Tensor& means = {}) const {
    return {{inputs[kQuery], inputs[kKey], inputs[kValue]},
            weighing_in(inputs),
            swap_heads(cotangent),
            means};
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
                               .value_width = inputs[kValue].shape()[3],
                               .scale = options_.scale,
                               .dropout = options_.dropout,
                               .is_causal = options_.is_causal,
                               .may_hide = may_hide(),
                               .gradients = options_.gradients};
    if (options_.has_mask) problem.mask = inputs[mask_place(inputs.size())].dtype();
    runtime::Device& device = device_of(inputs[0]);
    if (device.is_host() && !is_half(problem.dtype))
      problem.softmax = softmax_kernel(problem, device);
    return device.implementations.find(problem);
  }

  Tensors decompose(const Tensors& inputs) const override {
    if (is_half(inputs[kQuery].dtype())) return in_float32(inputs);
    if (options_.gradients) {
      const BackwardSteps steps = steps_for(inputs, inputs[kCotangent], swap_heads(inputs[kMeans]));
      Tensors gradients;
      for (const Tensor& each : steps.gradients()) gradients.push_back(swap_heads(each));
      return gradients;
    }
    const Weighing weighing = weighing_in(inputs);
    const Tensor scores = masked_scores(inputs[kQuery], inputs[kKey], weighing);
    const Tensor largest = max(scores, {.axis = -1, .keepdims = true});
    const Tensor terms = exp(scores - largest);
    const Tensor total = sum(terms, {.axis = -1, .keepdims = true});
    const Tensor weights = with_dropout(where_visible(terms / total, weighing), weighing);
    return {swap_heads((may_hide() ? weigh_values : grouped_matmul)(weights, inputs[kValue])),
            swap_heads(concat({largest, total}, {.axis = -1}))};
  }

  // The gradients compute the result again, since the rounded one would spoil their means.
  Tensors in_float32(Tensors inputs) const {
    const DType half = inputs[kQuery].dtype();
    for (const std::size_t input : {kQuery, kKey, kValue})
      inputs[input] = astype(inputs[input], float32);
    if (!options_.gradients) {
      const Tensors outputs = apply(inputs);
      return {astype(outputs[0], half), outputs[1]};
    }
    const Tensor cotangent = astype(inputs[kCotangent], float32);
    inputs.erase(inputs.begin() + kStatistics, inputs.begin() + kMeans);
    Tensors gradients = apply_gradients(inputs, with_gradients(false)->apply(inputs), cotangent);
    for (Tensor& each : gradients) each = astype(each, half);
    return gradients;
  }

  /// For the inputs and the outputs of attention itself.
  Tensors apply_gradients(Tensors inputs, const Tensors& outputs, const Tensor& cotangent) const {
    Tensors more{tensor::detached(outputs[1]), cotangent};
    if (!is_half(cotangent.dtype()))
      more.push_back(means_of(tensor::detached(cotangent), tensor::detached(outputs[0])));
    inputs.insert(inputs.begin() + kStatistics, more.begin(), more.end());
    return with_gradients(true)->apply(inputs);
  }

  bool mask_has_history(const Tensors& inputs) const {
    return options_.has_mask &&
           tensor::Internals::history(inputs[mask_place(inputs.size())]) != nullptr;
  }

  Tensors differentiate(const Backward& call) const {
    Tensors gradients = apply_gradients(call.inputs, call.outputs, call.cotangents[0]);
    for (Tensor& each : gradients) each = swap_heads(each);
    gradients.resize(call.inputs.size());
    if (mask_has_history(call.inputs))
      gradients[mask_place(gradients.size())] =
          steps_for(call.inputs, call.cotangents[0]).by_scores();
    return gradients;
  }

  Tensors differentiate_gradients(const Backward& call) const {
    const auto given = [&](std::size_t input) { return swap_heads(call.cotangents[input]); };
    const auto [query, key, value, by_result, scores] =
        steps_for(call.inputs, call.inputs[kCotangent])
            .reverse({given(kQuery), given(kKey), given(kValue)});
    Tensors gradients{query, key, value, Tensor(), swap_heads(by_result)};
    gradients.resize(call.inputs.size());
    if (mask_has_history(call.inputs)) gradients[mask_place(gradients.size())] = scores;
    return gradients;
  }

  Options options_;
};

/// `apply`, but history keeps only the shapes of the keys and the values.
Tensors apply_with_recall(const Ref<Attend>& primitive, Tensors inputs,
                          const internal::Recall& recall) {
  Tensors values;
  for (const Tensor& each : inputs) values.push_back(tensor::detached(each));
  const auto with_value = [](const Tensor& x, Ref<graph::Node> value) {
    return tensor::Internals::make(std::move(value), tensor::Internals::history(x));
  };
  for (const std::size_t input : {kKey, kValue}) {
    Tensor& x = inputs[input];
    x = with_value(x, graph::make_constant(device_of(x), x.dtype(), x.shape(), 0));
  }
  const auto backward = [=](Tensors saved, const Tensors& outputs, const Tensors& cotangents) {
    const auto [keys, old_values] = recall();
    saved[kKey] = with_value(saved[kKey], Ref(&tensor::node_of(keys)));
    saved[kValue] = with_value(saved[kValue], Ref(&tensor::node_of(old_values)));
    return primitive->pull_back_all({std::move(saved), outputs, cotangents});
  };
  return detail::flat_custom_vjp(
      primitive->name(), [&](const Tensors&) { return primitive->apply(values); }, backward,
      inputs);
}

}  // namespace
}  // namespace frit::ops

frit::Tensor frit::internal::fused_attention(const AttentionInputs& given, const Weighing& weighing,
                                             const Recall& recall) {
  const auto& [query, key, value, repeating_axes] = given;
  if (query.size() == 0 || key.size() == 0 || value.size() == 0) {
    const Tensor weights = attention_weights(query, key, weighing);
    return astype(ops::grouped_matmul(weights, astype(value, weights.dtype())), query.dtype());
  }
  ops::Tensors inputs{query, key, value};
  for (const Tensor* each :
       {&weighing.counters, &weighing.mask, &weighing.earlier, &weighing.keys, &weighing.seed}) {
    if (each->defined()) inputs.push_back(*each);
  }
  for (const Tensor& each : inputs)
    ops::check_same_device("scaled_dot_product_attention", query, each);
  const auto primitive = Ref<ops::Attend>::make(
      ops::Attend::Options{weighing.scale, weighing.dropout, weighing.is_causal, weighing.is_padded,
                           weighing.mask.defined()});
  const ops::BatchParts parts(repeating_axes);
  const auto attend = [&](const ops::Tensors& own, std::int64_t part) {
    if (!recall) return primitive->apply(own);
    if (repeating_axes.empty()) return ops::apply_with_recall(primitive, own, recall);
    return ops::apply_with_recall(primitive, own, [=] {
      const auto [keys, values] = recall();
      return std::pair(parts.split(keys)[part], parts.split(values)[part]);
    });
  };
  return ops::swap_heads(parts.map(inputs, attend)[0]);
}
