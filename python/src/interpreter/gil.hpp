#pragma once

#include <memory>

#include "frit/tensor.hpp"
#include "module.hpp"

namespace frit::python {

/// While one is alive, other Python threads run. In a process with no other Python thread it keeps
/// the GIL, since handing that over costs as much as a small kernel's arithmetic.
class AllowThreads {
 public:
  AllowThreads();
  ~AllowThreads();
  AllowThreads(const AllowThreads&) = delete;
  AllowThreads& operator=(const AllowThreads&) = delete;

 private:
  PyThreadState* released_ = nullptr;
};

/// While one is alive, this thread has the GIL.
class TakeGil {
 public:
  TakeGil();
  ~TakeGil() { PyGILState_Release(before_); }
  TakeGil(const TakeGil&) = delete;
  TakeGil& operator=(const TakeGil&) = delete;

 private:
  PyGILState_STATE before_;
};

/// Calls `work`, which touches nothing of Python's, under `AllowThreads`. It must have its own
/// handle on a tensor from a Python object, since another thread may assign to that object.
template <typename Work>
auto without_gil(const Work& work) {
  const AllowThreads allow_threads;
  return work();
}

/// Lets other threads run during the evaluations that the laziness limit starts, and lets Ctrl-C
/// stop any evaluation between two steps.
void join_evaluations();

/// While one is alive, the laziness limit keeps the GIL on this thread.
struct KeepGil {
  KeepGil();
  ~KeepGil();
  KeepGil(const KeepGil&) = delete;
  KeepGil& operator=(const KeepGil&) = delete;
};

/// Takes the old value of an object that is assigned to. It is kept for as long as another thread
/// may be in the middle of an operation on it. No other thread may run between this and the
/// assignment, so convert all arguments first: a conversion may release the GIL.
void retire(Tensor old);

/// Holds something that only a thread with the GIL may destroy, for owners that frit drops at any
/// time. The result never waits for the GIL: its holder might be waiting for one of frit's locks.
std::shared_ptr<const void> droppable_without_gil(std::shared_ptr<const void> object);

}  // namespace frit::python
