#pragma once

// float32 matrix-vector products and convolutions through oneDNN, if frit was built with it.

#include <optional>
#include <string>

#include "runtime/allocator.hpp"
#include "runtime/matmul.hpp"
#include "runtime/registry.hpp"

namespace frit::cpu {

/// Nothing if frit was built without it.
std::optional<std::string> onednn_version();

/// One matmul of the batch.
void multiply_with_onednn(const runtime::Matmul& matmul, const float* a, const float* b,
                          float* result);

/// Their working memory comes from the allocator.
void add_convolutions(runtime::Registry& registry, runtime::CachingAllocator& allocator);

}  // namespace frit::cpu
