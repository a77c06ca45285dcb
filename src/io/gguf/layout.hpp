#pragma once

// What the reader and the writer agree on. A file has, in little-endian order:
//
//   the magic, the version, the number of tensors, and the number of the metadata's entries;
//   each entry's key, type and value;
//   each tensor's name, extents from the innermost out, type, and offset;
//   from the next multiple of the alignment on, the data, from whose start those offsets count.
//
// A string is its length and its bytes. A list is its items' type, their number, and the items.

#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "frit/io.hpp"

namespace frit::io::gguf {

static_assert(std::endian::native == std::endian::little);

/// The header is all that comes before the data.
inline constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;
/// For one file's tensors, and for its metadata's entries.
inline constexpr std::uint64_t kMaxEntries = 1'000'000;
inline constexpr int kMaxNesting = 16;

/// A value's type has its index here as its code. `MetadataValue` stands for a list.
using ValueType = std::variant<std::uint8_t, std::int8_t, std::uint16_t, std::int16_t,
                               std::uint32_t, std::int32_t, float, bool, std::string, MetadataValue,
                               std::uint64_t, std::int64_t, double>;

/// A dtype, or `uint8` and a quantised format.
struct TensorType {
  DType dtype;
  std::string_view format{};

  friend bool operator==(const TensorType&, const TensorType&) = default;
};

/// Each throws for a type that frit or GGUF lacks.
TensorType tensor_type(std::uint32_t code);
std::uint32_t code_of(const TensorType& type);

inline constexpr const char* kAlignmentKey = "general.alignment";
std::uint64_t alignment_of(const Metadata& metadata);

inline std::uint64_t aligned(std::uint64_t offset, std::uint64_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

/// Each part of a split model has these: its index, and the numbers of all the parts and tensors.
inline constexpr const char *kPartKey = "split.no", *kPartsKey = "split.count",
                            *kTensorsKey = "split.tensors.count";
inline constexpr std::array kSplitKeys = {kPartKey, kPartsKey, kTensorsKey};

/// The end of a part's name, such as "-00001-of-00003.gguf" for index 0.
std::string part_ending(std::int64_t index, std::int64_t parts);

}  // namespace frit::io::gguf
