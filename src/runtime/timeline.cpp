#include "runtime/timeline.hpp"

#include <algorithm>
#include <mutex>
#include <new>
#include <utility>

#include "runtime/clock.hpp"
#include "runtime/fork.hpp"

namespace frit::runtime {
namespace {

/// Its mutex guards the timelines' contents too.
struct Running {
  Mutex mutex;
  std::vector<Timeline*> timelines;
  int threads = 0;
};

Running& running() {
  static auto* const instance = new Running();
  return *instance;
}

}  // namespace

Timeline::Timeline() : start_(now()) {
  const std::lock_guard lock(running().mutex);
  running().timelines.push_back(this);
  running_count = running().timelines.size();
}

void Timeline::stop() {
  const std::lock_guard lock(running().mutex);
  if (std::erase(running().timelines, this) > 0) end_ = now();
  running_count = running().timelines.size();
}

Timeline::Contents Timeline::contents() const {
  const std::lock_guard lock(running().mutex);
  Contents copy = contents_;
  copy.times[to_bits(Activity::kRecording)] = (end_ != 0 ? end_ : now()) - start_ - evaluating_;
  return copy;
}

Activity Timeline::switch_to(Activity activity) noexcept {
  thread_local Activity current = Activity::kRecording;
  thread_local std::int64_t since = 0;
  const std::int64_t end = now(), start = std::exchange(since, end);
  if (current != Activity::kRecording) {
    const std::lock_guard lock(running().mutex);
    for (Timeline* timeline : running().timelines) {
      const std::int64_t time = std::max<std::int64_t>(end - std::max(start, timeline->start_), 0);
      timeline->contents_.times[to_bits(current)] += time;
      if (timeline->owner_ == std::this_thread::get_id()) timeline->evaluating_ += time;
    }
  }
  return std::exchange(current, activity);
}

void Timeline::record(Device& device, const Work& work, const std::function<void()>& run) {
  device.synchronize();
  const std::int64_t start = now();
  run();
  device.synchronize();
  const std::int64_t time = now() - start;
  const std::lock_guard lock(running().mutex);
  for (Timeline* timeline : running().timelines) timeline->add(device, work, start, time);
}

// The launch may have changed memory in place, so it must not seem to have failed.
void Timeline::add(Device& device, const Work& work, std::int64_t start, std::int64_t time) noexcept
    try {
  thread_local const int thread = running().threads++;
  if (start < start_) return;
  auto& [totals, events, times] = contents_;
  auto found = numbers_.find({work, &device});
  if (found == numbers_.end()) {
    totals.push_back({work, &device});
    found = numbers_.emplace(std::pair(work, &device), totals.size() - 1).first;
  }
  ++totals[found->second].calls;
  totals[found->second].time += time;
  if (events.size() < kMostEvents) events.push_back({found->second, thread, start - start_, time});
} catch (const std::bad_alloc&) {
  return;
}

}  // namespace frit::runtime
