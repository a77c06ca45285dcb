#pragma once

// Weights in GGUF's block formats. See docs/quantization.md.

#include <cstdint>
#include <iosfwd>
#include <span>
#include <string>
#include <string_view>

#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// A format stores each `block_size` neighbours in a row as `block_bytes` bytes.
struct QuantizedFormat {
  /// GGUF's name in lower case, such as "q4_0".
  std::string_view name;
  std::int64_t block_size, block_bytes;
};

/// All the formats.
std::span<const QuantizedFormat> quantized_formats();
/// The one of that name. Throws `ValueError` if there is none.
const QuantizedFormat& quantized_format(std::string_view name);

/// Bytes and their format, which stand for an array of floats. Like a tensor, it is a cheap handle
/// and never changes. It has no gradient.
class QuantizedTensor {
 public:
  /// The bytes are `uint8`, and their last axis holds one row's blocks as GGUF has them.
  QuantizedTensor(const Tensor& bytes, std::string_view format);

  /// That of the floats.
  const Shape& shape() const { return shape_; }
  /// The number of axes.
  std::int64_t ndim() const { return static_cast<std::int64_t>(shape_.size()); }
  /// The format's name.
  std::string_view format() const { return format_->name; }
  /// The blocks, as the constructor takes them.
  const Tensor& bytes() const { return bytes_; }
  /// The memory that they take.
  std::int64_t nbytes() const { return bytes_.size(); }
  /// Where they are.
  Device device() const { return bytes_.device(); }
  /// The same bytes on that device.
  QuantizedTensor to_device(Device target) const { return {bytes_.to_device(target), format()}; }

 private:
  Tensor bytes_;
  const QuantizedFormat* format_;
  Shape shape_;
};

/// Rounds floats to the format, whose block size must divide the last axis. Values that the format
/// cannot hold, such as NaN, are a `ValueError` when the result is computed.
QuantizedTensor quantize(const Tensor& x, std::string_view format);

/// The floats that it stands for, exactly as float32. A matmul with the result, or with its
/// transpose, decodes the blocks as it goes, and never writes all the floats out.
Tensor dequantize(const QuantizedTensor& q, DType dtype = float32);

/// `QuantizedTensor(shape=(8, 64), format='q4_0')`.
std::string repr(const QuantizedTensor& q);
/// Writes `repr(q)`.
std::ostream& operator<<(std::ostream& stream, const QuantizedTensor& q);

}  // namespace frit
#pragma GCC visibility pop
