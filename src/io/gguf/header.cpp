#include "io/gguf/header.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "io/elements.hpp"
#include "io/gguf/gguf.hpp"

namespace frit::io::gguf {
namespace {

/// Goes through the header, whose length nothing states, by a small window on the file.
class Cursor {
 public:
  explicit Cursor(const platform::InputFile& file)
      : file_(file), end_(std::min(file.size(), kMaxHeaderBytes)) {}

  std::uint64_t position() const { return position_; }

  /// Throws unless that many items of that size can follow.
  void expect(std::uint64_t count, std::uint64_t size) const {
    if (count <= (end_ - position_) / size) return;
    if (count <= (file_.size() - position_) / size)
      fail<ValueError>("the header goes past its limit of {} bytes.", kMaxHeaderBytes);
    fail<ValueError>("the file is truncated or damaged: its header goes on past its {} bytes.",
                     file_.size());
  }

  /// The bytes are valid until the next call.
  std::string_view take(std::uint64_t count) {
    constexpr std::uint64_t kWindowBytes = 1 << 16;
    if (count > unread_.size()) {
      expect(count, 1);
      window_ = file_.text(position_, std::min(std::max(count, kWindowBytes), end_ - position_));
      unread_ = window_;
    }
    const std::string_view taken = unread_.substr(0, count);
    unread_.remove_prefix(count);
    position_ += count;
    return taken;
  }

  template <typename Value>
  Value next() {
    if constexpr (std::is_same_v<Value, std::string>) {
      return std::string(take(next<std::uint64_t>()));
    } else if constexpr (std::is_same_v<Value, bool>) {
      return next<std::uint8_t>() != 0;
    } else {
      std::array<char, sizeof(Value)> bytes{};
      take(bytes.size()).copy(bytes.data(), bytes.size());
      return std::bit_cast<Value>(bytes);
    }
  }

 private:
  const platform::InputFile& file_;
  std::uint64_t position_ = 0, end_;
  std::string window_;
  std::string_view unread_;
};

template <std::size_t... kCodes>
const ValueType& value_type(std::uint32_t code, std::index_sequence<kCodes...> /*all*/) {
  static const std::array kTypes = {ValueType(std::in_place_index<kCodes>)...};
  if (code >= kTypes.size()) fail<ValueError>("GGUF has no type number {}.", code);
  return kTypes[code];
}

const ValueType& read_type(Cursor& cursor) {
  return value_type(cursor.next<std::uint32_t>(),
                    std::make_index_sequence<std::variant_size_v<ValueType>>());
}

MetadataValue read_list(Cursor& cursor, int depth);

/// `depth` is the number of lists around it.
template <typename Item>
Item read_item(Cursor& cursor, int depth) {
  if constexpr (std::is_same_v<Item, MetadataValue>) {
    return read_list(cursor, depth + 1);
  } else {
    return cursor.next<Item>();
  }
}

MetadataValue read_list(Cursor& cursor, int depth) {
  constexpr std::uint64_t kMostReserved = 1 << 20;  // Only items that are there take more memory.
  if (depth > kMaxNesting)
    fail<ValueError>("its lists are nested too deeply; the limit is {}.", kMaxNesting);
  return std::visit(
      [&]<typename Item>(const Item& /*example*/) -> MetadataValue {
        const auto count = cursor.next<std::uint64_t>();
        cursor.expect(count, std::is_arithmetic_v<Item> ? sizeof(Item) : sizeof(count));
        std::vector<Item> items;
        if (depth == 1) items.reserve(std::min(count, kMostReserved));
        while (items.size() < count) items.push_back(read_item<Item>(cursor, depth));
        return items;
      },
      read_type(cursor));
}

MetadataValue read_value(Cursor& cursor) {
  return std::visit(
      [&]<typename Item>(const Item& /*example*/) -> MetadataValue {
        return read_item<Item>(cursor, 0);
      },
      read_type(cursor));
}

Shape read_shape(Cursor& cursor) {
  constexpr std::uint32_t kMaxAxes = 64;
  constexpr std::uint64_t kMaxExtent = std::uint64_t{1} << 58;
  const auto axes = cursor.next<std::uint32_t>();
  if (axes > kMaxAxes) fail<ValueError>("it claims {} axes; the limit is {}.", axes, kMaxAxes);
  std::vector<std::int64_t> extents(axes);
  for (std::size_t axis = axes; axis-- > 0;) {
    const auto extent = cursor.next<std::uint64_t>();
    if (extent > kMaxExtent)
      fail<ValueError>("it claims an extent of {}, which is too large.", extent);
    extents[axis] = static_cast<std::int64_t>(extent);
  }
  return extents;
}

TensorEntry read_entry(Cursor& cursor, const std::string& name) {
  Shape shape = read_shape(cursor);
  const TensorType type = tensor_type(cursor.next<std::uint32_t>());
  if (!type.format.empty()) {
    const QuantizedFormat& format = quantized_format(type.format);
    if (shape.empty() || shape.back() % format.block_size != 0) {
      fail<ValueError>("the rows of its shape {} are not whole blocks of {}, which have {} values.",
                       shape, format.name, format.block_size);
    }
    shape.back() = shape.back() / format.block_size * format.block_bytes;
  }
  return {name, type, shape, cursor.next<std::uint64_t>(), bytes_for(shape, type.dtype)};
}

void check_version(std::uint32_t version) {
  if (version == 2 || version == 3) return;
  if (version == 2 << 24 || version == 3 << 24) {
    fail<ValueError>(
        "it is a big-endian GGUF file. Convert it with `gguf-convert-endian FILE little`, from "
        "Python's gguf package.");
  }
  fail<ValueError>("it is GGUF version {}, and frit reads versions 2 and 3.", version);
}

std::uint64_t read_count(Cursor& cursor, std::string_view what) {
  const auto count = cursor.next<std::uint64_t>();
  if (count > kMaxEntries)
    fail<ValueError>("the header claims {} {}; the limit is {}.", count, what, kMaxEntries);
  return count;
}

}  // namespace

Header read_header(const platform::InputFile& file, Wanted wanted) {
  Cursor cursor(file);
  if (cursor.take(kMagic.size()) != kMagic) fail<ValueError>("it is not a GGUF file.");
  check_version(cursor.next<std::uint32_t>());
  const std::uint64_t tensor_count = read_count(cursor, "tensors");
  const std::uint64_t key_count = read_count(cursor, "entries of metadata");
  Header header;
  while (header.metadata.size() < key_count) {
    const auto key = cursor.next<std::string>();
    MetadataValue value = within("the metadata's", key, [&] { return read_value(cursor); });
    if (!header.metadata.emplace(key, std::move(value)).second)
      fail<ValueError>("the metadata has the key {} twice.", in_quotes(key));
  }
  while (wanted != Wanted::kMetadata && header.tensors.size() < tensor_count) {
    const auto name = cursor.next<std::string>();
    header.tensors.push_back(within("tensor", name, [&] { return read_entry(cursor, name); }));
  }
  header.size = cursor.position();
  return header;
}

}  // namespace frit::io::gguf
