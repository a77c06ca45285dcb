#include "runtime/convolution.hpp"

#include <algorithm>
#include <limits>

namespace frit::runtime {

std::array<Convolution::Part, 2> Convolution::operands() const {
  return {result == Part::kInput ? Part::kWeight : Part::kInput,
          result == Part::kOutput ? Part::kWeight : Part::kOutput};
}

Shape Convolution::shape_of(Part part) const {
  Shape shape = part == Part::kWeight  ? Shape{groups * outputs, inputs}
                : part == Part::kInput ? Shape{batch, groups * inputs}
                                       : Shape{batch, groups * outputs};
  for (const Window& window : windows) {
    shape.push_back(part == Part::kWeight  ? window.kernel
                    : part == Part::kInput ? window.input
                                           : window.output);
  }
  return shape;
}

bool Convolution::is_ordinary() const {
  constexpr std::int64_t kMost = std::numeric_limits<std::int32_t>::max();
  const auto is_plain = [](const Window& window) {
    return window.padding >= 0 && window.overhang() <= window.padding &&
           window.overhang() + window.stride > window.padding &&
           window.input + 2 * window.padding + window.stride + window.dilation <= kMost;
  };
  return windows.size() == 2 && std::max({batch, groups * inputs, groups * outputs}) <= kMost &&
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
