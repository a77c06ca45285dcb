#pragma once

// LLVM and drivers destroy their static objects as the process ends, while other
// threads run on. So before any of that, the main thread waits for those that are under a
// `HoldOffForks`, as each step of an evaluation is. Their later steps keep away from the libraries,
// or do not begin.

#include <chrono>
#include <functional>
#include <string_view>

namespace frit::runtime {

/// Whether the main thread has begun to end the process. No library may be called from then on,
/// since its static objects may be gone by the time that a user's static destructor runs.
bool is_exiting();

/// For the main thread of a language, such as Python, that abandons its other threads at exit.
void stop_other_threads_at_exit();

/// For a GPU, which cannot do without its driver. Other threads go on, since a static object may
/// be about to join them.
void stop_detached_threads_at_exit();

/// Whether the calling thread must wait for the process to end, and begin no further step.
bool is_stopped_by_exit();
[[noreturn]] void wait_for_exit();

/// For a step that was planned for a library before the exit began. It throws `DeviceError`, except
/// on a detached thread, where that would abort the process. Such a thread waits for the end.
[[noreturn]] void fail_at_exit(std::string_view op, std::string_view library);

/// `finish` is called at exit, once the other threads have ended their steps.
void call_before_exit(std::function<void()> finish);

/// Waits for a moment at which no other thread is under a `HoldOffForks`, and says whether it came.
bool wait_for_other_holds(std::chrono::seconds longest);

}  // namespace frit::runtime
