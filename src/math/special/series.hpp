#pragma once

#include "base/function_ref.hpp"
#include "lang/value.hpp"

namespace frit::math {

using lang::Value;

/// A derivative of an even function f with f(0) = 1, for `|x| <= reach`, by its Taylor series.
/// `growth(m)` is the ratio of f's derivatives of the orders m + 2 and m at 0.
Value derivative_by_series(int order, Value x, double reach, FunctionRef<double(double)> growth);

}  // namespace frit::math
