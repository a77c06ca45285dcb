#include "interpreter/exit.hpp"

#include <chrono>
#include <thread>

#include "conversion/errors.hpp"

namespace frit::python {
namespace {

/// `work` is a call of CPython's, which throws nothing. It is not inlined, since a compiler may
/// drop destructors within a function that is `noexcept`.
[[gnu::noinline]] void or_wait_for_exit(const auto& work) {
  struct Guard {
    ~Guard() {
      if (!has_returned) wait_for_exit();
    }
    bool has_returned = false;
  } guard;
  work();
  guard.has_returned = true;
}

}  // namespace

void wait_for_exit() {
  for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
}

// After the interpreter has dropped its thread states, `PyGILState_Check` is true on every thread.
// The state is tested second, so that this also holds if that happens between the two calls.
bool has_gil() { return PyGILState_Check() != 0 && PyGILState_GetThisThreadState() != nullptr; }

void restore_thread(PyThreadState* state) {
  if (state == nullptr) wait_for_exit();
  or_wait_for_exit([&] { PyEval_RestoreThread(state); });
}

nb::object call_with_tuple(nb::handle function, const nb::tuple& arguments) {
  PyObject* result = nullptr;
  or_wait_for_exit([&] { result = PyObject_CallObject(function.ptr(), arguments.ptr()); });
  return checked(result);
}

}  // namespace frit::python
