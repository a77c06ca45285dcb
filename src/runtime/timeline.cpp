#include "runtime/timeline.hpp"

#include <algorithm>
#include <mutex>

#include "runtime/clock.hpp"

namespace frit::runtime {
namespace {

/// Its mutex guards the timelines' contents too.
struct Running {
  std::mutex mutex;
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
  std::erase(running().timelines, this);
  running_count = running().timelines.size();
}

Timeline::Contents Timeline::contents() const {
  const std::lock_guard lock(running().mutex);
  return contents_;
}

void Timeline::record(Device& device, const Work& work, const std::function<void()>& run) {
  device.synchronize();
  const std::int64_t start = now();
  run();
  device.synchronize();
  const std::int64_t time = now() - start;
  const std::lock_guard lock(running().mutex);
  thread_local const int thread = running().threads++;
  for (Timeline* timeline : running().timelines) {
    if (start < timeline->start_) continue;
    auto& [totals, events] = timeline->contents_;
    auto found = timeline->numbers_.find({work, &device});
    if (found == timeline->numbers_.end()) {
      totals.push_back({work, &device});
      found = timeline->numbers_.emplace(std::pair(work, &device), totals.size() - 1).first;
    }
    ++totals[found->second].calls;
    totals[found->second].time += time;
    if (events.size() < kMostEvents)
      events.push_back({found->second, thread, start - timeline->start_, time});
  }
}

}  // namespace frit::runtime
