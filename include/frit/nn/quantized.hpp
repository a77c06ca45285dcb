#pragma once

// The layers' functions for a quantised weight. See docs/quantization.md.

#include "frit/quantized.hpp"

#pragma GCC visibility push(default)
namespace frit::nn {

/// `linear` by integer dot products, for which x is rounded to int8 in runs of 32. The result has
/// x's dtype if that is floating-point, and else float32. Gradients flow to x and to the bias.
Tensor linear(const Tensor& x, const QuantizedTensor& weight, const Tensor& bias = {});

/// The rows of `dequantize(weight)` that the indices name. It decodes no others.
Tensor embedding(const Tensor& indices, const QuantizedTensor& weight);

}  // namespace frit::nn
#pragma GCC visibility pop
