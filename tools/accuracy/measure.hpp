#pragma once

// Holds ops to the bounds that they state.

#include <vector>

#include "accuracy/finding.hpp"

namespace frit::accuracy {

/// The ops of the table that state a bound above 0.5 in a real or complex dtype that they take.
std::vector<const ElementwiseOp*> inexact_ops();

/// The op's worst error in each dtype. Throws if the op is inexact and has no reference.
std::vector<Finding> measure(const ElementwiseOp& op, const Effort& effort);

}  // namespace frit::accuracy
