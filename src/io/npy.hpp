#pragma once

// NumPy's npy format: a magic string, a version, the header's length, the header, the elements.

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "frit/tensor.hpp"
#include "platform/file.hpp"

namespace frit::io {

/// What every npy file starts with.
inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// The longest header that is read, in bytes. NumPy needs under 2 KiB for any array of numbers.
inline constexpr std::size_t kMaxNpyHeaderSize = std::size_t{1} << 20;

/// Bytes to be read from first to last.
struct Stream {
  std::uint64_t size;
  /// Fills the span with the next ones.
  std::function<void(std::span<std::byte>)> read;
};

/// Like NumPy, it ignores what follows the array. Throws `ValueError` for bad content, before it
/// allocates the tensor.
Tensor read_npy(const Stream& stream);
Tensor read_npy(const platform::InputFile& file, bool mmap);

/// Everything that comes before the row-major elements. Throws `TypeError` for `bfloat16`.
std::string npy_preamble(DType dtype, const Shape& shape);

}  // namespace frit::io
