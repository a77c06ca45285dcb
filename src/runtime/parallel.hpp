#pragma once

// All of frit's parallelism goes through here, on OpenMP's pool, which libraries share.

#include <atomic>
#include <cstdint>

namespace frit::runtime {

/// The most threads that a `parallel_for` from here may use.
int thread_count();

/// How many threads are worth using for work that would take one thread about that long.
int threads_for(double nanoseconds);

/// While one is alive, libraries called from this thread stay on it.
class SingleThreaded {
 public:
  SingleThreaded();
  ~SingleThreaded();
  SingleThreaded(const SingleThreaded&) = delete;
  SingleThreaded& operator=(const SingleThreaded&) = delete;

 private:
  int threads_before_;
};

void parallel_for(int parts, void (*run)(const void* context, int part), const void* context);

/// Calls `body(part)` for each part, on a thread of its own if there are enough. The same part goes
/// to the same thread each time, so it finds its data in that core's cache. If a part throws, the
/// first error is thrown again here.
template <typename Body>
void parallel_for(int parts, const Body& body) {
  if (parts == 1) return body(0);
  parallel_for(
      parts, [](const void* context, int part) { (*static_cast<const Body*>(context))(part); },
      &body);
}

/// Where part `part` of `parts` begins, if `count` items are shared out in multiples of `grain`.
std::int64_t share_begin(std::int64_t count, std::int64_t grain, int part, int parts);

/// Calls `body(begin, end)` on shares of `count` items, in multiples of `grain`. If their times are
/// `uneven`, there are many shares, and each thread takes the next when it is free.
template <typename Body>
void share_out(std::int64_t count, std::int64_t grain, int threads, bool uneven, const Body& body) {
  if (threads == 1) return body(0, count);
  constexpr int kUnevenSharesPerThread = 32;
  const int shares = uneven ? kUnevenSharesPerThread * threads : threads;
  std::atomic<int> next = threads;
  parallel_for(threads, [&](int own) {
    for (int share = own; share < shares; share = uneven ? next++ : shares) {
      const std::int64_t begin = share_begin(count, grain, share, shares);
      const std::int64_t end = share_begin(count, grain, share + 1, shares);
      if (begin < end) body(begin, end);
    }
  });
}

}  // namespace frit::runtime
