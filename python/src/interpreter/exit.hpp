#pragma once

// Once the interpreter has begun to end, CPython before 3.14 ends a daemon thread that asks for the
// GIL by unwinding its stack. Destructors would then use Python without the GIL, so such a thread
// waits for the process to end instead.

#include "module.hpp"

namespace frit::python {

[[noreturn]] void wait_for_exit();

/// Any thread may ask at any time, even after the interpreter has gone.
bool has_gil();

/// Takes the GIL for the thread that has this state.
void restore_thread(PyThreadState* state);

/// Python code gives up the GIL and asks for it again as it runs.
nb::object call_with_tuple(nb::handle function, const nb::tuple& arguments);

/// Calls a function of the user's.
template <typename... Arguments>
nb::object call_python(nb::handle function, const Arguments&... arguments) {
  return call_with_tuple(function, nb::make_tuple<nb::rv_policy::copy>(arguments...));
}

}  // namespace frit::python
