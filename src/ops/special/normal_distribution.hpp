#pragma once

#include "frit/tensor.hpp"

namespace frit::ops {

/// The derivative of `ndtr`.
Tensor normal_density(const Tensor& x);

}  // namespace frit::ops
