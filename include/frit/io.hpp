#pragma once

// Files: npy, npz, safetensors, and checkpoints in several safetensors files. See docs/files.md.
// A file that cannot be read or written is an `OSError`, and bad content a `ValueError`.

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <variant>

#include "frit/tensor_dict.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// The options of `load` and `load_dict`.
struct LoadOptions {
  /// Left out, it is `default_device()`.
  std::optional<Device> device{};
  /// Whether the file is mapped, so that only the pages that are used are read. It must then not be
  /// changed in place while its tensors live; `save` never does that. For npz it is an error.
  bool mmap = false;
};

/// Reads an npy file. As for the next two, the content decides and not the name.
Tensor load(const std::filesystem::path& path, const LoadOptions& options = {});

/// Reads an npz or safetensors file, or all the shards that an index file lists.
TensorDict load_dict(const std::filesystem::path& path, const LoadOptions& options = {});

/// The text that a safetensors file has beside its tensors.
using Metadata = std::map<std::string, std::string>;

/// That of a safetensors file, or of an index file's shards. Other formats have none.
Metadata load_metadata(const std::filesystem::path& path);

/// Writes the tensor to a path that ends in ".npy". An older file is replaced atomically.
void save(const std::filesystem::path& path, const Tensor& x);

/// The options of `save` for several tensors. One that the format lacks is an error.
struct SaveOptions {
  /// For safetensors.
  Metadata metadata{};
  /// For npz: whether to deflate.
  bool compress = false;
  /// For an index file: the most bytes of tensors in a shard, by default 5 GB. A larger tensor gets
  /// a shard of its own.
  std::optional<std::int64_t> shard_bytes{};
};

/// The same for a path that ends in ".npz", ".safetensors" or ".safetensors.index.json". The last
/// writes shards beside the index.
void save(const std::filesystem::path& path, const TensorDict& tensors,
          const SaveOptions& options = {});

namespace detail {
/// `load` or `load_dict`, whichever fits.
std::variant<Tensor, TensorDict> load_either(const std::filesystem::path& path,
                                             const LoadOptions& options);
}  // namespace detail

}  // namespace frit
#pragma GCC visibility pop
