#include "io/npy.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <iterator>
#include <set>

#include "frit/memory.hpp"
#include "frit/views.hpp"
#include "io/elements.hpp"

namespace frit::io {
namespace {

/// How the elements of an npy file are stored.
struct NpyHeader {
  DType dtype = float32;
  Shape shape{};
  /// Whether the first axis varies fastest.
  bool fortran_order = false;
  /// Whether the byte order is the opposite of this machine's.
  bool swapped = false;
};

constexpr char kNativeOrder = std::endian::native == std::endian::little ? '<' : '>';
constexpr char kSwappedOrder = std::endian::native == std::endian::little ? '>' : '<';

/// NumPy writes the code, and reads the letter and the dtype's name as well.
struct Spelling {
  DType dtype;
  std::string_view code;
  std::string_view letter;
};

constexpr auto kSpellings = std::to_array<Spelling>({
    {bool_, "b1", "?"},
    {int8, "i1", "b"},
    {int16, "i2", "h"},
    {int32, "i4", "i"},
    {int64, "i8", "q"},
    {uint8, "u1", "B"},
    {uint16, "u2", "H"},
    {uint32, "u4", "I"},
    {uint64, "u8", "Q"},
    {float16, "f2", "e"},
    {float32, "f4", "f"},
    {float64, "f8", "d"},
    {complex64, "c8", "F"},
    {complex128, "c16", "D"},
});

/// The start of some text from a file, made fit for an error message.
std::string excerpt(std::string_view text) {
  std::string shown(text.substr(0, 24));
  std::ranges::replace_if(shown, [](char each) { return each < ' ' || each > '~'; }, '?');
  return shown;
}

/// Reads the few Python literals that a header holds, from left to right.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) { advance(0); }

  /// Moves past `token` if it comes next.
  bool accept(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    advance(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail_to_find(fmt::format("'{}'", token));
  }

  void expect_end() const {
    if (!rest_.empty()) fail_to_find("nothing more");
  }

  /// Calls `read_item` for each item of a comma-separated list.
  void items(std::string_view open, std::string_view close, const auto& read_item) {
    expect(open);
    while (!accept(close)) {
      read_item();
      if (!rest_.starts_with(close)) expect(",");
    }
  }

  std::string_view string() {
    accept("u");  // Python 2 marks Unicode strings.
    const bool quoted = rest_.starts_with('\'') || rest_.starts_with('"');
    const std::size_t end = quoted ? rest_.find(rest_.front(), 1) : std::string_view::npos;
    if (end == std::string_view::npos) fail_to_find("a quoted string");
    const std::string_view content = rest_.substr(1, end - 1);
    advance(end + 1);
    return content;
  }

  bool boolean() {
    if (accept("True")) return true;
    if (!accept("False")) fail_to_find("True or False");
    return false;
  }

  std::int64_t extent() {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc() || value < 0) fail_to_find("an extent from 0 to 2^63 - 1");
    advance(static_cast<std::size_t>(end - rest_.data()));
    accept("L");  // Python 2 marks long integers.
    return value;
  }

 private:
  void advance(std::size_t count) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n", count), rest_.size()));
  }

  [[noreturn]] void fail_to_find(std::string_view expected) const {
    const std::string found = rest_.empty() ? "its end" : fmt::format("\"{}\"", excerpt(rest_));
    fail<ValueError>("the header is malformed: expected {} at {}.", expected, found);
  }

  std::string_view rest_;
};

void read_dtype(Scanner& scanner, NpyHeader& header) {
  if (scanner.accept("[") || scanner.accept("(") || scanner.accept("{")) {
    fail<ValueError>("its dtype is structured. Save each field as an array of its own.");
  }
  const std::string_view description = scanner.string();
  const std::string_view type = description.substr(description.find_first_of("<>=|") == 0 ? 1 : 0);
  if (type.starts_with('O')) {
    fail<ValueError>(
        "it holds pickled Python objects, which frit never reads. Save an array of numbers.");
  }
  for (const auto& [dtype, code, letter] : kSpellings) {
    if (type != code && type != letter && type != name_of(dtype)) continue;
    header.dtype = dtype;
    header.swapped = description.starts_with(kSwappedOrder);
    return;
  }
  fail<ValueError>("its dtype '{}' is not supported. Convert the array with astype.",
                   excerpt(description));
}

Shape read_shape(Scanner& scanner) {
  Shape shape;
  scanner.items("(", ")", [&] {
    if (shape.size() == kMaxRank) {
      fail<ValueError>("its shape has too many axes; the limit is {}.", kMaxRank);
    }
    shape.push_back(scanner.extent());
  });
  return shape;
}

/// Reads a Python dictionary such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
NpyHeader parse_npy_header(std::string_view text) {
  NpyHeader header;
  std::set<std::string_view> missing{"descr", "fortran_order", "shape"};
  Scanner scanner(text);
  scanner.items("{", "}", [&] {
    const std::string_view key = scanner.string();
    if (missing.erase(key) == 0) {
      fail<ValueError>("the header has the unknown or repeated key '{}'.", excerpt(key));
    }
    scanner.expect(":");
    if (key == "descr") read_dtype(scanner, header);
    if (key == "fortran_order") header.fortran_order = scanner.boolean();
    if (key == "shape") header.shape = read_shape(scanner);
  });
  scanner.expect_end();
  if (!missing.empty()) {
    fail<ValueError>("the header lacks the key '{}'.", *missing.begin());
  }
  return header;
}

