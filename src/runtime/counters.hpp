#pragma once

#include <atomic>
#include <cstdint>

namespace frit::runtime {

/// The events that `frit::stats` reports.
struct Counters {
  std::atomic<std::int64_t> launches = 0;
  std::atomic<std::int64_t> matmuls = 0;
  std::atomic<std::int64_t> plans = 0;
  std::atomic<std::int64_t> compilations = 0;
  std::atomic<std::int64_t> native_compilations = 0;
  /// Of all buffers so far, for the laziness limit. Threads may lose each other's additions.
  std::atomic<std::int64_t> bytes_allocated = 0;
};

inline Counters& counters() {
  static constinit Counters instance;
  return instance;
}

}  // namespace frit::runtime
