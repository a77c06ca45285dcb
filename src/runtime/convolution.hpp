#pragma once

// Convolutions as devices' own implementations take them.

#include <array>
#include <cstdint>
#include <vector>

#include "base/key.hpp"
#include "base/shape.hpp"
#include "frit/dtype.hpp"

namespace frit::runtime {

/// How a window slides along one axis.
struct Window {
  std::int64_t input = 1, kernel = 1, output = 1;
  std::int64_t stride = 1, padding = 0, dilation = 1;

  /// The position of the input that a tap lies on. It may be in the padding.
  std::int64_t place_of(std::int64_t position, std::int64_t tap) const {
    return position * stride + tap * dilation - padding;
  }

  /// How far the last tap reaches past the input's end. It is negative if it falls short.
  std::int64_t overhang() const { return place_of(output - 1, kernel - 1) - (input - 1); }
};

/// Along the height and the width, or the depth and those two.
using Windows = std::vector<Window>;

/// Take the sum of `input * weight * output` over all taps of all windows. Its derivative by the
/// output is the convolution of the other two, and those by the input and the weight are that
/// convolution's gradients. So each of the three parts is computed from the others, in their order.
struct Convolution {
  enum class Part : std::uint8_t { kInput, kWeight, kOutput };
  static constexpr std::array kParts{Part::kInput, Part::kWeight, Part::kOutput};

  Part result = Part::kOutput;
  DType dtype = float32;
  std::int64_t batch = 1, groups = 1;
  /// The channels of each group.
  std::int64_t inputs = 1, outputs = 1;
  Windows windows = Windows(2);
  /// Whether the second axis of each part comes last in memory.
  bool channels_last = false;

  std::array<Part, 2> operands() const;
  /// In PyTorch's order.
  Shape shape_of(Part part) const;
  std::int64_t count_of(Part part) const { return element_count(shape_of(part)); }
  /// Whether it has two spatial axes, the output holds all the windows that fit the padded input,
  /// and all sizes and steps fit 32 bits. Libraries take no others.
  bool is_ordinary() const;
  Key key() const;
};

}  // namespace frit::runtime
