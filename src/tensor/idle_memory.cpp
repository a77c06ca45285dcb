#include "tensor/idle_memory.hpp"

#include "frit/evaluation.hpp"
#include "platform/machine.hpp"
#include "tensor/devices.hpp"

namespace frit {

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
  platform::trim_heap();
}

void clear_cache() {
  for (runtime::Device* device : tensor::devices_in_use())
    device->allocator().release_idle_blocks();
  platform::trim_heap();
}

}  // namespace frit
