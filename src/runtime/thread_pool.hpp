#pragma once

// The threads that help with parallel work. Each is started and woken only when it gets a part.

namespace frit::runtime {

inline constexpr int kMostThreads = 1024;

/// Calls `run(context, part)` for each part. Part 0 runs here, and part n is offered to the pool's
/// thread n. This thread takes back any part that has not begun when it is done with its own, so it
/// never waits for a thread that is asleep, busy or without a core. `run` must not throw.
void run_on_pool(int parts, void (*run)(void* context, int part), void* context);

}  // namespace frit::runtime
