#include "runtime/exit.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

namespace frit::runtime {
namespace {

constinit std::atomic<bool> exiting = false;

bool is_main_thread() {
#if defined(__APPLE__)
  return pthread_main_np() != 0;
#else
  return syscall(SYS_gettid) == getpid();
#endif
}

struct ExitWatch {
  ~ExitWatch() {
    if (is_main_thread()) exiting = true;
  }
};

// Libraries make static objects as they go, so `atexit` may be too late. Thread-local objects go
// before them all.
[[maybe_unused]] const bool kIsWatching = [] {
  thread_local const ExitWatch watch;
  return true;
}();

}  // namespace

bool is_exiting() { return exiting.load(std::memory_order_relaxed); }

}  // namespace frit::runtime
