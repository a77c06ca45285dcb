#pragma once

// Programs written by hand from basic operations, as a user would.

#include "frit/frit.hpp"

namespace frit::testing {

inline Tensor softmax_by_hand(const Tensor& x, int axis = -1) {
  const Tensor e = exp(x - max(x, {.axis = axis, .keepdims = true}));
  return e / sum(e, {.axis = axis, .keepdims = true});
}

inline Tensor layer_norm(const Tensor& x, const Tensor& scale, const Tensor& shift) {
  const Tensor centred = x - mean(x, {.axis = -1, .keepdims = true});
  const Tensor variance = mean(centred * centred, {.axis = -1, .keepdims = true});
  return centred / sqrt(variance + 1e-5) * scale + shift;
}

inline Tensor gelu_by_hand(const Tensor& x) {
  return 0.5 * x * (1 + tanh(0.7978845608 * (x + 0.044715 * x * x * x)));
}

}  // namespace frit::testing
