#pragma once

#include "loops/loop.hpp"

namespace frit::loops {

/// `run_loop` as one kernel with the loop inside. Returns false if the body does not suit that.
bool run_as_kernel(const Loop& loop, const ops::Tensors& inputs, const ops::Tensors& outputs);

}  // namespace frit::loops
