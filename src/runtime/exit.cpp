#include "runtime/exit.hpp"

#include <atomic>
#include <exception>
#include <thread>
#include <utility>

#include "base/error.hpp"
#include "platform/process.hpp"
#include "runtime/fork.hpp"

namespace frit::runtime {
namespace {

/// A kernel may never end, or be waiting for a lock that the exiting thread holds.
constexpr std::chrono::seconds kLongestWait(5);

constinit std::atomic<bool> exiting = false;
constinit std::atomic<bool> stops_all_threads = false;
constinit std::atomic<bool> stops_detached_threads = false;

struct Finisher {
  std::function<void()> finish;
  const Finisher* next = nullptr;
};
constinit std::atomic<const Finisher*> finishers = nullptr;

// They run on a fresh thread, since the main thread has by now destroyed the thread-local objects
// that drivers keep on it.
void run_finishers() try {
  std::thread([] {
    for (const Finisher* each = finishers; each != nullptr; each = each->next) each->finish();
  }).join();
} catch (const std::exception&) {
  return;
}

struct ExitWatch {
  ~ExitWatch() {
    if (!platform::is_main_thread()) return;
    exiting = true;
    if (wait_for_other_holds(kLongestWait) && finishers != nullptr) run_finishers();
  }
};

// Libraries make static objects as they go, so `atexit` may be too late. Thread-local objects are
// destroyed before all static ones.
bool watch_this_thread() {
  thread_local const ExitWatch watch;
  return true;
}

[[maybe_unused]] const bool kIsWatching = watch_this_thread();

}  // namespace

bool is_exiting() { return exiting; }

void stop_other_threads_at_exit() {
  stops_all_threads = true;
  watch_this_thread();
}

void stop_detached_threads_at_exit() { stops_detached_threads = true; }

bool is_stopped_by_exit() {
  return exiting && !platform::is_main_thread() &&
         (stops_all_threads || (stops_detached_threads && platform::is_detached_thread()));
}

void wait_for_exit() {
  for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
}

void fail_at_exit(std::string_view op, std::string_view library) {
  const AllowForks no_longer_in_a_step;
  if (platform::is_detached_thread()) wait_for_exit();
  fail<DeviceError>(
      "{}: it needs {}, which cannot be called while the process ends. Evaluate it before `main` "
      "returns.",
      op, library);
}

void call_before_exit(std::function<void()> finish) {
  auto* const added = new Finisher{std::move(finish), finishers};
  while (!finishers.compare_exchange_weak(added->next, added)) continue;
}

}  // namespace frit::runtime
