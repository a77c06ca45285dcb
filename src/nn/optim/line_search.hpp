#pragma once

// A search for a length that meets the strong Wolfe conditions: algorithms 3.5 and 3.6 of Nocedal
// and Wright's "Numerical Optimization".

#include <cstdint>
#include <functional>

#include "frit/tensor.hpp"

namespace frit::optim {

/// The loss so far along a line, with its derivative along the line and its whole gradient.
struct LinePoint {
  double length = 0, loss = 0, derivative = 0;
  Tensor gradient{};
};

struct LineLimits {
  /// How many points it may try after the first.
  std::int64_t tries;
  /// It stops at an interval narrower than this.
  double resolution;
};

/// The best point that it finds, which is never worse than `start`, whose length is 0.
LinePoint search_line(const std::function<LinePoint(double length)>& evaluate,
                      const LinePoint& start, double first_length, const LineLimits& limits);

}  // namespace frit::optim
