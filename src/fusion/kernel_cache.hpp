#pragma once

// The kernel cache. Its key is a kernel before the formulas are traced, which is small and quick to
// hash. Only a new one is lowered to IR.

#include <memory>
#include <vector>

#include "base/key.hpp"
#include "base/small_vector.hpp"
#include "graph/formula.hpp"
#include "ir/core/kernel.hpp"
#include "runtime/device.hpp"

namespace frit::fusion {

/// An instruction of a kernel's body, or a whole formula. Its type may be any dtype. A complex
/// access or argument takes two of the kernel's, from the one that its immediate names.
struct Operation {
  ir::Op op = ir::Op::kConstant;
  DType type = bool_;
  SmallVector<ir::Id, 3> operands{};
  std::uint64_t immediate = 0;
  const graph::Formula* formula = nullptr;
};

struct KernelKey {
  ir::Space space;
  std::vector<Operation> operations;
};

struct CachedKernel {
  KernelKey key;
  /// Null until `prepared`.
  std::shared_ptr<runtime::Executable> executable{};
};

/// Equal for the same kernel on the same device.
Key words_of(const KernelKey& kernel, const runtime::Device& device);

/// The body that the operations stand for, with their formulas traced.
ir::Program trace_body(const std::vector<Operation>& operations);

/// The cached kernel for the key, which is lowered and prepared if it is new.
std::shared_ptr<const CachedKernel> prepared(const KernelKey& key, runtime::Device& device);

/// The cost of one element of the formula, as `ir::cost_of` counts it.
int cost_of(const graph::Formula& formula, const std::vector<DType>& operands, DType result);

}  // namespace frit::fusion
