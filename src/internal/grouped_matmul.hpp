#pragma once

#include "frit/tensor.hpp"

namespace frit::internal {

/// `nn::grouped_mm` of (M, K) and (groups, K, N), or of (K, M) and (M, N). The shapes have been
/// checked, and both have one floating-point dtype. It checks the values of `ends`.
Tensor multiply_groups(const Tensor& a, const Tensor& b, const Tensor& ends);

}  // namespace frit::internal
