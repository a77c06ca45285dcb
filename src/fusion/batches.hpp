#pragma once

#include <vector>

#include "fusion/plan.hpp"

namespace frit::fusion {

/// Joins small steps that run one kernel and do not depend on each other, where their device can
/// make one launch of several. An optimiser has such a step for each bias.
void batch_small_steps(const PlanGraph& nodes, std::vector<Step>& steps);

}  // namespace frit::fusion
