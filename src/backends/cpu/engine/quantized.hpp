#pragma once

#include "runtime/registry.hpp"

namespace frit::cpu {

/// Lists `dequantize`, and the float matmul that decodes a weight as it packs it.
void add_dequantizing(runtime::Registry& registry);

/// Lists the matmul by integer dot products.
void add_integer_matmul(runtime::Registry& registry);

}  // namespace frit::cpu
