#include "runtime/fork.hpp"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

namespace frit::runtime {

/// They have no one order, so they are taken all together or not at all.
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
constinit std::atomic<int> waiting_forks = 0;
thread_local int own_holds = 0;
thread_local bool has_all_mutexes = false;

void nap() { std::this_thread::sleep_for(std::chrono::microseconds(50)); }

void begin_hold() {
  for (++holding_threads; waiting_forks > 0; ++holding_threads) {
    --holding_threads;
    while (waiting_forks > 0) nap();
  }
}

int own_share() { return own_holds > 0 ? 1 : 0; }

void before_fork() {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(10);
  ++waiting_forks;
  for (;; nap()) {
    has_all_mutexes = holding_threads == own_share() && all_mutexes.try_lock();
    if (has_all_mutexes || Clock::now() > deadline) return;
  }
}

void in_parent() {
  if (has_all_mutexes) all_mutexes.unlock_up_to(nullptr);
  --waiting_forks;
}

void in_child() {
  in_parent();
  waiting_forks = 0;
  holding_threads = own_share();
}

[[maybe_unused]] const int kRegistered = pthread_atfork(before_fork, in_parent, in_child);

}  // namespace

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
