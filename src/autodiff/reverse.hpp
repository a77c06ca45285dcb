#pragma once

#include <cstdint>
#include <functional>
#include <unordered_map>
#include <vector>

#include "tensor/history.hpp"

namespace frit::autodiff {

/// By the serials of their records.
using Cotangents = std::unordered_map<std::uint64_t, Tensor>;

/// Sees each term on its way to a record, and returns whether it has taken it out of the pass.
using Interceptor = std::function<bool(const tensor::Contribution&)>;

/// One more term of a gradient, on the total's device. The total may hold nothing yet. It is never
/// in half precision, where adding soon changes nothing.
Tensor accumulated(const Tensor& total, const Tensor& term);

/// Carries cotangents back along the range, and returns what reaches its leaves. Seeds that are off
/// the range are dropped.
Cotangents propagate(const tensor::TapeRange& range, std::vector<tensor::Contribution> seeds,
                     const Interceptor& intercept = nullptr);

}  // namespace frit::autodiff
