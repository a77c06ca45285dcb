#pragma once

// An op on plain numbers alone, as in `sqrt(2.0)`, gives a tensor of the default dtype that is
// weakly typed: it promotes no other tensor, and keeps double precision beside one that has it.

#include <cstddef>
#include <span>

#include "graph/tracing.hpp"
#include "internal/op_table.hpp"
#include "ops/shared.hpp"

namespace frit::ops {

/// The formula of such a tensor's node, whose `value` holds the number in double precision.
extern const BareFormula kNumberFormula;

/// Whether it is a plain number or such a tensor. One that is being differentiated is not.
inline bool is_number(const Operand& operand) {
  const Tensor* x = operand.tensor();
  return x == nullptr || (tensor::node_of(*x).formula == &kNumberFormula &&
                          tensor::Internals::history(*x) == nullptr);
}

/// Whether it is `fori_loop`'s index, or comes from that and plain numbers alone. It stands for a
/// plain number of the unrolled loop, so as a float it has double precision and promotes nothing.
inline bool is_loop_number(const Operand& operand) {
  if (operand.tensor() == nullptr) return false;
  const graph::Node& node = tensor::node_of(*operand.tensor());
  return node.is_weak && node.tracer != 0 && !graph::is_kernel_value(node);
}

/// The value of an operand for which `is_number` holds.
Scalar number_of(const Operand& operand);

/// The op's inexact `result` as such a tensor. All operands are numbers; conditions come first.
Tensor as_number(const Tensor& result, const internal::ElementwiseOp& op,
                 std::span<const Operand> operands, std::size_t conditions);

}  // namespace frit::ops
