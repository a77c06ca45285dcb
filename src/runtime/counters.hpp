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
};

inline Counters& counters() {
  static Counters instance;
  return instance;
}

}  // namespace frit::runtime
