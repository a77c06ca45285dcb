#pragma once

// When the devices give back the freed blocks that they keep. Evaluations are the clock: it takes
// no thread, and a program gives back the same blocks on every run.

#include <atomic>
#include <cstdint>

#include "runtime/allocator.hpp"

namespace frit::tensor {

/// A block goes once it has been idle for 19,000 to 19,500 evaluations.
inline constexpr std::uint32_t kEvaluationsPerPeriod =
    19'000 / runtime::CachingAllocator::kIdlePeriods;

void end_idle_period();

/// Threads that count at the same moment may count as one, which spares a locked instruction.
inline void count_evaluation() {
  static constinit std::atomic<std::uint32_t> evaluations = 0;
  const std::uint32_t count = evaluations.load(std::memory_order_relaxed) + 1;
  evaluations.store(count < kEvaluationsPerPeriod ? count : 0, std::memory_order_relaxed);
  if (count >= kEvaluationsPerPeriod) [[unlikely]]
    end_idle_period();
}

}  // namespace frit::tensor
