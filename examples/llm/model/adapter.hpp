#pragma once

// LoRA adapters as GGUF files, in the layout that llama.cpp reads too. One fits its model in any
// format, and from a folder as from a GGUF file.

#include <filesystem>

#include "model.hpp"

namespace llm {

/// Those of `nn::add_lora`, which was given this `alpha`.
void save_adapter(const std::filesystem::path& path, Model& model, double alpha);

/// Gives the model's layers the file's adapters, frozen.
void load_adapter(const std::filesystem::path& path, Model& model);

}  // namespace llm
