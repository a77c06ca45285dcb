#pragma once

// Joins a matmul and the steps after it, where they can go through their rows together.

#include <span>
#include <vector>

#include "fusion/plan.hpp"

namespace frit::fusion {

/// `steps` have their `reads`, and as yet no `releases`. `wanted` must reach memory in any case.
void join_in_strips(const PlanGraph& nodes, const std::vector<Alias>& wanted, int threads,
                    std::vector<Step>& steps);

/// `arguments` are those of the step's launches, end to end. An address in a node that stays in
/// scratch memory is an offset from the node's start.
void run_in_strips(const Step& step, std::span<const Bits> arguments);

}  // namespace frit::fusion
