#include "config.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>
#include <stdexcept>
#include <string_view>

namespace llm {
namespace {

using Json = nlohmann::json;
using Scaling = Rotary::Scaling;

/// Positions up to this are exact in `float32`.
constexpr std::int64_t kMostCount = 1 << 24, kMostLayers = 1000;

template <typename... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw std::runtime_error(message.str());
}

[[noreturn]] void refuse_setting(std::string_view key, const auto& value) {
  refuse(key, " is ", value, ", which this program does not implement.");
}

std::string known_family(const std::string& name) {
  if (name == "llama" || name == "qwen2" || name == "qwen3") return name;
  refuse("the architecture is '", name, "', and this program has only llama, qwen2 and qwen3.");
}

std::int64_t count(std::string_view key, double value, std::int64_t most = kMostCount) {
  if (value >= 1 && value <= static_cast<double>(most) && value == std::floor(value))
    return static_cast<std::int64_t>(value);
  refuse(key, " must be an integer from 1 to ", most, ", not ", value, ".");
}

double positive(std::string_view key, double value) {
  if (value > 0 && std::isfinite(value)) return value;
  refuse(key, " must be positive, not ", value, ".");
}

void check_heads(const Config& config) {
  if (config.heads % config.key_heads != 0)
    refuse(config.heads, " heads do not divide into ", config.key_heads, " groups.");
  if (config.head_width % 2 != 0 || config.head_width == 0)
    refuse("a head's width must be positive and even, not ", config.head_width, ".");
}

/// An object of config.json, in which null is the same as absent.
struct JsonSettings {
  const Json& json;

  bool has(const char* key) const { return json.contains(key) && !json[key].is_null(); }
  double number(const char* key, std::optional<double> otherwise = {}) const {
    if (has(key) ? !json[key].is_number() : !otherwise) refuse("it needs a number for ", key, ".");
    return positive(key, has(key) ? json[key].get<double>() : *otherwise);
  }
  std::int64_t integer(const char* key, std::optional<double> otherwise = {},
                       std::int64_t most = kMostCount) const {
    return count(key, number(key, otherwise), most);
  }
  bool flag(const char* key) const { return has(key) && json[key].get<bool>(); }
  void expect(const char* key, const Json& usual) const {
    if (has(key) && json[key] != usual) refuse_setting(key, json[key]);
  }
};

Rotary rotary_from_json(const JsonSettings& all, const Config& config) {
  const char* key = all.has("rope_scaling") ? "rope_scaling" : "rope_parameters";
  const Json json = all.has(key) ? all.json[key] : Json::object();
  const JsonSettings own{json};
  own.expect("partial_rotary_factor", 1);
  Rotary rotary{.base = own.number("rope_theta", all.number("rope_theta", 10000))};
  const std::string type = json.value("rope_type", json.value("type", "default"));
  if (type == "default") return rotary;
  if (type != "linear" && type != "llama3" && type != "yarn")
    refuse_setting("the rotary scaling", "'" + type + "'");
  const double factor = own.number("factor");
  const std::int64_t original = own.integer("original_max_position_embeddings", config.context);
  if (type == "llama3") {
    rotary.divisors =
        llama3_divisors(rotary.base, config.head_width, factor, own.number("low_freq_factor"),
                        own.number("high_freq_factor"), original);
    return rotary;
  }
  rotary.factor = factor;
  rotary.scaling = type == "linear" ? Scaling::kLinear : Scaling::kYarn;
  if (type == "linear") return rotary;
  own.expect("truncate", true);
  own.expect("mscale_all_dim", 0);
  rotary.original_context = original;
  rotary.beta_fast = own.number("beta_fast", rotary.beta_fast);
  rotary.beta_slow = own.number("beta_slow", rotary.beta_slow);
  rotary.magnitude = own.number("attention_factor", yarn_magnitude(factor));
  return rotary;
}

/// The keys that start with the architecture's name. It knows which of them were never read.
class GgufSettings {
 public:
  GgufSettings(const frit::Metadata& metadata, const std::string& family)
      : metadata_(metadata), prefix_(family + ".") {}

