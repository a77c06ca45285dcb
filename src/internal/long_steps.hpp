#pragma once

// A network's training step is too long for the laziness limit, and an arbitrary cut stores the
// wrong values. And a GPU stands idle while the host records it. So it is cut between its passes.

#include <vector>

#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit::internal {

/// While one is alive, this thread may record a network's pass of far more ops than otherwise.
class WholePass {
 public:
  WholePass();
  ~WholePass();
  WholePass(const WholePass&) = delete;
  WholePass& operator=(const WholePass&) = delete;

  /// Takes the pass's results, and evaluates them together if they are near or past the usual
  /// limits.
  static void finish(const std::vector<Tensor>& results);
};

/// For tensors that are about to be needed, at a point that little could be fused across. If they
/// are a network's long pending work on a GPU, it queues that. Small results of the same work go
/// with it. A check that fails raises nothing here, and fails again for whoever asks. Returns
/// whether they are a GPU's, and computed by now.
bool start_early(const std::vector<Tensor>& tensors);

/// Makes a small pending tensor one of those results, for as long as it has a handle.
void compute_in_passing(const Tensor& x);

/// `eval` by one plan, for a graph that is wide rather than long, and so is no loop's.
void eval_whole(const std::vector<Tensor>& tensors);

}  // namespace frit::internal
#pragma GCC visibility pop
