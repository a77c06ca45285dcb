#pragma once

#include "runtime/allocator.hpp"
#include "runtime/argsort.hpp"

namespace frit::cpu {

/// Its working memory comes from the allocator.
void argsort(runtime::CachingAllocator& allocator, const runtime::Argsort& sort,
             const std::byte* keys, std::int64_t* positions);

}  // namespace frit::cpu
