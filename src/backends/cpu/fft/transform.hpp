#pragma once

#include "runtime/allocator.hpp"
#include "runtime/fft.hpp"
#include "runtime/registry.hpp"

namespace frit::cpu {

void transform(runtime::CachingAllocator& allocator, const runtime::Fft& fft,
               const runtime::Addresses& at);

}  // namespace frit::cpu
