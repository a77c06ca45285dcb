#pragma once

// `z[mask] = f(z[mask])` names its mask several times, and finds the positions at most once.

#include <optional>

#include "frit/tensor.hpp"

namespace frit::ops {

/// The row-major positions where a bool tensor holds. The latest few are kept for the next call.
Tensor positions_of_mask(const Tensor& mask);

/// `x` with `value` where the mask of its shape holds, as one `where`. That is possible if `value`
/// is element-wise work on what this mask has picked, and quicker unless it picks little.
std::optional<Tensor> try_assigning_by_where(const Tensor& x, const Tensor& mask,
                                             const Tensor& value);

}  // namespace frit::ops
