#pragma once

// When devices return their cached blocks to the system. Time is counted in evaluations, which
// needs no thread and makes every run of a program free the same blocks.

#include <atomic>
#include <cstdint>

#include "runtime/allocator.hpp"

namespace frit::tensor {

/// A block is freed once it has been idle for 19,000 to 19,500 evaluations.
inline constexpr std::uint32_t kEvaluationsPerPeriod =
    19'000 / runtime::CachingAllocator::kIdlePeriods;

void end_idle_period();

/// Concurrent calls may be counted as one, which avoids an atomic increment.
inline void count_evaluation() {
  static constinit std::atomic<std::uint32_t> evaluations = 0;
  const std::uint32_t count = evaluations.load(std::memory_order_relaxed) + 1;
  evaluations.store(count < kEvaluationsPerPeriod ? count : 0, std::memory_order_relaxed);
  if (count >= kEvaluationsPerPeriod) [[unlikely]]
    end_idle_period();
}

}  // namespace frit::tensor
