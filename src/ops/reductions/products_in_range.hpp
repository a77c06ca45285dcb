#pragma once

// Products of float32, float64 or complex factors whose partial products all stay in range.

#include <cstdint>

#include "ops/reductions/reduction.hpp"

namespace frit::ops {

/// `x` times 2 to the power of the integers in `exponents`.
Tensor times_power_of_two(const Tensor& x, const Tensor& exponents);

/// Factors along an axis, each scaled by a power of two so that the product of any run of them is
/// between 1/4 and 4 in magnitude, unless it has a zero, an infinity or a NaN.
struct BalancedFactors {
  BalancedFactors(const Tensor& x, std::int64_t axis);

  Tensor factors;
  /// The power of two that the product up to each factor lacks, as int64.
  Tensor exponents;
};

/// The product of real factors, without a derivative.
Tensor product_in_range(const Tensor& x, const Reduction& reduction);

}  // namespace frit::ops