  std::string text(const char* key, const char* otherwise) {
    return metadata_.text(read(key), otherwise);
  }
  double number(const char* key, std::optional<double> otherwise = {}) {
    const std::string name = read(key);
    return positive(name, metadata_.number(name, otherwise));
  }
  std::int64_t integer(const char* key, std::optional<double> otherwise = {},
                       std::int64_t most = kMostCount) {
    return count(prefix_ + key, number(key, otherwise), most);
  }
  void expect(const char* key, std::int64_t usual) {
    const std::string name = read(key);
    if (metadata_.integer(name, usual) != usual) refuse_setting(name, metadata_.integer(name));
  }
  void ignore(const char* key) { read(key); }

  void refuse_unread() const {
    for (const auto& [key, value] : metadata_) {
      if (key.starts_with(prefix_) && std::ranges::count(read_, key) == 0)
        refuse_setting(key, value);
    }
  }

 private:
  std::string read(const char* key) { return read_.emplace_back(prefix_ + key); }

  const frit::Metadata& metadata_;
  std::string prefix_;
  std::vector<std::string> read_;
};

Rotary rotary_from_gguf(GgufSettings& settings, const Config& config) {
  Rotary rotary{.base = settings.number("rope.freq_base", 10000),
                .interleaved = config.family == "llama"};
  const std::string type = settings.text("rope.scaling.type", "linear");
  if (type != "none" && type != "linear" && type != "yarn")
    refuse_setting("the rotary scaling", "'" + type + "'");
  const double factor =
      settings.number("rope.scaling.factor", settings.number("rope.scale_linear", 1));
  rotary.original_context =
      settings.integer("rope.scaling.original_context_length", config.context);
  rotary.beta_fast = settings.number("rope.scaling.yarn_beta_fast", rotary.beta_fast);
  rotary.beta_slow = settings.number("rope.scaling.yarn_beta_slow", rotary.beta_slow);
  rotary.magnitude = settings.number("rope.scaling.attn_factor", 1);
  settings.ignore("rope.scaling.finetuned");
  if (type == "none" || factor == 1) return rotary;
  rotary.factor = factor;
  rotary.scaling = type == "linear" ? Scaling::kLinear : Scaling::kYarn;
  if (type == "yarn") rotary.magnitude *= yarn_magnitude(factor);
  return rotary;
}

}  // namespace

Config config_from_json(const Json& json) {
  const JsonSettings settings{json};
  Config config{.family = known_family(json.value("model_type", "")),
                .vocabulary = settings.integer("vocab_size"),
                .context = settings.integer("max_position_embeddings"),
                .layers = settings.integer("num_hidden_layers", {}, kMostLayers),
                .width = settings.integer("hidden_size"),
                .feed_forward_width = settings.integer("intermediate_size"),
                .heads = settings.integer("num_attention_heads"),
                .epsilon = settings.number("rms_norm_eps", 1e-6),
                .is_tied = settings.flag("tie_word_embeddings")};
  const bool is_qwen2 = config.family == "qwen2";
  config.key_heads = settings.integer("num_key_value_heads", config.heads);
  config.head_width =
      settings.integer("head_dim", config.family == "qwen3" ? 128 : config.width / config.heads);
  check_heads(config);
  config.rotary = rotary_from_json(settings, config);
  config.has_input_biases = is_qwen2 || settings.flag("attention_bias");
  config.has_output_bias = !is_qwen2 && settings.flag("attention_bias");
  config.has_feed_forward_biases = settings.flag("mlp_bias");
  settings.expect("hidden_act", "silu");
  settings.expect("partial_rotary_factor", 1);
  settings.expect("rope_interleaved", false);
  settings.expect("use_sliding_window", false);
  settings.expect("layer_types", Json(static_cast<std::size_t>(config.layers), "full_attention"));
  if (settings.has("quantization_config"))
    refuse(
        "its weights are quantised in another program's way. Take the original, or a GGUF file.");
  return config;
}

