#include "io/gguf/layout.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "io/gguf/gguf.hpp"

namespace frit::io::gguf {
namespace {

struct CodedType {
  std::uint32_t code;
  TensorType type;
};

/// The formats that frit lacks are here too, so that an error can name them.
constexpr auto kTensorTypes = std::to_array<CodedType>({
    {0, {float32}},
    {1, {float16}},
    {2, {uint8, "q4_0"}},
    {3, {uint8, "q4_1"}},
    {6, {uint8, "q5_0"}},
    {7, {uint8, "q5_1"}},
    {8, {uint8, "q8_0"}},
    {9, {uint8, "q8_1"}},
    {10, {uint8, "q2_k"}},
    {11, {uint8, "q3_k"}},
    {12, {uint8, "q4_k"}},
    {13, {uint8, "q5_k"}},
    {14, {uint8, "q6_k"}},
    {15, {uint8, "q8_k"}},
    {16, {uint8, "iq2_xxs"}},
    {17, {uint8, "iq2_xs"}},
    {18, {uint8, "iq3_xxs"}},
    {19, {uint8, "iq1_s"}},
    {20, {uint8, "iq4_nl"}},
    {21, {uint8, "iq3_s"}},
    {22, {uint8, "iq2_s"}},
    {23, {uint8, "iq4_xs"}},
    {24, {int8}},
    {25, {int16}},
    {26, {int32}},
    {27, {int64}},
    {28, {float64}},
    {29, {uint8, "iq1_m"}},
    {30, {bfloat16}},
    {34, {uint8, "tq1_0"}},
    {35, {uint8, "tq2_0"}},
    {39, {uint8, "mxfp4"}},
    {40, {uint8, "nvfp4"}},
    {41, {uint8, "q1_0"}},
});

[[noreturn]] void refuse_format(const std::string& format) {
  std::string known;
  for (const QuantizedFormat& each : quantized_formats())
    known += fmt::format("{}{}", known.empty() ? "" : ", ", each.name);
  fail<ValueError>("frit lacks its format, {}. Get a file in floats, or in one of {}.", format,
                   known);
}

}  // namespace

TensorType tensor_type(std::uint32_t code) {
  const auto* const found = std::ranges::find(kTensorTypes, code, &CodedType::code);
  if (found == kTensorTypes.end()) refuse_format(fmt::format("number {}", code));
  const std::string_view format = found->type.format;
  if (!format.empty() &&
      std::ranges::count(quantized_formats(), format, &QuantizedFormat::name) == 0)
    refuse_format(std::string(format));
  return found->type;
}

std::uint32_t code_of(const TensorType& type) {
  const auto* const found = std::ranges::find(kTensorTypes, type, &CodedType::type);
  if (found == kTensorTypes.end()) {
    fail<TypeError>("GGUF has no {}. Convert it to floats or signed integers, or use safetensors.",
                    type.dtype);
  }
  return found->code;
}

std::uint64_t alignment_of(const Metadata& metadata) {
  constexpr std::int64_t kUsual = 32;
  const std::int64_t alignment = metadata.integer(kAlignmentKey, kUsual);
  if (alignment == 0 || !std::in_range<std::uint32_t>(alignment))
    fail<ValueError>("{} must be from 1 to 2^32 - 1, not {}.", kAlignmentKey, alignment);
  return alignment;
}

std::string part_ending(std::int64_t index, std::int64_t parts) {
  return fmt::format("-{:05}-of-{:05}{}", index + 1, parts, kEnding);
}

}  // namespace frit::io::gguf