/// That dictionary for row-major elements in this machine's byte order.
std::string format_npy_header(DType dtype, const Shape& shape) {
  for (const Spelling& spelling : kSpellings) {
    if (spelling.dtype != dtype) continue;
    return fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
                       size_of(dtype) == 1 ? '|' : kNativeOrder, spelling.code, shape);
  }
  fail<TypeError>("npy has no {}. Convert the tensor to float32 with astype, which loses nothing.",
                  dtype);
}

/// `offset` moves past the preamble.
NpyHeader take_header(const Stream& stream, std::uint64_t& offset) {
  const auto take = [&](std::size_t count) {
    offset += count;
    if (offset > stream.size)
      fail<ValueError>("the file is truncated: it ends within its header, at byte {}.",
                       stream.size);
    std::string bytes(count, '\0');
    stream.read(std::as_writable_bytes(std::span(bytes)));
    return bytes;
  };
  const auto take_byte = [&] { return std::size_t{static_cast<unsigned char>(take(1)[0])}; };
  if (take(kNpyMagic.size()) != kNpyMagic) fail<ValueError>("it is not an npy file.");
  const std::size_t major = take_byte();
  const std::size_t minor = take_byte();
  if (major < 1 || major > 3 || minor != 0) {
    fail<ValueError>("npy version {}.{} is unknown; frit reads 1.0, 2.0 and 3.0.", major, minor);
  }
  std::size_t size = 0;
  for (int byte = 0; byte < (major == 1 ? 2 : 4); ++byte) size |= take_byte() << (8 * byte);
  if (size > kMaxNpyHeaderSize) {
    fail<ValueError>("the header claims {} bytes; the limit is {}.", size, kMaxNpyHeaderSize);
  }
  return parse_npy_header(take(size));
}

void check_elements_fit(const NpyHeader& header, std::uint64_t available) {
  const std::uint64_t needed = bytes_for(header.shape, header.dtype);
  if (needed > available) {
    fail<ValueError>(
        "the file is truncated: shape {} of {} takes {} bytes, but only {} follow the header.",
        header.shape, header.dtype, needed, available);
  }
}

/// The parts of a complex number keep their order.
void swap_byte_order(std::span<std::byte> bytes, DType dtype) {
  const std::size_t part_size = size_of(dtype) / (is_complex(dtype) ? 2 : 1);
  for (std::size_t start = 0; start < bytes.size(); start += part_size) {
    std::ranges::reverse(bytes.subspan(start, part_size));
  }
}

Shape reversed(const Shape& shape) {
  return {std::reverse_iterator(shape.end()), std::reverse_iterator(shape.begin())};
}

Tensor reverse_axes(const Tensor& x) {
  Shape axes;
  for (std::int64_t axis = x.ndim() - 1; axis >= 0; --axis) axes.push_back(axis);
  return permute_dims(x, axes);
}

/// `mappable` is the file that the stream reads, if that is to be mapped.
Tensor read_array(const Stream& stream, const platform::InputFile* mappable) {
  std::uint64_t offset = 0;
  const NpyHeader header = take_header(stream, offset);
  check_elements_fit(header, stream.size - offset);
  const auto fill = [&](std::span<std::byte> bytes) {
    stream.read(bytes);
    if (header.swapped) swap_byte_order(bytes, header.dtype);
  };
  const Shape shape = header.fortran_order ? reversed(header.shape) : header.shape;
  Tensor x = mappable != nullptr && !header.swapped
                 ? tensor_at(*mappable, mappable->map(), offset, shape, header.dtype)
                 : fill_from(shape, header.dtype, fill);
  return header.fortran_order ? reverse_axes(x) : x;
}

}  // namespace

Tensor read_npy(const Stream& stream) { return read_array(stream, nullptr); }

Tensor read_npy(const platform::InputFile& file, bool mmap) {
  std::uint64_t offset = 0;
  const auto read = [&](std::span<std::byte> bytes) {
    file.read(std::exchange(offset, offset + bytes.size()), bytes);
  };
  return read_array({file.size(), read}, mmap ? &file : nullptr);
}

std::string npy_preamble(DType dtype, const Shape& shape) {
  constexpr std::size_t kAlignment = 64;
  constexpr std::size_t kHeaderOffset = kNpyMagic.size() + 4;
  std::string header = format_npy_header(dtype, shape);
  header.append(kAlignment - 1 - (kHeaderOffset + header.size()) % kAlignment, ' ');
  header += '\n';
  // Version 1.0, whose two bytes of length are enough for `kMaxRank` axes.
  const std::string version_and_length{1, 0, static_cast<char>(header.size() % 256),
                                       static_cast<char>(header.size() / 256)};
  return std::string(kNpyMagic) + version_and_length + header;
}

}  // namespace frit::io
