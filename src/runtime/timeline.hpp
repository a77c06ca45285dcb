#pragma once

// Counts launches, and times them for whoever is profiling.

#include <atomic>
#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "runtime/counters.hpp"
#include "runtime/device.hpp"

namespace frit::runtime {

/// What a launch does. Those that agree in all of this are calls of one kernel.
struct Work {
  std::string name;
  std::vector<std::string> ops;
  /// Each operand's elements, once.
  std::int64_t bytes = 0;

  friend auto operator<=>(const Work&, const Work&) = default;
};

/// The launches of all threads, from its construction until `stop`. Times are in nanoseconds.
class Timeline {
 public:
  /// Later launches count only in the totals.
  static constexpr std::size_t kMostEvents = 1'000'000;

  struct Total {
    Work work;
    Device* device;
    std::int64_t calls = 0;
    std::int64_t time = 0;
  };
  struct Event {
    std::size_t total;
    /// Threads are numbered in the order of their first launch.
    int thread;
    std::int64_t start, time;
  };
  struct Contents {
    std::vector<Total> totals;
    std::vector<Event> events;
  };

  Timeline();
  ~Timeline() { stop(); }
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;

  void stop();
  Contents contents() const;

  static bool is_any_running() { return running_count.load(std::memory_order_relaxed) > 0; }
  /// Calls `run` with the device otherwise idle, and adds it to all running timelines.
  static void record(Device& device, const Work& work, const std::function<void()>& run);

 private:
  void add(Device& device, const Work& work, std::int64_t start, std::int64_t time) noexcept;

  static inline std::atomic<std::size_t> running_count = 0;

  std::int64_t start_;
  std::map<std::pair<Work, Device*>, std::size_t> numbers_;
  Contents contents_;
};

/// Calls `run`, as one launch. `describe()` gives its `Work`, and is called only for a profile.
void as_launch(Device& device, const auto& describe, const auto& run) {
  Timeline::is_any_running() ? Timeline::record(device, describe(), run) : run();
  ++counters().launches;
}

}  // namespace frit::runtime
