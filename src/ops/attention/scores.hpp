#pragma once

// Attention in ordinary operations, which have the bits of the CPU's own implementation.

#include "internal/attention.hpp"
#include "runtime/attention.hpp"
#include "runtime/device.hpp"

namespace frit::ops {

using internal::Weighing;

/// The heads of each group as one taller matrix.
Tensor with_heads(const Tensor& x, std::int64_t heads);

/// `matmul`, where each head of `b` serves a group of neighbouring heads of `a`.
Tensor grouped_matmul(const Tensor& a, const Tensor& b);

/// The same for weights, where a value with a weight of 0 has no effect even if it is not finite.
Tensor weigh_values(const Tensor& weights, const Tensor& values);

/// `x`, with 0 for each element that is not finite.
Tensor finite_part(const Tensor& x);

/// The scaled scores with the mask added, and minus infinity for each that is hidden.
Tensor masked_scores(const Tensor& query, const Tensor& key, const Weighing& weighing);

/// For tensors that are shaped like the scores: 0 for each that is hidden, and dropout.
Tensor where_visible(const Tensor& x, const Weighing& weighing);
Tensor with_dropout(const Tensor& x, const Weighing& weighing);

/// The same element-wise work, and the softmax, as a `runtime::SoftmaxKernel` for that device.
std::shared_ptr<runtime::Executable> softmax_kernel(const runtime::Attention& problem,
                                                    runtime::Device& device);

}  // namespace frit::ops
