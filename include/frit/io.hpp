#pragma once

// Files: npy, npz, safetensors and GGUF, the last two also in parts. See docs/files.md.
// A file that cannot be read or written is an `OSError`, and bad content a `ValueError`.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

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

/// Reads an npz, safetensors or GGUF file, all the shards that an index file lists, or all the
/// parts of a split GGUF file from its first. Quantised entries stay quantised.
TensorDict load_dict(const std::filesystem::path& path, const LoadOptions& options = {});

/// A string, or in GGUF also a number, a bool or a list. It is saved as the very type that it was
/// made from, which llama.cpp checks: it wants counts as `std::uint32_t`, and reals as `float`.
class MetadataValue {
  template <typename... Items>
  using OneOrList = std::variant<Items..., std::vector<Items>..., std::vector<MetadataValue>>;

 public:
  /// GGUF's types. The items of a `std::vector<MetadataValue>` are lists themselves.
  using Variant =
      OneOrList<std::string, bool, std::uint8_t, std::int8_t, std::uint16_t, std::int16_t,
                std::uint32_t, std::int32_t, std::uint64_t, std::int64_t, float, double>;

  /// An empty string, or else the given value.
  MetadataValue() = default;
  MetadataValue(std::string text) : value_(std::move(text)) {}
  MetadataValue(std::string_view text) : value_(std::string(text)) {}
  MetadataValue(const char* text) : value_(std::string(text)) {}
  template <typename Number>
    requires std::is_arithmetic_v<Number>
  MetadataValue(Number number) : value_(number) {}
  template <typename Item>
  MetadataValue(std::vector<Item> list) : value_(std::move(list)) {}

  /// For `std::visit` and `std::get_if`.
  const Variant& variant() const { return value_; }
  /// Such as "string", "uint32" or "list of float32".
  std::string type() const;
  /// Throws `TypeError` unless it is a string.
  operator const std::string&() const;

  /// Both the type and the value count.
  friend bool operator==(const MetadataValue& a, const MetadataValue& b);

 private:
  Variant value_;
};

bool operator==(const MetadataValue& a, const MetadataValue& b);
/// Writes a string as it is, and a list in brackets.
std::ostream& operator<<(std::ostream& stream, const MetadataValue& value);

/// What a file has beside its tensors.
struct Metadata : std::map<std::string, MetadataValue, std::less<>> {
  using map::map;
  /// To and from a map of strings, which is all that safetensors can hold.
  Metadata(const std::map<std::string, std::string>& texts) : map(texts.begin(), texts.end()) {}
  operator std::map<std::string, std::string>() const;

  /// These give a key's value, or if there is none, `otherwise`. `integer` takes integers of any
  /// type, and `number` floats too. Errors name the key: a `TypeError` if its value is of another
  /// kind, and a `ValueError` if it is missing or past the range of `std::int64_t`.
  std::string text(std::string_view key, std::optional<std::string> otherwise = {}) const;
  bool boolean(std::string_view key, std::optional<bool> otherwise = {}) const;
  std::int64_t integer(std::string_view key, std::optional<std::int64_t> otherwise = {}) const;
  double number(std::string_view key, std::optional<double> otherwise = {}) const;

  /// The same for lists. `texts` copies nothing.
  const std::vector<std::string>& texts(std::string_view key) const;
  std::vector<std::int64_t> integers(std::string_view key) const;
  std::vector<double> numbers(std::string_view key) const;

  friend bool operator==(const Metadata&, const Metadata&) = default;
};

/// That of a GGUF or safetensors file, or of an index file's shards. Other formats have none.
Metadata load_metadata(const std::filesystem::path& path);

/// Writes the tensor to a path that ends in ".npy". An older file is replaced atomically.
void save(const std::filesystem::path& path, const Tensor& x);

/// The options of `save` for several tensors. One that the format lacks is an error.
struct SaveOptions {
  /// For GGUF, and for safetensors if all its values are strings.
  Metadata metadata{};
  /// For npz: whether to deflate.
  bool compress = false;
  /// The most bytes of tensors in a shard of an index file, by default 5 GB, or in a part of a GGUF
  /// file, which by default is not split. A larger tensor gets one of its own.
  std::optional<std::int64_t> shard_bytes{};
};

/// The same for a path that ends in ".npz", ".gguf", ".safetensors" or ".safetensors.index.json".
/// The last writes shards beside the index.
void save(const std::filesystem::path& path, const TensorDict& tensors,
          const SaveOptions& options = {});

namespace detail {
/// `load` or `load_dict`, whichever fits.
std::variant<Tensor, TensorDict> load_either(const std::filesystem::path& path,
                                             const LoadOptions& options);
}  // namespace detail

}  // namespace frit
#pragma GCC visibility pop
