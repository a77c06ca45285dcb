#pragma once

// Waiting for another thread that will soon be done. To sleep and be woken takes tens of
// microseconds, which is longer than most kernels run.

#include <chrono>
#include <cstdint>
#include <thread>

#include "runtime/clock.hpp"

namespace frit::runtime {

/// Returns false if it does not happen within a millisecond. Threads that need the core get it.
bool spin_until(const auto& has_happened) {
  constexpr int kTriesPerYield = 256;
  constexpr std::int64_t kLongest = 1'000'000;
  for (std::int64_t start = 0;; std::this_thread::yield()) {
    for (int i = 0; i < kTriesPerYield; ++i) {
      if (has_happened()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("isb");
#endif
    }
    if (start == 0) start = now();
    if (now() - start > kLongest) return false;
  }
}

void wait_until(const auto& has_happened) {
  if (spin_until(has_happened)) return;
  while (!has_happened()) std::this_thread::sleep_for(std::chrono::microseconds(50));
}

}  // namespace frit::runtime
