#include "frit/nn/quantize_model.hpp"

#include <algorithm>

#include "frit/functions.hpp"
#include "frit/nn/attention.hpp"
#include "frit/nn/layers.hpp"
#include "frit/reduction.hpp"
#include "nn/shared.hpp"
#include "nn/targets.hpp"

namespace frit::nn {
namespace {

/// The layer's own weights that it can use in a quantised form.
std::vector<Parameter> matrices_of(const Module& module) {
  std::vector<Parameter> matrices;
  if (const auto* dense = dynamic_cast<const Linear*>(&module)) {
    matrices = {dense->weight};
  } else if (const auto* table = dynamic_cast<const Embedding*>(&module)) {
    matrices = {table->weight};
  } else if (const auto* attention = dynamic_cast<const MultiheadAttention*>(&module)) {
    matrices = {attention->in_proj_weight, attention->q_proj_weight, attention->k_proj_weight,
                attention->v_proj_weight};
  }
  std::erase_if(matrices, [](const Parameter& each) { return !each.defined(); });
  return matrices;
}

/// Rounding cannot be undone, so this looks at all the weights before it starts.
void check_finite(const Named<Parameter>& weights) {
  for (const auto& [path, weight] : weights) {
    if (all(isfinite(values_of(weight, float32))).item<bool>()) continue;
    fail<ValueError>("quantize: the layer '{}' has a weight that is NaN or infinite.", path);
  }
}

/// One weight at a time, so that its floats are freed before the next one's turn.
void round_in_turn(const Named<Parameter>& weights, std::string_view format) {
  for (const auto& [path, weight] : weights) {
    if (weight.quantized() != nullptr && weight.quantized()->format() == format) continue;
    try {
      weight.set(quantize_now(values_of(weight, weight->dtype()), format));
    } catch (const ValueError& cause) {
      fail<ValueError>("{} Quantising stopped at the layer '{}'.", cause.what(), path);
    }
  }
}

}  // namespace

std::vector<std::string> quantize(Module& model, std::string_view format,
                                  const QuantizeOptions& options) {
  const std::int64_t block = quantized_format(format).block_size;
  const auto fits = [&](const Parameter& each) { return each->shape().back() % block == 0; };
  Named<Module*> layers = model.named_modules();
  std::erase_if(layers, [](const auto& entry) { return matrices_of(*entry.second).empty(); });
  layers = targeted("quantize", "Linear, Embedding or MultiheadAttention", layers, options.targets);
  Named<Parameter> weights;
  std::vector<std::string> left;
  for (const auto& [path, layer] : layers) {
    if (const std::vector<Parameter> own = matrices_of(*layer); std::ranges::all_of(own, fits)) {
      for (const Parameter& each : own) weights.emplace_back(path, each);
    } else {
      left.push_back(path);
    }
  }
  if (weights.empty()) {
    fail<ValueError>(
        "quantize: {} has blocks of {}, which divide the rows of none of the layers. '{}' has a "
        "weight of shape {}. Is there a format with smaller blocks?",
        format, block, left.front(), matrices_of(*layers.front().second).back()->shape());
  }
  check_finite(weights);
  round_in_turn(weights, format);
  return left;
}

}  // namespace frit::nn
