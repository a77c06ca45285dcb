#pragma once

// A tensor's elements as a file has them.

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>

#include "frit/memory.hpp"
#include "io/errors.hpp"
#include "platform/file.hpp"

namespace frit::io {

/// The bytes that a header's shape and dtype take. Throws if they cannot even be counted.
inline std::uint64_t bytes_for(const Shape& shape, DType dtype) {
  std::uint64_t bytes = std::ranges::count(shape, 0) > 0 ? 0 : size_of(dtype);
  for (const std::int64_t extent : shape) {
    if (__builtin_mul_overflow(bytes, extent, &bytes))
      fail<ValueError>("the header claims shape {} of {}, which is too large.", shape, dtype);
  }
  return bytes;
}

/// The tensor whose elements start at that offset. `mapped` is the whole file, or null to read
/// them.
inline Tensor tensor_at(const platform::InputFile& file,
                        const std::shared_ptr<const std::byte>& mapped, std::uint64_t offset,
                        const Shape& shape, DType dtype) {
  if (mapped != nullptr && offset % size_of(dtype) == 0)
    return share_from(
        {.data = mapped.get() + offset, .dtype = dtype, .shape = shape, .owner = mapped});
  return fill_from(shape, dtype, [&](std::span<std::byte> bytes) { file.read(offset, bytes); });
}

/// In row-major order, on the host.
class Elements {
 public:
  explicit Elements(const Tensor& x) : memory_(compact_memory_of(x)) {}

  std::string_view bytes() const {
    return {static_cast<const char*>(memory_.data), bytes_for(memory_.shape, memory_.dtype)};
  }

 private:
  Memory memory_;
};

}  // namespace frit::io
