#include "frit/nn/lora.hpp"

#include <cmath>

#include "frit/autocast.hpp"
#include "frit/autodiff.hpp"
#include "frit/evaluation.hpp"
#include "frit/linalg.hpp"
#include "frit/nn/layers.hpp"
#include "nn/shared.hpp"
#include "nn/targets.hpp"

namespace frit::nn {
namespace {

Named<Module*> linear_layers(Module& model) {
  Named<Module*> layers = model.named_modules();
  std::erase_if(layers, [](const auto& entry) {
    const auto* layer = dynamic_cast<Linear*>(entry.second);
    return layer == nullptr || !layer->weight.defined();
  });
  return layers;
}

std::vector<Linear*> adapted_layers(Module& model) {
  std::vector<Linear*> adapted;
  for (const auto& [path, module] : linear_layers(model)) {
    if (auto* layer = static_cast<Linear*>(module); layer->lora_a.defined())
      adapted.push_back(layer);
  }
  return adapted;
}

void add_adapter(Linear& layer, std::int64_t rank, double scale) {
  const std::int64_t outputs = layer.weight->shape()[0], inputs = layer.weight->shape()[1];
  const CreationOptions creation{widened(layer.weight->dtype()), layer.weight->device()};
  layer.lora_a = linear_parameter({rank, inputs}, inputs, creation);
  layer.lora_b = Parameter(zeros({outputs, rank}, creation));
  layer.lora_scale = Buffer(full({}, scale, creation));
  eval(*layer.lora_a, *layer.lora_b, *layer.lora_scale);
}

/// It is computed, so that the old weight can be freed before the next layer's turn.
Parameter merged_weight(const Linear& layer, bool requantize) {
  const no_grad untracked;
  const DType dtype = layer.weight->dtype(), wide = widened(dtype);
  const autocast off(std::nullopt);
  const Tensor change = matmul(astype(layer.lora_b, wide), layer.lora_a) * layer.lora_scale;
  const Tensor sum = values_of(layer.weight, wide) + change;
  if (const QuantizedTensor* old = layer.weight.quantized(); old != nullptr && requantize)
    return Parameter(quantize_now(sum, old->format()), dtype);
  const Parameter weight(requantize ? astype(sum, dtype) : sum, false);
  eval(*weight);
  return weight;
}

}  // namespace

std::vector<Parameter> add_lora(Module& model, const LoraOptions& options) {
  constexpr std::string_view kOp = "add_lora";
  const auto rank = static_cast<double>(at_least(kOp, "rank", options.rank, 1));
  const double alpha = options.alpha.value_or(rank);
  if (!(alpha > 0 && std::isfinite(alpha)))
    fail<ValueError>("add_lora: alpha must be finite and more than 0, not {}.", alpha);
  if (!adapted_layers(model).empty())
    fail<ValueError>("add_lora: the model has adapters already. Call merge_lora first.");
  const Named<Module*> layers = targeted(kOp, "Linear", linear_layers(model), options.targets);
  model.set_requires_grad(false);
  for (const auto& [path, layer] : layers)
    add_adapter(static_cast<Linear&>(*layer), options.rank, alpha / rank);
  std::vector<Parameter> adapters = model.parameters();
  std::erase_if(adapters, [](const Parameter& each) { return !each.requires_grad(); });
  return adapters;
}

void merge_lora(Module& model, const MergeLoraOptions& options) {
  const std::vector<Linear*> layers = adapted_layers(model);
  if (layers.empty()) fail<ValueError>("merge_lora: the model has no adapters. See add_lora.");
  for (Linear* layer : layers) {
    layer->weight = merged_weight(*layer, options.requantize);
    layer->lora_a = layer->lora_b = Parameter();
    layer->lora_scale = Buffer();
  }
}

}  // namespace frit::nn
