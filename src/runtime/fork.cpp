#include "runtime/fork.hpp"

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

#include "platform/process.hpp"
#include "runtime/exit.hpp"

namespace frit::runtime {

/// The mutexes have no common locking order, so they are locked all together or not at all.
class AllMutexes {
 public:
  void add(Mutex& mutex) {
    const std::lock_guard lock(list_);
    mutex.next_ = std::exchange(first_, &mutex);
    if (mutex.next_ != nullptr) mutex.next_->previous_ = &mutex;
  }

  void remove(Mutex& mutex) {
    const std::lock_guard lock(list_);
    (mutex.previous_ != nullptr ? mutex.previous_->next_ : first_) = mutex.next_;
    if (mutex.next_ != nullptr) mutex.next_->previous_ = mutex.previous_;
  }

  bool try_lock() {
    list_.lock();
    Mutex* each = first_;
    while (each != nullptr && each->try_lock()) each = each->next_;
    if (each != nullptr) unlock_up_to(each);
    return each == nullptr;
  }

  void unlock_up_to(const Mutex* end) {
    for (Mutex* each = first_; each != end; each = each->next_) each->unlock();
    list_.unlock();
  }

 private:
  std::mutex list_;
  Mutex* first_ = nullptr;
};

namespace {

constinit AllMutexes all_mutexes;
constinit std::atomic<int> holding_threads = 0;
/// While a fork or the exit waits, no new hold begins.
constinit std::atomic<int> waiters = 0;
thread_local int own_holds = 0;
thread_local bool has_all_mutexes = false;

void nap() { std::this_thread::sleep_for(std::chrono::microseconds(50)); }

void begin_hold() {
  for (++holding_threads; waiters > 0; ++holding_threads) {
    --holding_threads;
    while (waiters > 0) nap();
  }
  if (!is_stopped_by_exit()) return;
  --holding_threads;
  wait_for_exit();
}

int own_share() { return own_holds > 0 ? 1 : 0; }

bool wait_at_most(std::chrono::seconds longest, bool (*is_ready)()) {
  using Clock = std::chrono::steady_clock;
  for (const Clock::time_point deadline = Clock::now() + longest; !is_ready(); nap()) {
    if (Clock::now() > deadline) return false;
  }
  return true;
}

bool is_alone() { return holding_threads == own_share(); }

void before_fork() {
  ++waiters;
  has_all_mutexes =
      wait_at_most(std::chrono::seconds(10), [] { return is_alone() && all_mutexes.try_lock(); });
}

void in_parent() {
  if (has_all_mutexes) all_mutexes.unlock_up_to(nullptr);
  --waiters;
}

void in_child() {
  in_parent();
  waiters = 0;
  holding_threads = own_share();
}

[[maybe_unused]] const bool kRegistered = platform::on_fork(before_fork, in_parent, in_child);

}  // namespace

bool wait_for_other_holds(std::chrono::seconds longest) {
  ++waiters;
  const bool have_ended = wait_at_most(longest, is_alone);
  --waiters;
  return have_ended;
}

Mutex::Mutex() { all_mutexes.add(*this); }
Mutex::~Mutex() { all_mutexes.remove(*this); }

HoldOffForks::HoldOffForks() : depth_(own_holds) {
  if (depth_++ == 0) begin_hold();
}

HoldOffForks::~HoldOffForks() {
  if (--depth_ == 0) --holding_threads;
}

AllowForks::AllowForks() : depth_before_(std::exchange(own_holds, 0)) {
  if (depth_before_ > 0) --holding_threads;
}

AllowForks::~AllowForks() {
  if (depth_before_ > 0) begin_hold();
  own_holds = depth_before_;
}

}  // namespace frit::runtime
