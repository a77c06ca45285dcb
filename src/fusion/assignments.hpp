#pragma once

// Plans `x[slice] = value`, so that it can be done in place even if the value reads `x`.

#include <unordered_set>
#include <vector>

#include "fusion/groups.hpp"

namespace frit::fusion {

/// The assignment of an overwrite whose last kernel is `write`. `base` is where its base is stored,
/// or `kNoNode`.
Assignment plan_assignment(const PlanGraph& nodes, NodeId id, NodeId base,
                           const FusedKernel& write);

/// Makes one step of a run of assignments to one tensor, if all but the first are small. A
/// stencil's boundaries are such a run. Results that are `aliased` must still be stored.
void join_assignments(const PlanGraph& nodes, const std::unordered_set<NodeId>& aliased,
                      std::vector<Step>& steps);

}  // namespace frit::fusion
