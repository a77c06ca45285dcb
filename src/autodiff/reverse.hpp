#pragma once

#include <cstdint>
#include <functional>
#include <unordered_map>
#include <vector>

#include "tensor/history.hpp"

namespace frit::autodiff {

/// Keyed by the serials of their autograd nodes.
using Cotangents = std::unordered_map<std::uint64_t, Tensor>;

/// Sees each term before it reaches its autograd node, and returns true to take it out of the pass.
using Interceptor = std::function<bool(const tensor::Contribution&)>;

/// `total + term`, on the total's device; `total` may be undefined. Sums are never made in half
/// precision, where small terms would be lost.
Tensor accumulated(const Tensor& total, const Tensor& term);

/// Backpropagates through the range, and returns its leaves' cotangents. Other seeds are dropped.
Cotangents propagate(const tensor::TapeRange& range, std::vector<tensor::Contribution> seeds,
                     const Interceptor& intercept = nullptr);

}  // namespace frit::autodiff
