#pragma once

// Draws from distributions with a parameter of float32 or float64. Rejection goes on until it
// accepts, with fresh bits of the same counter. What a seed gives is part of frit's interface, so
// no formula here may change.

#include "math/random.hpp"

namespace frit::math {

/// Of the gamma distribution with shape `a`, which must be finite and at least 1, or else NaN.
/// Draws with another `part`, a uint32 from 1 on, are independent.
Value gamma_from(Value counter, Value seed, Value part, Value a);

/// How a draw `x` of that distribution moves with `a`, if its quantile stays the same.
Value gamma_derivative(Value a, Value x);

/// An int64 of the Poisson distribution, for a mean from 0 to 2^62.
Value poisson_from(Value counter, Value seed, Value mean);

}  // namespace frit::math
