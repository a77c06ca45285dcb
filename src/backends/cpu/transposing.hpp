#pragma once

#include <memory>

#include "runtime/device.hpp"

namespace frit::cpu {

/// As `make_executable`, but kernels read transposed operands a tile at a time.
std::shared_ptr<runtime::Executable> make_transposing_executable(const ir::Kernel& kernel);

}  // namespace frit::cpu
