#pragma once

// GGUF, the format of llama.cpp. Errors give the cause, but not the path that was passed.

#include <filesystem>
#include <string_view>

#include "io/contents.hpp"
#include "platform/file.hpp"

namespace frit::io::gguf {

inline constexpr std::string_view kMagic = "GGUF", kEnding = ".gguf";

/// `file` was opened as `path`, and is a whole model or the first part of one.
Contents read(const std::filesystem::path& path, const platform::InputFile& file, Wanted wanted);
void write(const std::filesystem::path& path, const TensorDict& tensors,
           const SaveOptions& options);

}  // namespace frit::io::gguf
