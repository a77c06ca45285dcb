#include "loops/loop.hpp"
#include "loops/run/loop_kernel.hpp"
#include "loops/run/replayed_loop.hpp"
#include "runtime/fork.hpp"
#include "runtime/settings.hpp"

namespace frit::loops {

void run_loop(const Loop& loop, const ops::Tensors& inputs, const ops::Tensors& outputs) {
  const runtime::HoldOffForks within_a_chunk;
  if (!runtime::settings().fuse || !run_as_kernel(loop, inputs, outputs))
    replay_loop(loop, inputs, outputs);
}

}  // namespace frit::loops
