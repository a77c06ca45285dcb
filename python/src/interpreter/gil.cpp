#include "interpreter/gil.hpp"

#include <chrono>
#include <mutex>
#include <vector>

#include "internal/hooks.hpp"
#include "interpreter/exit.hpp"

namespace frit::python {
namespace {

/// Objects that were dropped without the GIL, until a thread has it.
class Dropped {
 public:
  void add(std::shared_ptr<const void> object) {
    const std::scoped_lock lock(mutex_);
    objects_.push_back(std::move(object));
    // A non-Python thread never leaves an `AllowThreads`, so ask the main thread to clean up.
    if (objects_.size() == 1 && may_ask_) Py_AddPendingCall(destroy_all_of, this);
  }

  /// Comes before the interpreter begins to end, so that no request can overlap with that.
  void stop_asking() {
    const std::scoped_lock lock(mutex_);
    may_ask_ = false;
  }

  void destroy_all() {
    std::vector<std::shared_ptr<const void>> taken;  // Outlives the lock: destructors run Python.
    const std::scoped_lock lock(mutex_);
    taken.swap(objects_);
  }

 private:
  static int destroy_all_of(void* self) {
    static_cast<Dropped*>(self)->destroy_all();
    return 0;
  }

  std::mutex mutex_;
  std::vector<std::shared_ptr<const void>> objects_;
  bool may_ask_ = true;
};

Dropped& dropped() {
  static auto* const instance = new Dropped;  // Never destroyed: Python is gone by then.
  return *instance;
}

bool is_only_thread() {
  PyThreadState* self = PyThreadState_Get();
  return PyThreadState_Next(self) == nullptr &&
         PyInterpreterState_ThreadHead(PyThreadState_GetInterpreter(self)) == self;
}

using Clock = std::chrono::steady_clock;

thread_local int gil_keepers = 0;

// Both are guarded by the GIL.
int operations_paused = 0;
std::vector<Tensor>& retired() {
  static auto* const tensors = new std::vector<Tensor>();
  return *tensors;
}

/// While one is alive, a paused operation may hold references into its operands.
struct Pause {
  Pause() { ++operations_paused; }
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
  ~Pause() {
    if (--operations_paused == 0) std::exchange(retired(), {});
  }
};

void around_unasked(const std::function<void()>& evaluate) {
  if (!has_gil() || gil_keepers > 0) return evaluate();
  const Pause paused;
  without_gil(evaluate);
}

void run_signal_handlers() {
  const Pause paused;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

// Taking the GIL can mean waiting out another thread's time slice, so it is done seldom.
void between_steps() {
  constexpr std::chrono::milliseconds kInterval(50);
  thread_local Clock::time_point last_check;
  if (has_gil()) return run_signal_handlers();
  if (PyGILState_GetThisThreadState() == nullptr || Clock::now() - last_check < kInterval) return;
  const TakeGil gil;
  last_check = Clock::now();
  run_signal_handlers();
}

}  // namespace

AllowThreads::AllowThreads() : released_(is_only_thread() ? nullptr : PyEval_SaveThread()) {}

AllowThreads::~AllowThreads() {
  if (released_ == nullptr) return;
  restore_thread(released_);
  dropped().destroy_all();
}

// `PyGILState_Ensure` alone would make a new state in an interpreter that has just gone.
TakeGil::TakeGil() : before_(has_gil() ? PyGILState_LOCKED : PyGILState_UNLOCKED) {
  if (before_ == PyGILState_UNLOCKED) restore_thread(PyGILState_GetThisThreadState());
  PyGILState_Ensure();
}

KeepGil::KeepGil() { ++gil_keepers; }
KeepGil::~KeepGil() { --gil_keepers; }

void retire(Tensor old) {
  if (operations_paused > 0) retired().push_back(std::move(old));
}

std::shared_ptr<const void> droppable_without_gil(std::shared_ptr<const void> object) {
  const void* address = object.get();
  return {address, [held = std::move(object)](const void*) mutable {
            if (has_gil()) {
              held = nullptr;
            } else {
              dropped().add(std::move(held));
            }
          }};
}

void join_evaluations() {
  frit::internal::evaluation_hooks() = {around_unasked, between_steps};
  nb::module_::import_("atexit").attr("register")(
      nb::cpp_function([] { dropped().stop_asking(); }));
  Py_AtExit(frit::internal::stop_other_threads_at_exit);
}

}  // namespace frit::python
