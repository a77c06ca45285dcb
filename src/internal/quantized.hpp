#pragma once

#include "frit/quantized.hpp"

namespace frit::internal {

/// `x @ W.T` in float32, with x rounded to int8. Its derivative is that of the exact product.
/// The shapes have been checked.
Tensor integer_matmul(const Tensor& x, const QuantizedTensor& weight);

}  // namespace frit::internal
