#pragma once

// A staged call runs a function on tracers, and then does the work that it left pending on the
// real arguments. Its backward pass is staged in the same way, and so has derivatives in turn.

#include <vector>

#include "autodiff/substitution.hpp"

namespace frit::autodiff {

/// What the function gets for an argument: a tracer, which is recorded if the argument is.
Tensor trace_argument(Substitution& substitution, const MaybeBatched& argument);

/// The real results for the function's outputs, with history. Under `vmap`, those marked as
/// batched have the batch along a first axis, and the others are sums over the batch.
std::vector<Tensor> finish_call(const Ref<Substitution>& substitution,
                                const std::vector<MaybeBatched>& outputs);

}  // namespace frit::autodiff
