#pragma once

// frit's own matmul for the CPU, after Goto and van de Geijn. Its bits depend on neither the
// threads, the layouts, nor the other rows and columns.

#include <cstdint>

#include "runtime/matmul.hpp"

namespace frit::cpu {

/// One matmul of the batch, in float or double, on that many threads.
template <typename T>
void multiply_in_blocks(const runtime::Matmul& matmul, const T* a, const T* b, T* result,
                        int threads);

}  // namespace frit::cpu
