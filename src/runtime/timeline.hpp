#pragma once

// Counts launches, and times them for whoever is profiling.

#include <array>
#include <atomic>
#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <thread>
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

/// What a thread is doing. It is recording whenever it is not in an evaluation.
enum class Activity : std::uint8_t { kRecording, kPlanning, kCompiling, kLaunching };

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
    /// For each `Activity`. Only the thread that began the timeline counts as recording.
    std::array<std::int64_t, 4> times{};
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
  /// Adds this thread's time since its last change of activity to all running timelines. Returns
  /// the activity that ends.
  static Activity switch_to(Activity activity) noexcept;

 private:
  void add(Device& device, const Work& work, std::int64_t start, std::int64_t time) noexcept;

  static inline std::atomic<std::size_t> running_count = 0;

  std::int64_t start_, end_ = 0;
  std::thread::id owner_ = std::this_thread::get_id();
  /// The owner's time in evaluations.
  std::int64_t evaluating_ = 0;
  std::map<std::pair<Work, Device*>, std::size_t> numbers_;
  Contents contents_;
};

/// While one is alive, this thread's time counts for the activity, but for that of nested ones.
class Doing {
 public:
  explicit Doing(Activity activity) : is_timed_(Timeline::is_any_running()) {
    if (is_timed_) before_ = Timeline::switch_to(activity);
  }
  ~Doing() {
    if (is_timed_) Timeline::switch_to(before_);
  }
  Doing(const Doing&) = delete;
  Doing& operator=(const Doing&) = delete;

 private:
  bool is_timed_;
  Activity before_ = Activity::kRecording;
};

/// Calls `run`, as one launch. `describe()` gives its `Work`, and is called only for a profile.
void as_launch(Device& device, const auto& describe, const auto& run) {
  if (Timeline::is_any_running()) {
    const Doing launching(Activity::kLaunching);
    Timeline::record(device, describe(), run);
  } else {
    run();
  }
  ++counters().launches;
}

}  // namespace frit::runtime
