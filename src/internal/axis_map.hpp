#pragma once

// What resizing, `unfold` and `fold` are made of.

#include <cstdint>
#include <vector>

#include "frit/tensor.hpp"

namespace frit::internal {

/// A sparse linear map along one axis. Its transpose is another, so both directions are gathers
/// that fuse with their users, and a gradient needs no scatter.
struct AxisMap {
  struct Term {
    std::int64_t output, input;
    double weight = 1;
  };

  /// Throws if a map with so many terms is too large to list.
  static void check_size(std::string_view op, double terms);

  AxisMap transposed() const;
  /// Each output is the sum of its terms, in their order. Unless all weights are 1, `x` must be
  /// floating-point.
  Tensor apply(const Tensor& x, std::int64_t axis) const;

  std::int64_t inputs = 0, outputs = 0;
  std::vector<Term> terms{};
};

}  // namespace frit::internal
