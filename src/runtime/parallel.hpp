#pragma once

// All of frit's parallelism goes through here.

#include <algorithm>
#include <cstdint>

#include "base/function_ref.hpp"

namespace frit::runtime {

/// The most threads that work from here may use. Inside a part or a piece, it is 1.
int thread_count();

/// How many threads are worth using for work that would take one thread about that long.
int threads_for(double nanoseconds);

/// Calls `body(part)` for each part, on a thread of its own if there are enough. As a rule the same
/// part goes to the same thread each time, so it finds its data in that core's cache. If a part
/// throws, the first error is thrown again here.
void parallel_for(int parts, FunctionRef<void(int)> body);

/// Calls `body(piece)` for each piece. Each thread starts on a range of its own, and then helps
/// with the others. Under `Interruptible`, long work pauses now and then between pieces.
void for_pieces(std::int64_t count, int threads, FunctionRef<void(std::int64_t)> body);

/// While one is alive, `for_pieces` on this thread calls `check` about ten times a second, with no
/// piece running and forks allowed. It may throw, to end the work. It may be null.
class Interruptible {
 public:
  explicit Interruptible(void (*check)());
  ~Interruptible();
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;

 private:
  void (*check_before_)();
};

/// Where part `part` of `parts` begins, if `count` items are shared out in multiples of `grain`.
/// The first part is among the largest, and those are spread evenly.
std::int64_t share_begin(std::int64_t count, std::int64_t grain, std::int64_t part,
                         std::int64_t parts);

/// Into how many shares to cut work that would take one thread that long. If its items' times are
/// `uneven`, there are many.
std::int64_t shares_for(double nanoseconds, int threads, bool uneven = false);

/// Calls `body(begin, end)` on so many shares of `count` items, in multiples of `grain`.
template <typename Body>
void share_out(std::int64_t count, std::int64_t grain, int threads, std::int64_t shares,
               const Body& body) {
  if (shares == 1) return body(0, count);
  shares = std::min(shares, (count - 1) / grain + 1);
  for_pieces(shares, threads, [&](std::int64_t share) {
    body(share_begin(count, grain, share, shares), share_begin(count, grain, share + 1, shares));
  });
}

/// The same for items that would take one thread that long in all.
template <typename Body>
void share_out(std::int64_t count, std::int64_t grain, double nanoseconds, const Body& body) {
  const int threads = threads_for(nanoseconds);
  share_out(count, grain, threads, shares_for(nanoseconds, threads), body);
}

}  // namespace frit::runtime
