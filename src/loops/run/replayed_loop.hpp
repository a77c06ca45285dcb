#pragma once

#include "loops/loop.hpp"

namespace frit::loops {

/// `run_loop` for any body. Each step replays one plan.
void replay_loop(const Loop& loop, const ops::Tensors& inputs, const ops::Tensors& outputs);

}  // namespace frit::loops
