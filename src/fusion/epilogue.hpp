#pragma once

// Epilogues on the CPU. An element-wise kernel that reads a matmul or a convolution runs on each
// tile as it is finished. Where K is short, so may a row kernel and then a second matmul, which is
// how the scores of hand-written attention stay in cache.

#include <functional>
#include <span>
#include <vector>

#include "fusion/groups.hpp"

namespace frit::fusion {

/// Moves groups into the `epilogue` of those that they can follow. The order stays valid.
void attach_epilogues(const PlanGraph& nodes, std::vector<Group>& groups);

/// One step from those of a group and its epilogue. `is_needed` says whether a node must reach
/// memory.
Step join_steps(const PlanGraph& nodes, std::vector<Step> parts,
                const std::function<bool(NodeId)>& is_needed);

/// `arguments` are those of the epilogue's launches, end to end. A scratch node's address is null.
void run_epilogue(const Step& step, std::span<const Bits> arguments,
                  const runtime::FinishedTile& tile);

}  // namespace frit::fusion
