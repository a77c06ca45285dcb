#pragma once

// How one launch runs a strip at a time: see `Strips`.

#include <optional>
#include <set>

#include "fusion/plan.hpp"

namespace frit::fusion {

/// How the launch walks the strips' rows, or nothing if its first axes do not count them, or if a
/// row would touch another row of a node that the strips make. Those are `made`, its own results
/// among them.
std::optional<Cut> cut_into_rows(const PlanGraph& nodes, const BoundLaunch& launch,
                                 const Strips& strips, const std::set<NodeId>& made);

}  // namespace frit::fusion
