#pragma once

#include <span>

#include "internal/op_table.hpp"

namespace frit::ops {

/// Compares exactly where the common dtype would round the operands: an integer and a float, or
/// only plain numbers. Otherwise it returns an undefined tensor.
Tensor compare_exactly(const internal::ElementwiseOp& op, std::span<const Operand> operands);

}  // namespace frit::ops
