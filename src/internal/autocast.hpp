#pragma once

#include "frit/autocast.hpp"
#include "frit/tensor.hpp"

namespace frit::internal {

/// An operand as `autocast` makes it, for an op that would otherwise give `result`.
Tensor autocast_operand(const Tensor& x, DType result);

}  // namespace frit::internal
