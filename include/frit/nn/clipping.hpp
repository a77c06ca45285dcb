#pragma once

// Limits on gradients, between `backward` and an optimiser's step.

#include <vector>

#include "frit/autodiff.hpp"
#include "frit/nn/parameter.hpp"

#pragma GCC visibility push(default)
namespace frit::nn {

/// Scales the parameters' gradients so that the Euclidean norm of all together is at most
/// `max_norm`. Returns the norm that they had, in `float32` or wider. Nothing overflows or
/// underflows on the way. On the CPU it evaluates the gradients. Here and below, frozen parameters
/// are left out.
Tensor clip_grad_norm(Gradients& gradients, const std::vector<Parameter>& parameters,
                      double max_norm);

/// Brings each element of the parameters' gradients within `clip_value` of zero.
void clip_grad_value(Gradients& gradients, const std::vector<Parameter>& parameters,
                     double clip_value);

}  // namespace frit::nn
#pragma GCC visibility pop
