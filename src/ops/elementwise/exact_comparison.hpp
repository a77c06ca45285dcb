#pragma once

#include <span>

#include "internal/op_table.hpp"

namespace frit::ops {

/// The result of an op that gives bools, if its operands' common dtype would round them: they are
/// an integer and a float, or all plain numbers. Otherwise a tensor that holds nothing.
Tensor compare_exactly(const internal::ElementwiseOp& op, std::span<const Operand> operands);

}  // namespace frit::ops
