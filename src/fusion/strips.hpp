#pragma once

// Joins a matmul and the steps after it, where they can go through their rows together.

#include <set>
#include <span>
#include <vector>

#include "fusion/plan.hpp"

namespace frit::fusion {

/// How the launch walks the strips' rows, or nothing if its first axes do not count them, or if a
/// row would touch another row of a node that the strips make. Those are `made`, its own results
/// among them.
std::optional<Cut> cut_into_rows(const PlanGraph& nodes, const BoundLaunch& launch,
                                 const Strips& strips, const std::set<NodeId>& made);

/// `steps` have their `reads`, and as yet no `releases`. `wanted` must reach memory in any case.
void join_in_strips(const PlanGraph& nodes, const std::vector<Alias>& wanted, int threads,
                    std::vector<Step>& steps);

/// `arguments` are those of the step's launches, end to end. An address in a node that stays in
/// scratch memory is an offset from the node's start.
void run_in_strips(const Step& step, std::span<const Bits> arguments);

}  // namespace frit::fusion
