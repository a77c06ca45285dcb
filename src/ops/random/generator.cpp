// Where streams of random numbers come from.

#include <mutex>
#include <random>

#include "frit/random.hpp"
#include "internal/seeds.hpp"
#include "platform/process.hpp"
#include "runtime/fork.hpp"

namespace frit::random {
namespace {

/// That of the child which this thread is forking.
thread_local std::uint64_t child_seed = 0;

std::uint64_t seed_from_system() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>()(source);
}

}  // namespace

struct Generator::Stream {
  runtime::Mutex mutex;
  State state;
  /// How many children have been forked at this state. It starts again whenever the stream moves,
  /// so a run that resumes from a saved state has the same children.
  std::uint64_t forks = 0;

  /// That of the default generator, from the time when it is made.
  [[gnu::visibility("hidden")]] static inline Stream* shared = nullptr;

  static void before_fork() {
    const std::lock_guard lock(shared->mutex);
    child_seed =
        internal::derived_seed(internal::StreamUser::kForkedChild,
                               {shared->state.seed, shared->state.counter, shared->forks++});
  }

  // The child has one thread, and so needs no lock.
  static void in_child() {
    shared->state = {.seed = child_seed};
    shared->forks = 0;
  }
};

Generator::Generator(std::uint64_t seed) : stream_(std::make_shared<Stream>()) {
  stream_->state.seed = seed;
}

Generator::Generator() : Generator(seed_from_system()) {}

State Generator::state() const {
  const std::lock_guard lock(stream_->mutex);
  return stream_->state;
}

void Generator::set_state(const State& state) {
  const std::lock_guard lock(stream_->mutex);
  stream_->state = state;
  stream_->forks = 0;
}

State Generator::advance(std::uint64_t count) {
  const std::lock_guard lock(stream_->mutex);
  const State before = stream_->state;
  stream_->state.counter += count;
  if (count > 0) stream_->forks = 0;
  return before;
}

// Handlers that are registered later run earlier before a fork, so `before_fork` has its turn
// before the runtime's takes every mutex.
Generator default_generator() {
  using Stream = Generator::Stream;
  static const Generator* kDefault = [] {
    const auto* const generator = new Generator;  // Threads may still draw at exit.
    Stream::shared = generator->stream_.get();
    platform::on_fork(Stream::before_fork, nullptr, Stream::in_child);
    return generator;
  }();
  return *kDefault;
}

void seed(std::uint64_t value) { default_generator().set_state({.seed = value}); }

}  // namespace frit::random
