#pragma once

// Plans `x[slice] = value`, so that it can be done in place even if the value reads `x`.

#include <vector>

#include "fusion/groups.hpp"

namespace frit::fusion {

/// The assignment of an overwrite whose last kernel is `write`. `base` is where its base is stored,
/// or `kNoNode`.
Assignment plan_assignment(const PlanGraph& nodes, NodeId id, NodeId base,
                           const FusedKernel& write);

/// Makes one step of a run of assignments to one tensor, if all but the first are small. A
/// stencil's boundaries are such a run. `is_wanted` says which results must exist for other
/// reasons.
void join_assignments(std::vector<Step>& steps, const std::function<bool(NodeId)>& is_wanted);

}  // namespace frit::fusion
