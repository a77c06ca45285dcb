#pragma once

// For what holds state: a loop's body runs once, while it is traced, and not at each step.

#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit::internal {

/// Whether this thread is in the body or the condition of `scan`, `fori_loop` or `while_loop`.
bool is_tracing_loop();

/// For a handle that has got its old value back: the body has not changed it after all.
void forget_assignment(Tensor& handle);

}  // namespace frit::internal
#pragma GCC visibility pop
