#pragma once

// float32 matrix-vector products and convolutions through oneDNN, if frit was built with it.

#include <optional>
#include <string>

#include "runtime/allocator.hpp"
#include "runtime/convolution.hpp"
#include "runtime/matmul.hpp"

namespace frit::cpu {

/// Nothing if frit was built without it.
std::optional<std::string> onednn_version();

/// One matmul of the batch.
void multiply_with_onednn(const runtime::Matmul& matmul, const float* a, const float* b,
                          float* result);

bool onednn_convolves(const runtime::Convolution& convolution);

/// Its working memory comes from the allocator.
void convolve_with_onednn(const runtime::Convolution& convolution, const std::byte* a,
                          const std::byte* b, std::byte* result,
                          runtime::CachingAllocator& allocator);

}  // namespace frit::cpu
