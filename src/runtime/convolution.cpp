#include "runtime/convolution.hpp"

#include <algorithm>
#include <limits>

namespace frit::runtime {

std::array<Convolution::Part, 2> Convolution::operands() const {
  return {result == Part::kInput ? Part::kWeight : Part::kInput,
          result == Part::kOutput ? Part::kWeight : Part::kOutput};
}

Shape Convolution::shape_of(Part part) const {
  const auto& [rows, columns] = windows;
  if (part == Part::kInput) return {batch, groups * inputs, rows.input, columns.input};
  if (part == Part::kWeight) return {groups * outputs, inputs, rows.kernel, columns.kernel};
  return {batch, groups * outputs, rows.output, columns.output};
}

bool Convolution::is_ordinary() const {
  constexpr std::int64_t kMost = std::numeric_limits<std::int32_t>::max();
  const auto is_plain = [](const Window& window) {
    return window.overhang() + window.stride > window.padding &&
           window.input + 2 * window.padding + window.stride + window.dilation <= kMost;
  };
  return std::max({batch, groups * inputs, groups * outputs}) <= kMost &&
         std::ranges::all_of(windows, is_plain);
}

Key Convolution::key() const {
  Key words{static_cast<std::uint64_t>(result), static_cast<std::uint64_t>(dtype),
            static_cast<std::uint64_t>(channels_last)};
  for (const std::int64_t each : {batch, groups, inputs, outputs}) words.push_back(each);
  for (const auto& [input, kernel, output, stride, padding, dilation] : windows) {
    for (const std::int64_t each : {input, kernel, output, stride, padding, dilation})
      words.push_back(each);
  }
  return words;
}

}  // namespace frit::runtime