Config config_from_gguf(const frit::Metadata& metadata, const frit::TensorDict& tensors) {
  if (metadata.text("general.type", "model") == "adapter")
    refuse("it is an adapter. Give it to --adapter, and its model to --model.");
  const std::string family = known_family(metadata.text("general.architecture"));
  GgufSettings settings(metadata, family);
  settings.expect("expert_count", 0);
  settings.expect("expert_used_count", 0);
  if (!tensors.contains("token_embd.weight") || tensors.at("token_embd.weight").ndim() != 2)
    refuse("it lacks the matrix token_embd.weight.");
  Config config{
      .family = family,
      .vocabulary = settings.integer("vocab_size", tensors.at("token_embd.weight").shape()[0]),
      .context = settings.integer("context_length"),
      .layers = settings.integer("block_count", {}, kMostLayers),
      .width = settings.integer("embedding_length"),
      .feed_forward_width = settings.integer("feed_forward_length"),
      .heads = settings.integer("attention.head_count"),
      .epsilon = settings.number("attention.layer_norm_rms_epsilon"),
      .is_tied = true,
      .has_input_biases = tensors.contains("blk.0.attn_q.bias"),
      .has_output_bias = tensors.contains("blk.0.attn_output.bias"),
      .has_feed_forward_biases = tensors.contains("blk.0.ffn_up.bias")};
  config.key_heads = settings.integer("attention.head_count_kv", config.heads);
  config.head_width = settings.integer("attention.key_length", config.width / config.heads);
  check_heads(config);
  settings.expect("attention.value_length", config.head_width);
  settings.expect("rope.dimension_count", config.head_width);
  config.rotary = rotary_from_gguf(settings, config);
  if (tensors.contains(kDivisorsName)) {
    if (tensors.at(kDivisorsName).size() != config.head_width / 2)
      refuse(kDivisorsName, " must have ", config.head_width / 2, " elements.");
    config.rotary.divisors = tensors.at(kDivisorsName).to_vector<float>();
  }
  settings.refuse_unread();
  return config;
}

frit::Metadata to_gguf(const Config& config) {
  frit::Metadata metadata{{"general.architecture", config.family}};
  const auto set = [&]<typename T>(const char* key, T value) {
    using Stored = std::conditional_t<std::is_integral_v<T>, std::uint32_t, float>;
    metadata[config.family + "." + key] = static_cast<Stored>(value);
  };
  set("vocab_size", config.vocabulary);
  set("context_length", config.context);
  set("block_count", config.layers);
  set("embedding_length", config.width);
  set("feed_forward_length", config.feed_forward_width);
  set("attention.head_count", config.heads);
  set("attention.head_count_kv", config.key_heads);
  set("attention.key_length", config.head_width);
  set("attention.value_length", config.head_width);
  set("attention.layer_norm_rms_epsilon", config.epsilon);
  set("rope.dimension_count", config.head_width);
  const Rotary& rotary = config.rotary;
  set("rope.freq_base", rotary.base);
  const bool is_yarn = rotary.scaling == Scaling::kYarn;
  const double gain = rotary.magnitude / (is_yarn ? yarn_magnitude(rotary.factor) : 1);
  if (gain != 1) set("rope.scaling.attn_factor", gain);
  if (rotary.scaling == Scaling::kNone) return metadata;
  metadata[config.family + ".rope.scaling.type"] = is_yarn ? "yarn" : "linear";
  set("rope.scaling.factor", rotary.factor);
  if (!is_yarn) return metadata;
  set("rope.scaling.original_context_length", rotary.original_context);
  set("rope.scaling.yarn_beta_fast", rotary.beta_fast);
  set("rope.scaling.yarn_beta_slow", rotary.beta_slow);
  return metadata;
}

}  // namespace llm
