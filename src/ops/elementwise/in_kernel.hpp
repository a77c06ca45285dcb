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
  return graph::is_kernel_value(node) || node.is_weak;
}

/// Whether it takes the other operands' dtype, as a plain number does.
inline bool is_weak(const Operand& operand) {
  return is_number(operand) || tensor::node_of(*operand.tensor()).is_weak;
}

/// The dtype to compute in. A conversion is too costly to go unseen, so only weak values are
/// converted.
DType dtype_in_kernel(std::string_view op, std::span<const Operand> operands, bool as_floats);

/// A captured tensor comes to the host, where the values are. And a narrow integer meets a run-time
/// one as int64, since nothing can check that the latter fits. If neither applies, the result is a
/// tensor that holds nothing.
Tensor call_adjusted(const internal::ElementwiseOp& op, std::span<const Operand> operands,
                     DType dtype);

}  // namespace frit::ops
