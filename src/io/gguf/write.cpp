// Writes version 3, with the tensors in the header's order and no gaps, as llama.cpp demands.

#include <algorithm>
#include <deque>
#include <utility>

#include "io/elements.hpp"
#include "io/gguf/gguf.hpp"
#include "io/gguf/layout.hpp"
#include "io/lists.hpp"

namespace frit::io::gguf {
namespace {

namespace fs = std::filesystem;

constexpr std::uint32_t kVersion = 3;
/// llama.cpp refuses a file that goes past these.
constexpr std::size_t kLongestName = 63, kMostAxes = 4;

template <typename Number>
  requires std::is_arithmetic_v<Number>
void put(std::string& header, Number number) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(number)>>(number);
  header.append(bytes.data(), bytes.size());
}

void put(std::string& header, const std::string& text) {
  put<std::uint64_t>(header, text.size());
  header += text;
}

template <typename Held>
void put_type(std::string& header) {
  using Coded = std::conditional_t<kIsList<Held>, MetadataValue, Held>;
  put<std::uint32_t>(header, ValueType(std::in_place_type<Coded>).index());
}

void put_inner_list(std::string& header, const MetadataValue& list, int depth);

template <typename Item>
void put(std::string& header, const std::vector<Item>& list, int depth = 1) {
  if (depth > kMaxNesting)
    fail<ValueError>("its lists are nested too deeply; the limit is {}.", kMaxNesting);
  put_type<Item>(header);
  put<std::uint64_t>(header, list.size());
  for (const Item& item : list) {
    if constexpr (std::is_same_v<Item, MetadataValue>) {
      put_inner_list(header, item, depth + 1);
    } else {
      put(header, item);
    }
  }
}

void put_inner_list(std::string& header, const MetadataValue& list, int depth) {
  std::visit(
      [&]<typename Held>(const Held& held) {
        if constexpr (kIsList<Held>) return put(header, held, depth);
        fail<TypeError>("a list of lists has an item of type {}. Use a vector of that type.",
                        list.type());
      },
      list.variant());
}

void put_value(std::string& header, const MetadataValue& value) {
  std::visit(
      [&]<typename Held>(const Held& held) {
        put_type<Held>(header);
        put(header, held);
      },
      value.variant());
}

void put_tensor(std::string& header, const TensorDict& tensors, const std::string& name,
                std::uint64_t offset) {
  const Shape& shape = tensors.at(name).shape();
  if (name.size() > kLongestName)
    fail<ValueError>("its name has {} bytes; the limit is {}. Shorten it, or use safetensors.",
                     name.size(), kLongestName);
  if (shape.size() > kMostAxes)
    fail<ValueError>("it has {} axes; the limit is {}. Reshape it, or use safetensors.",
                     shape.size(), kMostAxes);
  put(header, name);
  put<std::uint32_t>(header, shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) put<std::uint64_t>(header, shape[axis]);
  put(header, code_of({stored(tensors, name).dtype(), format_in(tensors, name)}));
  put(header, offset);
}

std::string header_for(const TensorDict& tensors, const Metadata& metadata) {
  if (std::max(tensors.size(), metadata.size()) > kMaxEntries)
    fail<ValueError>("the limit for tensors, and for entries of metadata, is {}.", kMaxEntries);
  std::string header(kMagic);
  put(header, kVersion);
  put<std::uint64_t>(header, tensors.size());
  put<std::uint64_t>(header, metadata.size());
  for (const auto& entry : metadata) {
    put(header, entry.first);
    within("the metadata's", entry.first, [&] { put_value(header, entry.second); });
  }
  const std::uint64_t alignment = alignment_of(metadata);
  std::uint64_t offset = 0;
  for (const TensorDict::Entry& entry : tensors) {
    within("tensor", entry.first, [&] { put_tensor(header, tensors, entry.first, offset); });
    offset += aligned(stored_bytes(tensors, entry.first), alignment);
  }
  if (header.size() > kMaxHeaderBytes)
    fail<ValueError>("the header would have {} bytes; the limit is {}.", header.size(),
                     kMaxHeaderBytes);
  return header;
}

/// The caller commits the file.
void write_part(const platform::Replacement& file, const TensorDict& tensors,
                const Metadata& metadata) {
  const std::string zeros(4096, '\0');
  const auto write_padded = [&, alignment = alignment_of(metadata)](std::string_view bytes) {
    file.write(bytes);
    for (auto left = aligned(bytes.size(), alignment) - bytes.size(); left > 0;)
      left -= file.temporary().write_some(std::string_view(zeros).substr(0, left));
  };
  write_padded(header_for(tensors, metadata));
  for (const auto& [name, x] : tensors) write_padded(Elements(stored(tensors, name)).bytes());
}

// The parts' names are fixed, so no one rename can switch them all. They are all on the disk before
// any is renamed, and the first is empty until the others are in place, so old and new never mix.
void write_parts(const fs::path& path, const TensorDict& tensors, Metadata metadata,
                 std::uint64_t most_bytes) {
  const std::vector<TensorDict> parts = divide(tensors, most_bytes);
  if (!std::in_range<std::uint16_t>(parts.size()))
    fail<ValueError>("it would have {} parts; the limit is 65535. Raise shard_bytes.",
                     parts.size());
  const auto count = static_cast<std::uint16_t>(parts.size());
  const std::string stem = path.string().substr(0, path.string().size() - kEnding.size());
  std::deque<platform::Replacement> files;
  for (std::uint16_t index = 0; index < count; ++index) {
    metadata[kPartKey] = index;
    metadata[kPartsKey] = count;
    metadata[kTensorsKey] = static_cast<std::int32_t>(tensors.size());
    const fs::path part = stem + part_ending(index, count);
    within("part", part.filename().string(), [&] {
      write_part(files.emplace_back(part), parts[index], metadata);
      files.back().flush();
    });
    std::erase_if(metadata, [](const auto& entry) { return entry.first != kAlignmentKey; });
  }
  if (count > 1) platform::Replacement(stem + part_ending(0, count)).commit();
  for (; !files.empty(); files.pop_back()) files.back().commit();
}

}  // namespace

void write(const fs::path& path, const TensorDict& tensors, const SaveOptions& options) {
  Metadata metadata = options.metadata;
  for (const char* const key : kSplitKeys) {
    if (metadata.contains(key))
      fail<ValueError>("save sets the metadata's '{}' itself. Leave it out.", key);
  }
  if (metadata.contains(kAlignmentKey))  // llama.cpp aborts at any other type.
    metadata[kAlignmentKey] = static_cast<std::uint32_t>(alignment_of(metadata));
  if (options.shard_bytes)
    return write_parts(path, tensors, std::move(metadata), *options.shard_bytes);
  const platform::Replacement file(path);
  write_part(file, tensors, metadata);
  file.commit();
}

}  // namespace frit::io::gguf
