// Picks the format, and puts the operation and the path in front of every error.

#include "dependencies.hpp"
#include "frit/evaluation.hpp"
#include "frit/io.hpp"
#include "io/archives/archives.hpp"
#include "io/elements.hpp"
#include "io/errors.hpp"
#include "io/formats.hpp"
#include "io/gguf/gguf.hpp"
#include "io/npy.hpp"

namespace frit {
namespace {

namespace fs = std::filesystem;
using io::Format;

constexpr bool kHasArchives = FRIT_HAS_ARCHIVES;

[[noreturn]] void refuse_archive() {
  fail<ValueError>(
      "this build of frit has no npz and no safetensors, since it was made with FRIT_MINIMAL.");
}

io::Contents read_archive(const fs::path& path, const platform::InputFile& file, Format format,
                          io::Wanted wanted) {
  if (format == Format::kGguf) return io::gguf::read(path, file, wanted);
  if constexpr (kHasArchives) {
    if (format == Format::kSafetensors) return io::read_safetensors(file, wanted);
    if (format == Format::kIndex) return io::read_shards(path, file, wanted);
    if (wanted == io::Wanted::kAllMapped)
      fail<ValueError>("an npz file cannot be mapped. Leave mmap out, or use npy or safetensors.");
    return wanted == io::Wanted::kMetadata ? io::Contents() : io::Contents{io::read_npz(file)};
  }
  refuse_archive();
}

TensorDict moved_to(Device device, TensorDict tensors) {
  if (device == Device("cpu")) return tensors;
  TensorDict moved;
  for (const TensorDict::Entry& entry : tensors) {
    const std::string& name = entry.first;
    io::within("tensor", name, [&] {
      io::set_stored(moved, name, io::stored(tensors, name).to_device(device),
                     io::format_in(tensors, name));
    });
  }
  return moved;
}

/// `wants_dict` is empty if either will do.
std::variant<Tensor, TensorDict> read(const fs::path& path, const LoadOptions& options,
                                      std::optional<bool> wants_dict) {
  const Device device = options.device ? *options.device : default_device();
  return io::within("load:", path.string(), [&]() -> std::variant<Tensor, TensorDict> {
    const platform::InputFile file(path);
    const Format format = io::format_of(file);
    if (format == Format::kNpy) {
      if (wants_dict == true)
        fail<ValueError>("it is an npy file, with one tensor and no name. Use load.");
      return io::read_npy(file, options.mmap).to_device(device);
    }
    if (wants_dict == false)
      fail<ValueError>("it holds tensors by name, as npz, safetensors and GGUF do. Use load_dict.");
    const io::Wanted wanted = options.mmap ? io::Wanted::kAllMapped : io::Wanted::kAll;
    return moved_to(device, read_archive(path, file, format, wanted).tensors);
  });
}

Format format_for(const fs::path& path) {
  const std::string name = path.string();
  if (name.ends_with(".npy")) return Format::kNpy;
  if (name.ends_with(".npz")) return Format::kNpz;
  if (name.ends_with(io::gguf::kEnding)) return Format::kGguf;
  if (name.ends_with(".safetensors")) return Format::kSafetensors;
  if (name.ends_with(io::kIndexEnding)) return Format::kIndex;
  fail<ValueError>(
      R"(the extension decides the format. End the name in ".npy" for one tensor, and in ".npz", ".gguf", ".safetensors" or "{}" for several.)",
      io::kIndexEnding);
}

void check_options(Format format, const SaveOptions& options) {
  if (format == Format::kNpy)
    fail<ValueError>(
        R"(an npy file holds one tensor and no name. End the name in ".npz" or ".safetensors".)");
  if (format == Format::kNpz && !options.metadata.empty())
    fail<ValueError>("npz has no metadata. Use safetensors or GGUF.");
  for (const auto& [key, value] : options.metadata) {
    if (format == Format::kGguf || std::holds_alternative<std::string>(value.variant())) continue;
    fail<TypeError>(
        "the metadata's {} must be a string in safetensors, but its type is {}. Convert it, or use "
        "GGUF.",
        io::in_quotes(key), value.type());
  }
  if (format != Format::kNpz && options.compress)
    fail<ValueError>("this format cannot be compressed. Use npz.");
  if (format != Format::kIndex && format != Format::kGguf && options.shard_bytes)
    fail<ValueError>(R"(shards need a name that ends in ".gguf" or "{}".)", io::kIndexEnding);
  if (options.shard_bytes.value_or(1) <= 0) fail<ValueError>("shard_bytes must be positive.");
}

}  // namespace

Tensor load(const fs::path& path, const LoadOptions& options) {
  return std::get<Tensor>(read(path, options, false));
}

TensorDict load_dict(const fs::path& path, const LoadOptions& options) {
  return std::get<TensorDict>(read(path, options, true));
}

std::variant<Tensor, TensorDict> detail::load_either(const fs::path& path,
                                                     const LoadOptions& options) {
  return read(path, options, std::nullopt);
}

Metadata load_metadata(const fs::path& path) {
  return io::within("load_metadata:", path.string(), [&] {
    const platform::InputFile file(path);
    const Format format = io::format_of(file);
    return format == Format::kNpy
               ? Metadata()
               : read_archive(path, file, format, io::Wanted::kMetadata).metadata;
  });
}

void save(const fs::path& path, const Tensor& x) {
  io::within("save:", path.string(), [&] {
    if (format_for(path) != Format::kNpy)
      fail<ValueError>(
          R"(this format holds tensors by name. Pass a dict, or end the name in ".npy".)");
    const std::string preamble = io::npy_preamble(x.dtype(), x.shape());
    const io::Elements elements(x);
    platform::Replacement file(path);
    file.write(preamble);
    file.write(elements.bytes());
    file.commit();
  });
}

void save(const fs::path& path, const TensorDict& tensors, const SaveOptions& options) {
  io::within("save:", path.string(), [&] {
    const Format format = format_for(path);
    check_options(format, options);
    std::vector<const Tensor*> all;
    for (const auto& [name, x] : tensors) all.push_back(&io::stored(tensors, name));
    eval(all);
    if (format == Format::kGguf) return io::gguf::write(path, tensors, options);
    if constexpr (kHasArchives) {
      if (format == Format::kNpz) return io::write_npz(path, tensors, options.compress);
      if (format == Format::kIndex) return io::write_shards(path, tensors, options);
      const platform::Replacement file(path);
      io::write_safetensors(file, tensors, options.metadata);
      return file.commit();
    }
    refuse_archive();
  });
}

}  // namespace frit
