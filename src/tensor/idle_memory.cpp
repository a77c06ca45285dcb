// When devices return their cached blocks to the system. Time is counted in evaluations, which
// needs no thread and makes every run of a program free the same blocks.

#include <atomic>

#include "frit/evaluation.hpp"
#include "platform/machine.hpp"
#include "tensor/devices.hpp"
#include "tensor/tables.hpp"

namespace frit {
namespace {

/// A block is freed once it has been idle for 19,000 to 19,500 evaluations.
constexpr std::uint32_t kEvaluationsPerPeriod = 19'000 / runtime::CachingAllocator::kIdlePeriods;

[[gnu::cold]] void end_idle_period() {
  // Trimming walks the whole heap, so wait until enough has been freed.
  constexpr std::int64_t kLeastTrimmed = std::int64_t{8} << 20;
  static constinit std::atomic<std::int64_t> untrimmed = 0;
  for (runtime::Device* device : tensor::devices_in_use()) {
    const std::int64_t released = device->allocator().end_period();
    if (device->is_host()) untrimmed += released;
  }
  if (untrimmed < kLeastTrimmed) return;
  untrimmed = 0;
  platform::trim_heap();
}

}  // namespace

// Concurrent calls may be counted as one, which avoids an atomic increment.
void tensor::count_evaluation() {
  static constinit std::atomic<std::uint32_t> evaluations = 0;
  const std::uint32_t count = evaluations.load(std::memory_order_relaxed) + 1;
  evaluations.store(count < kEvaluationsPerPeriod ? count : 0, std::memory_order_relaxed);
  if (count >= kEvaluationsPerPeriod) end_idle_period();
}

void clear_cache() {
  tensor::forget_tables();
  for (runtime::Device* device : tensor::devices_in_use())
    device->allocator().release_idle_blocks();
  platform::trim_heap();
}

}  // namespace frit
