#pragma once

// Work that nothing waits for, such as compiling a kernel that the interpreter can run meanwhile.

#include <functional>

namespace frit::runtime {

/// Queues work for a thread of its own, which lives only while there is some. Forks and the exit
/// wait for the work under way, and what has not begun by the exit is dropped. It must not throw.
void run_in_background(std::function<void()> work);

/// Starts that thread if work is waiting without it, as after a fork. It is cheap otherwise.
void resume_background_work();

/// Waits until the queue is empty.
void finish_background_work();

}  // namespace frit::runtime
