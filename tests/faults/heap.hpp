#pragma once

#include <cstdint>

namespace frit::testing {

/// While one is alive, `new` succeeds so many times and then fails so many, on whatever thread.
class FailingHeap {
 public:
  FailingHeap(std::int64_t successes, std::int64_t failures);
  ~FailingHeap();
  FailingHeap(const FailingHeap&) = delete;
  FailingHeap& operator=(const FailingHeap&) = delete;

  static bool has_failed();
};

}  // namespace frit::testing
