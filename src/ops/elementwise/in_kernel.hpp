#pragma once

// What differs for an element-wise operation on the values of a user's kernel.

#include <span>
#include <string_view>

#include "graph/tracing.hpp"
#include "internal/op_table.hpp"
#include "ops/elementwise/plain_numbers.hpp"
#include "tensor/internals.hpp"

namespace frit::ops {

inline bool is_in_kernel(const Operand& operand) {
  if (operand.tensor() == nullptr) return false;
  const graph::Node& node = tensor::node_of(*operand.tensor());
  return graph::is_kernel_value(node) || (node.is_weak && node.tracer == 0);
}

/// Whether it takes the other operands' dtype, as a plain number does.
inline bool is_weak(const Operand& operand) {
  return is_number(operand) || tensor::node_of(*operand.tensor()).is_weak;
}

/// The dtype to compute in. Conversions are costly in a kernel, so only weak values are promoted.
DType dtype_in_kernel(std::string_view op, std::span<const Operand> operands, bool as_floats);

/// Handles two special cases, and otherwise returns an undefined tensor. A captured tensor moves to
/// the host, where the kernel's tracers are. And a narrow integer is computed in int64 with a weak
/// run-time integer, since nothing can check that the latter fits.
Tensor call_adjusted(const internal::ElementwiseOp& op, std::span<const Operand> operands,
                     DType dtype);

}  // namespace frit::ops
