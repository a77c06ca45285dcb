#include "runtime/exit.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <utility>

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

bool is_main_thread() {
#if defined(__APPLE__)
  return pthread_main_np() != 0;
#else
  return syscall(SYS_gettid) == getpid();
#endif
}

bool is_detached_thread() {
  int state = PTHREAD_CREATE_JOINABLE;
#if defined(__linux__)
  if (pthread_attr_t attributes; pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getdetachstate(&attributes, &state);
    pthread_attr_destroy(&attributes);
  }
#endif
  return state == PTHREAD_CREATE_DETACHED;
}

void* run_finishers(void* /*unused*/) {
  for (const Finisher* each = finishers; each != nullptr; each = each->next) each->finish();
  return nullptr;
}

struct ExitWatch {
  ~ExitWatch() {
    if (!is_main_thread()) return;
    exiting = true;
    if (!wait_for_other_holds(kLongestWait) || finishers == nullptr) return;
    // A driver's thread-local objects on this thread are younger than this one, and so are gone.
    if (pthread_t thread{}; pthread_create(&thread, nullptr, run_finishers, nullptr) == 0)
      pthread_join(thread, nullptr);
  }
};

// Libraries make static objects as they go, so `atexit` may be too late. Thread-local objects go
// before them all.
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
  return exiting && !is_main_thread() &&
         (stops_all_threads || (stops_detached_threads && is_detached_thread()));
}

void call_before_exit(std::function<void()> finish) {
  auto* const added = new Finisher{std::move(finish), finishers};
  while (!finishers.compare_exchange_weak(added->next, added)) continue;
}

}  // namespace frit::runtime
