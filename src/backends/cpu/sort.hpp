#pragma once

#include <cstddef>
#include <cstdint>

#include "frit/dtype.hpp"
#include "runtime/allocator.hpp"

namespace frit::cpu {

/// `runtime::Argsort`, with working memory from the allocator.
void argsort(runtime::CachingAllocator& allocator, DType dtype, std::int64_t rows,
             std::int64_t length, std::int64_t count, const std::byte* keys,
             std::int64_t* positions);

}  // namespace frit::cpu
