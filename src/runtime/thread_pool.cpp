#include "runtime/thread_pool.hpp"

#include <array>
#include <atomic>
#include <bit>
#include <bitset>
#include <condition_variable>
#include <mutex>
#include <new>
#include <thread>

#include "platform/process.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/spin.hpp"

namespace frit::runtime {
namespace {

struct Job {
  void (*run)(void* context, int part);
  void* context;
};

/// A job is offered, and then either begun by the worker or taken back by its owner.
class alignas(128) Worker {
 public:
  explicit Worker(int part) : part_(part) {}

  /// Without a thread it still works, since all that it is offered is taken back.
  void start() noexcept try { std::thread(&Worker::serve, this).detach(); } catch (...) {
    return;
  }

  bool offer(const Job& job) {
    std::uintptr_t idle = 0;
    if (!state_.compare_exchange_strong(idle, offered(job))) return false;
    if (is_asleep_) wake();
    return true;
  }

  bool take_back(const Job& job) {
    std::uintptr_t expected = offered(job);
    return state_.load(std::memory_order_relaxed) == expected &&
           state_.compare_exchange_strong(expected, 0);
  }

  bool is_running(const Job& job) const { return state_ == (offered(job) | kBegun); }

 private:
  static constexpr std::uintptr_t kBegun = 1;
  static std::uintptr_t offered(const Job& job) { return reinterpret_cast<std::uintptr_t>(&job); }

  [[noreturn]] void serve() {
    const StandardFloatMode mode;
    for (;;) {
      std::uintptr_t seen = 0;
      if (!spin_until([&] { return (seen = state_) != 0; })) {
        sleep();
      } else if (state_.compare_exchange_strong(seen, seen | kBegun)) {
        const Job& job = *std::bit_cast<const Job*>(seen);
        job.run(job.context, part_);
        state_.store(0, std::memory_order_release);
      }
    }
  }

  void sleep() {
    std::unique_lock lock(mutex_);
    is_asleep_ = true;
    woken_.wait(lock, [&] { return !is_asleep_ || state_ != 0; });
    is_asleep_ = false;
  }

  void wake() {
    {
      const std::lock_guard lock(mutex_);
      is_asleep_ = false;
    }
    woken_.notify_one();
  }

  /// 0, or a job's address.
  std::atomic<std::uintptr_t> state_ = 0;
  std::atomic<bool> is_asleep_ = false;
  int part_;
  std::mutex mutex_;
  std::condition_variable woken_;
};

/// By part. They are never destroyed, so static destructors can still use them.
constinit std::array<std::atomic<Worker*>, kMostThreads> workers{};

// A fork does not copy their threads.
[[maybe_unused]] const bool kForgetsWorkers = platform::on_fork(nullptr, nullptr, [] {
  for (std::atomic<Worker*>& each : workers) each = nullptr;
});

/// Null if there is no memory for it.
Worker* worker_for(int part) {
  Worker* known = workers[part].load(std::memory_order_acquire);
  if (known != nullptr) return known;
  auto* const made = new (std::nothrow) Worker(part);
  if (made == nullptr || !workers[part].compare_exchange_strong(known, made)) {
    delete made;
    return known;
  }
  made->start();
  return made;
}

}  // namespace

void run_on_pool(int parts, void (*run)(void* context, int part), void* context) {
  const Job job{run, context};
  std::bitset<kMostThreads> is_offered;
  for (int part = 1; part < parts; ++part) {
    Worker* const worker = worker_for(part);
    is_offered[part] = worker != nullptr && worker->offer(job);
  }
  for (int part = 0; part < parts; ++part) {
    if (!is_offered[part] || workers[part].load()->take_back(job)) run(context, part);
  }
  for (int part = 1; part < parts; ++part) {
    if (is_offered[part]) wait_until([&] { return !workers[part].load()->is_running(job); });
  }
}

}  // namespace frit::runtime
