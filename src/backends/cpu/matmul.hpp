#pragma once

// Matmuls of float32 and float64. Matrix-vector products and the like go to oneDNN and CBLAS.

#include "runtime/matmul.hpp"

namespace frit::cpu {

void multiply(const runtime::Matmul& matmul, const std::byte* a, const std::byte* b,
              std::byte* result);

/// One matmul of the batch, in float or double, by frit's own code on that many threads. Its bits
/// depend on neither the threads, the layouts, nor the other rows and columns.
template <typename T>
void multiply_in_blocks(const runtime::Matmul& matmul, const T* a, const T* b, T* result,
                        int threads);

}  // namespace frit::cpu
