#pragma once

// A kernel before its formulas are traced. It is small and quick to hash, so it is what kernels are
// looked up by, and only a new one is lowered to IR.

#include <memory>
#include <vector>

#include "base/key.hpp"
#include "graph/formula.hpp"
#include "ir/core/kernel.hpp"
#include "runtime/device.hpp"

namespace frit::fusion {

/// An instruction of a kernel's body, or a whole formula on that instruction's operands. Its type
/// may be any dtype. A complex one takes two operands or scalars, from the one that it names on.
struct Operation {
  ir::Instruction instruction;
  const graph::Formula* formula = nullptr;
};

struct Recipe {
  ir::Space space;
  std::vector<Operation> operations;
};

struct Kernel {
  Recipe recipe;
  /// Null until `prepared`.
  std::shared_ptr<runtime::Executable> executable{};
};

/// The cached kernel for the recipe, which is lowered and prepared if it is new.
std::shared_ptr<const Kernel> prepared(const Recipe& recipe, runtime::Device& device);

/// The cost of one element of the formula, as `ir::cost_of` counts it.
int cost_of(const graph::Formula& formula, const std::vector<DType>& operands, DType result);

}  // namespace frit::fusion
