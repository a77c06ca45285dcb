#include "pretrained.hpp"

#include "common/hub.hpp"
#include "common/json_file.hpp"
#include "frit/io.hpp"
#include "frit/views.hpp"

namespace gpt {
namespace {

Config to_config(const nlohmann::json& json) {
  const auto expect = [&](const char* key, const nlohmann::json& usual) {
    if (json.value(key, usual) == usual) return;
    throw std::runtime_error(key + (" is " + json[key].dump()) + ", not GPT-2's " + usual.dump() +
                             ".");
  };
  expect("model_type", "gpt2");
  expect("activation_function", "gelu_new");
  expect("tie_word_embeddings", true);
  expect("scale_attn_weights", true);
  expect("scale_attn_by_inverse_layer_idx", false);
  const Config config{.vocabulary = json.at("vocab_size"),
                      .context = json.at("n_positions"),
                      .width = json.at("n_embd"),
                      .layers = json.at("n_layer"),
                      .heads = json.at("n_head"),
                      .epsilon = json.value("layer_norm_epsilon", 1e-5)};
  if (config.layers < 1 || config.layers > 1000)
    throw std::runtime_error("n_layer must be from 1 to 1000.");
  return config;
}

/// The files have their matrices transposed, and may hold masks and a second copy of the embedding.
frit::TensorDict to_state(const frit::TensorDict& file) {
  constexpr std::string_view kPrefix = "transformer.";
  frit::TensorDict state;
  for (const auto& [given, value] : file) {
    const std::string name = given.starts_with(kPrefix) ? given.substr(kPrefix.size()) : given;
    if (name.ends_with(".attn.bias") || name.ends_with(".masked_bias") || name == "lm_head.weight")
      continue;
    state.set(name, name.starts_with("h.") && value.ndim() == 2 ? matrix_transpose(value) : value);
  }
  return state;
}

}  // namespace

Model load_pretrained(const std::string& name) {
  Model model(common::read_json(common::find_file(name, "config.json"), to_config));
  model.load_state_dict(to_state(frit::load_dict(common::find_file(name, "model.safetensors"))));
  model.eval();
  return model;
}

}  // namespace gpt
