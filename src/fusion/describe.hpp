#pragma once

// Plans and launches, in words for people.

#include <string>

#include "fusion/plan.hpp"
#include "runtime/timeline.hpp"

namespace frit::fusion {

/// The text of `frit::explain`.
std::string describe(const Plan& plan, const Request& request);

/// What a profile says of a launch.
runtime::Work work_of(const Launch& launch);
runtime::Work work_in_strips(const Step& step);

}  // namespace frit::fusion
