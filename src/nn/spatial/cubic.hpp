#pragma once

// Keys' cubic convolution kernel, for numbers or tensors. `a` is its slope at a distance of 1.

namespace frit::nn {

inline constexpr double kSharpCubic = -0.75, kSmoothCubic = -0.5;

/// For a distance from 0 to 1.
auto cubic_near(const auto& distance, double a) {
  return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
}

/// For a distance from 1 to 2.
auto cubic_far(const auto& distance, double a) {
  return a * (distance - 1) * (distance - 2) * (distance - 2);
}

}  // namespace frit::nn
