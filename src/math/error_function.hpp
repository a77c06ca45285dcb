#pragma once

// The parts of the error functions that the special functions build on.

#include "lang/value.hpp"

namespace frit::math {

using lang::Value;

/// `erfc(a) * exp(a^2)`, for `a` from 0 to `kErfcLimit`.
Value erfc_over_gaussian(Value a);

/// `erfinv(x) / x`, from `w = -log(1 - x^2)` up to `kErfinvBodyLimit`.
Value erfinv_over_argument(Value w);
/// `erfinv(x) - s` for a positive `x`, from `s = sqrt(w)`, for `w` from there to
/// `kErfinvTailLimit`.
Value erfinv_beyond_root(Value s);

}  // namespace frit::math
