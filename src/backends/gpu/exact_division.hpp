#pragma once

#include "ir/core/program.hpp"

namespace frit::gpu {

/// A body or a thread program whose float32 divisions and square roots are correctly rounded even
/// if the device's own are off by up to 8 ULP or flush subnormals. It adds no float64.
ir::Program with_exact_division(const ir::Program& body);

}  // namespace frit::gpu
