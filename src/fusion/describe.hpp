#pragma once

// Plans and launches, in words for people.

#include <string>

#include "fusion/plan.hpp"
#include "graph/walk.hpp"
#include "runtime/timeline.hpp"

namespace frit::fusion {

/// The text of `frit::explain`. The nodes of the walk must be alive.
std::string describe(const Plan& plan, const graph::Walk& walk);

/// What a profile says of a launch.
runtime::Work work_of(const BoundLaunch& launch);
runtime::Work work_of(std::span<const BoundLaunch> launches);
runtime::Work work_of(const Step& call, const graph::Primitive& primitive, const Shape& output);
runtime::Work work_with_epilogue(const Step& step, const graph::Node* call);

}  // namespace frit::fusion
