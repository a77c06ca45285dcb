#pragma once

// The formats that need libraries, each in a file of this folder. The minimal build leaves them
// out. Errors give the cause, but not the path that was passed.

#include <filesystem>
#include <string_view>

#include "frit/io.hpp"
#include "io/contents.hpp"
#include "platform/file.hpp"

namespace frit::io {

TensorDict read_npz(const platform::InputFile& file);
void write_npz(const std::filesystem::path& path, const TensorDict& tensors, bool compress);

Contents read_safetensors(const platform::InputFile& file, Wanted wanted);
/// The caller commits the file.
void write_safetensors(const platform::Replacement& file, const TensorDict& tensors,
                       const Metadata& metadata);

inline constexpr std::string_view kIndexEnding = ".safetensors.index.json";

/// `file` is the index, which was opened as `path`.
Contents read_shards(const std::filesystem::path& path, const platform::InputFile& file,
                     Wanted wanted);
void write_shards(const std::filesystem::path& path, const TensorDict& tensors,
                  const SaveOptions& options);

}  // namespace frit::io
