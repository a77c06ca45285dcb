#include "tensor/idle_memory.hpp"

#if defined(__GLIBC__)
#include <malloc.h>
#endif

#include "frit/evaluation.hpp"
#include "tensor/devices.hpp"

namespace frit {
namespace {

/// Small blocks go back to the C library's heap, and glibc keeps the pages of those until asked.
void trim_heap() {
#if defined(__GLIBC__)
  malloc_trim(0);
#endif
}

}  // namespace

void tensor::end_idle_period() {
  // Trimming walks the whole heap, so wait until enough has been freed.
  constexpr std::int64_t kLeastTrimmed = std::int64_t{8} << 20;
  static constinit std::atomic<std::int64_t> untrimmed = 0;
  for (runtime::Device* device : devices_in_use()) {
    const std::int64_t released = device->allocator().end_period();
    if (device->is_host()) untrimmed += released;
  }
  if (untrimmed < kLeastTrimmed) return;
  untrimmed = 0;
  trim_heap();
}

void clear_cache() {
  for (runtime::Device* device : tensor::devices_in_use())
    device->allocator().release_idle_blocks();
  trim_heap();
}

}  // namespace frit
