#pragma once

// For what holds state: a function under `checkpoint` sees only tracers, which cannot be stored.

#include <functional>
#include <vector>

#include "frit/tensor.hpp"

namespace frit::internal {

using Effect = std::function<void(const std::vector<Tensor>& values)>;

/// If the tensors come from the arguments of a `checkpoint` that is running, this calls `effect`
/// when that returns, with what they then are, without history. Those may be an enclosing call's
/// tracers. False if they come from no such call, or from a `vmap` or a loop within it.
bool after_checkpoint(const std::vector<Tensor>& tensors, const Effect& effect);

}  // namespace frit::internal
