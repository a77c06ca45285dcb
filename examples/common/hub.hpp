#pragma once

// A model's files, from a folder or else from the model of that name on the Hugging Face Hub. It
// takes what the Hub's own clients have downloaded, and follows their `HF_HOME`, `HF_HUB_CACHE`,
// `HF_ENDPOINT`, `HF_TOKEN` and `HF_HUB_OFFLINE`. What is in the cache needs no network.
// All of a model's files come from one commit, unless a mirror leaves out `X-Repo-Commit`.

#include <filesystem>
#include <optional>
#include <string>

namespace common {

/// Throws if the model has no such file.
std::filesystem::path find_file(const std::string& model, const std::string& file);

/// Nothing if the model has no such file, which is remembered. A failure to find that out is an
/// error, but with `HF_HUB_OFFLINE` the cache decides.
std::optional<std::filesystem::path> find_optional_file(const std::string& model,
                                                        const std::string& file);

}  // namespace common
