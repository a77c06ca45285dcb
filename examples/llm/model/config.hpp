#pragma once

// A model's sizes and options, as a folder's config.json or a GGUF file's metadata gives them.

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "frit/io.hpp"
#include "rotary.hpp"

namespace llm {

struct Config {
  /// "llama", "qwen2" or "qwen3".
  std::string family;
  std::int64_t vocabulary = 0;
  /// The most positions that it can see.
  std::int64_t context = 0;
  std::int64_t layers = 0, width = 0, feed_forward_width = 0;
  /// Each head of keys and values serves a group of the queries' heads.
  std::int64_t heads = 0, key_heads = 0, head_width = 0;
  double epsilon = 0;
  Rotary rotary{};
  /// Whether the embedding may serve as the output matrix too.
  bool is_tied = false;
  /// Which layers have biases: those of queries, keys and values; attention's output; the others.
  bool has_input_biases = false, has_output_bias = false, has_feed_forward_biases = false;
};

/// The tensor in which a GGUF file has `Rotary::divisors`.
inline constexpr const char* kDivisorsName = "rope_freqs.weight";

// These two throw for any setting that would change the logits and that `Model` lacks.

Config config_from_json(const nlohmann::json& json);
/// Some options show only in which tensors the file has.
Config config_from_gguf(const frit::Metadata& metadata, const frit::TensorDict& tensors);

/// What `config_from_gguf` reads.
frit::Metadata to_gguf(const Config& config);

}  // namespace llm
