#include "io/npy.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "frit/memory.hpp"
#include "frit/views.hpp"
#include "io/elements.hpp"
#include "io/errors.hpp"
#include "io/npy_header.hpp"

namespace frit::io {
namespace {

/// The next `count` bytes of the preamble. `offset` moves past them.
std::string take(const Stream& stream, std::uint64_t& offset, std::size_t count) {
  if (offset + count > stream.size) {
    fail<ValueError>("the file is truncated: it ends within its header, at byte {}.", stream.size);
  }
  offset += count;
  std::string bytes(count, '\0');
  stream.read(std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

std::size_t take_little_endian(const Stream& stream, std::uint64_t& offset, std::size_t count) {
  std::size_t value = 0;
  const std::string bytes = take(stream, offset, count);
  for (std::size_t i = 0; i < count; ++i) {
    value |= std::size_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
  }
  return value;
}

NpyHeader take_header(const Stream& stream, std::uint64_t& offset) {
  if (take(stream, offset, kNpyMagic.size()) != kNpyMagic)
    fail<ValueError>("it is not an npy file.");
  const std::size_t major = take_little_endian(stream, offset, 1);
  const std::size_t minor = take_little_endian(stream, offset, 1);
  if (major < 1 || major > 3 || minor != 0) {
    fail<ValueError>("npy version {}.{} is unknown; frit reads 1.0, 2.0 and 3.0.", major, minor);
  }
  const std::size_t size = take_little_endian(stream, offset, major == 1 ? 2 : 4);
  if (size > kMaxNpyHeaderSize) {
    fail<ValueError>("the header claims {} bytes; the limit is {}.", size, kMaxNpyHeaderSize);
  }
  return parse_npy_header(take(stream, offset, size));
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
