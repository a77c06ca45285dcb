#pragma once

#include <exception>

#include "base/error.hpp"
#include "module.hpp"

namespace frit::python {

/// Makes frit's exceptions reach Python as the classes in `frit.errors`.
void register_errors();

/// Turns the exception being handled into Python's pending error.
void set_python_error() noexcept;

/// Runs `body` for a function that CPython calls directly, and so reports errors by a null result.
template <typename Body>
PyObject* guarded(Body body) {
  try {
    return body().release().ptr();
  } catch (const std::exception&) {
    set_python_error();
    return nullptr;
  }
}

/// The name of an object's class, for messages.
inline const char* class_of(nb::handle object) { return Py_TYPE(object.ptr())->tp_name; }

/// Takes over a new reference from CPython, or throws the error that a null one stands for.
inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace frit::python
