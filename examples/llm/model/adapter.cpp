#include "adapter.hpp"

#include <stdexcept>
#include <string>

#include "conversion.hpp"
#include "frit/evaluation.hpp"

namespace llm {
namespace {

/// The linear layers, by the names of their weights.
nn::Named<nn::Linear*> linear_layers(Model& model) {
  nn::Named<nn::Linear*> layers;
  for (const auto& [path, module] : model.named_modules()) {
    if (auto* layer = dynamic_cast<nn::Linear*>(module))
      layers.emplace_back(path + ".weight", layer);
  }
  return layers;
}

}  // namespace

void save_adapter(const std::filesystem::path& path, Model& model, double alpha) {
  frit::TensorDict tensors;
  for (const auto& [name, layer] : linear_layers(model)) {
    if (!layer->lora_a.defined()) continue;
    tensors.set(name + ".lora_a", layer->lora_a);
    tensors.set(name + ".lora_b", to_gguf_order(model.config, name, layer->lora_b));
  }
  frit::save(path, tensors,
             {.metadata = {{"general.architecture", model.config.family},
                           {"general.type", "adapter"},
                           {"adapter.type", "lora"},
                           {"adapter.lora.alpha", static_cast<float>(alpha)}}});
}

void load_adapter(const std::filesystem::path& path, Model& model) {
  const auto refuse = [&](const std::string& why) {
    throw std::runtime_error("'" + path.string() + "' is no adapter for this model: " + why);
  };
  const frit::Metadata metadata = frit::load_metadata(path);
  if (metadata.text("adapter.type", "") != "lora")
    refuse("take the adapter.gguf that finetune wrote.");
  if (const std::string family = metadata.text("general.architecture");
      family != model.config.family)
    refuse("it is for " + family + ", not " + model.config.family + ".");
  if (metadata.contains("adapter.alora.invocation_tokens")) refuse("it is an activated LoRA.");
  const frit::TensorDict file = frit::load_dict(path);
  std::size_t used = 0;
  for (const auto& [name, layer] : linear_layers(model)) {
    if (!file.contains(name + ".lora_a") || !file.contains(name + ".lora_b")) continue;
    const Tensor a = astype(file.at(name + ".lora_a"), frit::float32);
    const Tensor b = astype(file.at(name + ".lora_b"), frit::float32);
    const std::int64_t rank = a.ndim() == 2 ? a.shape()[0] : 0;
    const frit::Shape& shape = layer->weight->shape();
    if (rank == 0 || a.shape()[1] != shape[1] || b.shape() != frit::Shape{shape[0], rank})
      refuse("its shapes do not fit " + name + ".");
    const double alpha = metadata.number("adapter.lora.alpha", 0);
    layer->lora_a = nn::Parameter(a, false);
    layer->lora_b = nn::Parameter(from_gguf_order(model.config, name, b), false);
    layer->lora_scale =
        nn::Buffer(frit::full({}, alpha == 0 ? 1 : alpha / static_cast<double>(rank)));
    eval(*layer->lora_a, *layer->lora_b);
    used += 2;
  }
  if (used != file.size()) refuse("it has tensors for other layers than the blocks' linear ones.");
}

}  // namespace llm
