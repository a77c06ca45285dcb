#include "runtime/background.hpp"

#include <atomic>
#include <deque>
#include <thread>
#include <utility>

#include "platform/process.hpp"
#include "runtime/exit.hpp"
#include "runtime/fork.hpp"
#include "runtime/spin.hpp"

namespace frit::runtime {
namespace {

struct Backlog {
  Mutex mutex;
  std::deque<std::function<void()>> waiting;
};

Backlog& backlog() {
  static auto* const instance = new Backlog();
  return *instance;
}

constinit std::atomic<bool> has_server = false;

[[maybe_unused]] const bool kForgetsServer =
    platform::on_fork(nullptr, nullptr, [] { has_server = false; });

/// Null if there is none, and the thread must then end.
std::function<void()> take_work() {
  const std::lock_guard lock(backlog().mutex);
  std::deque<std::function<void()>>& waiting = backlog().waiting;
  has_server = !waiting.empty() && !is_exiting();
  if (!has_server) return nullptr;
  std::function<void()> work = std::move(waiting.front());
  waiting.pop_front();
  return work;
}

void serve_backlog() {
  for (;;) {
    const HoldOffForks hold;
    const std::function<void()> work = take_work();
    if (!work) return;
    work();
  }
}

}  // namespace

void run_in_background(std::function<void()> work) {
  {
    const std::lock_guard lock(backlog().mutex);
    backlog().waiting.push_back(std::move(work));
  }
  resume_background_work();
}

void resume_background_work() {
  if (has_server) return;
  const std::lock_guard lock(backlog().mutex);
  if (backlog().waiting.empty() || has_server.exchange(true)) return;
  try {
    std::thread(serve_backlog).detach();
  } catch (const std::exception&) {
    has_server = false;  // A later call tries again.
  }
}

void finish_background_work() {
  resume_background_work();
  wait_until([] { return !has_server; });
}

}  // namespace frit::runtime
