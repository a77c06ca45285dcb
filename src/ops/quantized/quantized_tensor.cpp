#include <algorithm>
#include <array>
#include <ostream>

#include "base/shape.hpp"
#include "ops/quantized/quantized.hpp"

namespace frit {
namespace {

constexpr auto kPublicFormats = [] {
  std::array<QuantizedFormat, kBlockFormats.size()> all{};
  std::ranges::transform(kBlockFormats, all.begin(), [](const BlockFormat& each) {
    return QuantizedFormat{each.name, each.size, each.bytes};
  });
  return all;
}();

}  // namespace

const BlockFormat& ops::block_format(std::string_view op, std::string_view name) {
  const auto* const found = std::ranges::find(kBlockFormats, name, &BlockFormat::name);
  if (found != kBlockFormats.end()) return *found;
  std::string names;
  for (const BlockFormat& each : kBlockFormats)
    names += fmt::format("{}{}", names.empty() ? "" : ", ", each.name);
  fail<ValueError>("{}: frit has no format '{}'. It has {}.", op, name, names);
}

std::span<const QuantizedFormat> quantized_formats() { return kPublicFormats; }

const QuantizedFormat& quantized_format(std::string_view name) {
  return kPublicFormats[number_of(ops::block_format("quantized_format", name))];
}

QuantizedTensor::QuantizedTensor(const Tensor& bytes, std::string_view format)
    : bytes_(bytes),
      format_(&kPublicFormats[number_of(ops::block_format("QuantizedTensor", format))]),
      shape_(bytes.shape()) {
  if (bytes.dtype() != uint8) {
    fail<TypeError>(
        "QuantizedTensor: the bytes must be uint8, not {}. To round floats, use quantize.",
        bytes.dtype());
  }
  if (shape_.empty() || shape_.back() % format_->block_bytes != 0) {
    fail<ValueError>(
        "QuantizedTensor: the last axis of shape {} does not hold whole {} blocks, of {} bytes "
        "each.",
        shape_, format, format_->block_bytes);
  }
  shape_.back() = shape_.back() / format_->block_bytes * format_->block_size;
  check_shape("QuantizedTensor", shape_);
}

std::string repr(const QuantizedTensor& q) {
  const std::string place =
      q.device() == Device("cpu") ? "" : fmt::format(", device='{}'", to_string(q.device()));
  return fmt::format("QuantizedTensor(shape={}, format='{}'{})", q.shape(), q.format(), place);
}

std::ostream& operator<<(std::ostream& stream, const QuantizedTensor& q) {
  return stream << repr(q);
}

}  // namespace frit
