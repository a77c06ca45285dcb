#pragma once

#include <filesystem>
#include <string>

namespace gpt {

/// A model's file, from a folder or else from the model of that name on the Hugging Face Hub. It
/// takes what the Hub's own clients have downloaded, and follows their `HF_HOME`, `HF_HUB_CACHE`,
/// `HF_ENDPOINT` and `HF_HUB_OFFLINE`.
std::filesystem::path find_file(const std::string& model, const std::string& file);

}  // namespace gpt
