#pragma once

// Runs some groups sooner than they were made, to save memory.

#include <vector>

#include "fusion/groups.hpp"

namespace frit::fusion {

/// The groups are in an order in which they can run, and stay so.
void improve_order(const PlanGraph& nodes, std::vector<Group>& groups);

}  // namespace frit::fusion
