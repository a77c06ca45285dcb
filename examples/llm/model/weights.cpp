#include "weights.hpp"

#include <cstdlib>
#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <sstream>
#include <stdexcept>

#include "common/hub.hpp"
#include "common/json_file.hpp"
#include "frit/dtype_info.hpp"

namespace llm {
namespace {

namespace fs = std::filesystem;

/// One of a model's tensors.
struct Slot {
  std::string gguf_name, folder_name;
  frit::Shape shape;
  bool is_optional = false;
};

std::vector<Slot> slots_of(const Config& config) {
  const std::int64_t width = config.width, inner = config.feed_forward_width;
  const std::int64_t queries = config.heads * config.head_width;
  const std::int64_t keys = config.key_heads * config.head_width;
  std::vector<Slot> slots{
      {"token_embd.weight", "model.embed_tokens.weight", {config.vocabulary, width}},
      {"output_norm.weight", "model.norm.weight", {width}},
      {"output.weight", "lm_head.weight", {config.vocabulary, width}, config.is_tied}};
  for (std::int64_t i = 0; i < config.layers; ++i) {
    const auto add = [&](const char* in_gguf, const char* in_folder, const frit::Shape& shape,
                         bool has_bias = false) {
      const std::string first = "blk." + std::to_string(i) + "." + in_gguf;
      const std::string second = "model.layers." + std::to_string(i) + "." + in_folder;
      slots.push_back({first + ".weight", second + ".weight", shape});
      if (has_bias) slots.push_back({first + ".bias", second + ".bias", {shape[0]}});
    };
    add("attn_norm", "input_layernorm", {width});
    add("attn_q", "self_attn.q_proj", {queries, width}, config.has_input_biases);
    add("attn_k", "self_attn.k_proj", {keys, width}, config.has_input_biases);
    add("attn_v", "self_attn.v_proj", {keys, width}, config.has_input_biases);
    if (config.family == "qwen3") {
      add("attn_q_norm", "self_attn.q_norm", {config.head_width});
      add("attn_k_norm", "self_attn.k_norm", {config.head_width});
    }
    add("attn_output", "self_attn.o_proj", {width, queries}, config.has_output_bias);
    add("ffn_norm", "post_attention_layernorm", {width});
    add("ffn_gate", "mlp.gate_proj", {inner, width}, config.has_feed_forward_biases);
    add("ffn_up", "mlp.up_proj", {inner, width}, config.has_feed_forward_biases);
    add("ffn_down", "mlp.down_proj", {width, inner}, config.has_feed_forward_biases);
  }
  return slots;
}

void check_fit(const std::string& name, const frit::Tensor& tensor, const frit::Shape& shape) {
  if (tensor.shape() == shape && is_floating(tensor.dtype())) return;
  std::ostringstream message;
  message << name << " must be floats of shape " << shape << ", not " << tensor.dtype()
          << " of shape " << tensor.shape() << ".";
  throw std::runtime_error(message.str());
}

/// The file's tensors under GGUF's names. It must have exactly those that the config calls for.
frit::TensorDict checked_tensors(const frit::TensorDict& file, const Config& config,
                                 std::string Slot::* name_in_file) {
  frit::TensorDict tensors;
  std::set<std::string> used{kDivisorsName};
  for (const Slot& slot : slots_of(config)) {
    const std::string& name = *used.insert(slot.*name_in_file).first;
    if (!file.contains(name) && slot.is_optional) continue;
    if (!file.contains(name)) throw std::runtime_error("it lacks the tensor " + name + ".");
    check_fit(name, file.at(name), slot.shape);
    if (const frit::QuantizedTensor* quantized = file.quantized(name)) {
      tensors.set(slot.gguf_name, *quantized);
    } else {
      tensors.set(slot.gguf_name, file.at(name));
    }
  }
  for (const auto& [name, tensor] : file) {
    // Early Llama checkpoints have the rotary rates, which follow from the config.
    if (used.contains(name) || name.ends_with(".rotary_emb.inv_freq")) continue;
    throw std::runtime_error("it has the tensor " + name + ", for which this program has no use.");
  }
  return tensors;
}

/// Adds the file's name to an error.
void interpret(const fs::path& path, const std::function<void()>& action) try {
  action();
} catch (const std::exception& error) {
  throw std::runtime_error("'" + path.string() + "' does not serve: " + error.what());
}

/// If it is the first part of a split file, the others are fetched too.
fs::path find_gguf(const std::string& model, const std::string& file) {
  fs::path first = common::find_file(model, file);
  constexpr std::string_view kFirst = "00001-of-";
  const std::size_t mark = file.rfind(kFirst);
  if (mark == file.npos) return first;
  const int parts = std::atoi(file.substr(mark + kFirst.size(), 5).c_str());
  for (int i = 2; i <= parts; ++i) {
    const std::string number = std::to_string(i);
    common::find_file(model,
                      std::string(file).replace(mark + 5 - number.size(), number.size(), number));
  }
  return first;
}

/// A local file's folder and name, or else a repository on the Hub and the file's path in it.
std::pair<std::string, std::string> gguf_place(const fs::path& name) {
  if (fs::exists(name)) return {fs::absolute(name).parent_path(), name.filename()};
  const std::vector<fs::path> parts(name.begin(), name.end());
  if (parts.size() < 3 || fs::exists(parts[0])) {
    throw std::runtime_error("there is no file '" + name.string() +
                             "'. One on the Hub is named as owner/model/file.gguf.");
  }
  return {parts[0] / parts[1], name.lexically_relative(parts[0] / parts[1])};
}

Weights load_gguf(const std::string& name) {
  const auto [model, file_name] = gguf_place(name);
  const fs::path path = find_gguf(model, file_name);
  Weights weights{.config = {}, .metadata = frit::load_metadata(path)};
  if (!weights.metadata.contains("general.architecture")) {
    throw std::runtime_error("'" + name +
                             "' is no model's GGUF file, or not its first part. For safetensors, "
                             "name the folder.");
  }
  const frit::TensorDict file = frit::load_dict(path, {.mmap = true});
  interpret(path, [&] {
    weights.config = config_from_gguf(weights.metadata, file);
    weights.tensors = checked_tensors(file, weights.config, &Slot::gguf_name);
  });
  return weights;
}

/// Shards are read one by one, since the Hub's own client may have downloaded only some of them.
frit::TensorDict load_safetensors(const std::string& model) {
  if (const auto whole = common::find_optional_file(model, "model.safetensors"))
    return frit::load_dict(*whole, {.mmap = true});
  const auto index = common::find_optional_file(model, "model.safetensors.index.json");
  if (!index)
    throw std::runtime_error("'" + model + "' has no model.safetensors, whole or in shards.");
  const auto shards = common::read_json(*index, [](const nlohmann::json& json) {
    std::map<std::string, std::vector<std::string>> names_by_shard;
    for (const auto& [name, shard] : json.at("weight_map").items())
      names_by_shard[shard].push_back(name);
    return names_by_shard;
  });
  frit::TensorDict tensors;
  for (const auto& [shard, names] : shards) {
    const frit::TensorDict file = frit::load_dict(common::find_file(model, shard), {.mmap = true});
    for (const std::string& name : names) {
      if (file.contains(name)) tensors.set(name, file.at(name));
    }
  }
  return tensors;
}

fs::path find_config(const std::string& model) try {
  return common::find_file(model, "config.json");
} catch (const std::runtime_error& error) {
  throw std::runtime_error(std::string(error.what()) + " If it holds GGUF files, name one as " +
                           model + "/FILE.gguf.");
}

Weights load_folder(const std::string& model) {
  Weights weights{.config = common::read_json(find_config(model), config_from_json)};
  const frit::TensorDict file = load_safetensors(model);
  interpret(model,
            [&] { weights.tensors = checked_tensors(file, weights.config, &Slot::folder_name); });
  return weights;
}

}  // namespace

Weights load_weights(const std::string& name) {
  const bool is_gguf = fs::exists(name) ? !fs::is_directory(name) : name.ends_with(".gguf");
  return is_gguf ? load_gguf(name) : load_folder(name);
}

}  // namespace llm
