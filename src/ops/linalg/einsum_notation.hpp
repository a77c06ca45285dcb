#pragma once

// The notation of `einsum`.

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "frit/tensor.hpp"

namespace frit::ops {

/// Names an axis. A letter is its own code, and an ellipsis's axes count back from -1.
using Label = std::int64_t;
using Labels = Shape;

struct Subscripts {
  /// For each operand, a label for each axis.
  std::vector<Labels> inputs;
  Labels output;
  /// Each axis has the extent of its label, or else 1.
  std::map<Label, std::int64_t> extents;
};

/// Throws unless the text is well formed and fits the operands' shapes.
Subscripts parse_subscripts(std::string_view text, const std::vector<Tensor>& operands);

}  // namespace frit::ops
