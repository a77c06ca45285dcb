#pragma once

// Finding a model's files, and mapping its weights.

#include <string>

#include "config.hpp"

namespace llm {

/// A model as its files have it.
struct Weights {
  Config config;
  /// Under GGUF's names, and on the default device. Each is one that the config calls for.
  frit::TensorDict tensors{};
  /// That of a GGUF file. A folder has none.
  frit::Metadata metadata{};
};

/// From a GGUF file, a folder, a name on the Hugging Face Hub, or "owner/name/file.gguf" there.
Weights load_weights(const std::string& name);

}  // namespace llm
