#pragma once

#include <memory>

#include "runtime/device.hpp"

namespace frit::cpu {

/// `usual`, except for an element-wise launch whose last axis would leave most lanes empty. Its
/// rows are then joined into longer ones, or else lanes follow the axis before.
std::shared_ptr<runtime::Executable> with_short_rows(const ir::Kernel& kernel,
                                                     std::shared_ptr<runtime::Executable> usual);

}  // namespace frit::cpu
