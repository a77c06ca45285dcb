#pragma once

#include <cstdint>

namespace frit::testing {

/// While one is alive, the `new` that comes after so many others fails, on whatever thread.
class FailingHeap {
 public:
  explicit FailingHeap(std::int64_t successes);
  ~FailingHeap();
  FailingHeap(const FailingHeap&) = delete;
  FailingHeap& operator=(const FailingHeap&) = delete;

  static bool has_failed();
};

}  // namespace frit::testing
