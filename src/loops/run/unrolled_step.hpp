#pragma once

// One step of one system, as the body of a kernel.

#include <cstddef>
#include <optional>
#include <vector>

#include "fusion/fused_kernel.hpp"
#include "loops/loop.hpp"
#include "ops/indexing/index_check.hpp"

namespace frit::loops {

/// What the node of a step's access stands for: a parameter, a result, the condition or a check.
struct Ports {
  fusion::NodeId first_result, condition, first_check;

  explicit Ports(const Loop& loop)
      : first_result(static_cast<fusion::NodeId>(loop.body.parameters.size())),
        condition(first_result + static_cast<fusion::NodeId>(loop.body.results.size())),
        first_check(condition + 1) {}
};

struct UnrolledStep {
  struct Check {
    ops::IndexBounds bounds;
    DType dtype;
  };

  /// Its shape is the grid of systems, and its scalars number `constants`.
  fusion::FusedKernel kernel;
  /// Its operations, traced. The outputs before the condition's are those of its own checks.
  ir::Program body{};
  /// For each parameter. A carry is in registers, unless it is large and a step changes only a few
  /// of its elements. Only those are then written, and a gather from the result sees earlier
  /// writes.
  std::vector<bool> is_in_memory{};
  std::vector<const graph::Node*> constants{};
  std::vector<Check> checks{};
};

/// Gives nothing if the systems are not independent, or if a step would be too long. The body and
/// the condition have so many nodes.
std::optional<UnrolledStep> unroll_step(const Loop& loop, const Shape& grid, std::size_t nodes);

}  // namespace frit::loops
