#include "conversion/errors.hpp"

#include <cstring>
#include <exception>
#include <new>

#include "interpreter/exit.hpp"

namespace frit::python {
namespace {

void raise(const char* class_name, const char* message) noexcept {
  // Where a step fails, it leaves its own error pending.
  const nb::object errors = nb::steal(PyImport_ImportModule("frit.errors"));
  if (!errors.is_valid()) return;
  const nb::object type = nb::steal(PyObject_GetAttrString(errors.ptr(), class_name));
  if (!type.is_valid()) return;
  // A message may quote a path or a file's content, which need not be UTF-8.
  const nb::object text = nb::steal(PyUnicode_DecodeUTF8(
      message, static_cast<Py_ssize_t>(std::strlen(message)), "backslashreplace"));
  if (text.is_valid()) PyErr_SetObject(type.ptr(), text.ptr());
}

/// Lets exceptions other than frit's pass.
void translate(const std::exception_ptr& exception, void* /*payload*/) {
  // It is none of C++'s if CPython is ending the thread.
  if (exception == nullptr) wait_for_exit();
  try {
    std::rethrow_exception(exception);
  } catch (const AxisError& error) {
    raise("AxisError", error.what());
  } catch (const BufferError& error) {
    raise("BufferError", error.what());
  } catch (const LinAlgError& error) {
    raise("LinAlgError", error.what());
  } catch (const ValueError& error) {
    raise("ValueError", error.what());
  } catch (const TypeError& error) {
    raise("TypeError", error.what());
  } catch (const IndexError& error) {
    raise("IndexError", error.what());
  } catch (const MemoryError& error) {
    raise("MemoryError", error.what());
  } catch (const OSError& error) {
    raise("OSError", error.what());
  } catch (const DeviceError& error) {
    raise("DeviceError", error.what());
  } catch (const Error& error) {
    raise("Error", error.what());
  } catch (const std::bad_alloc&) {
    raise("MemoryError", "the system is out of memory.");
  }
}

}  // namespace

void register_errors() { nb::register_exception_translator(translate); }

void set_python_error() noexcept {
  try {
    translate(std::current_exception(), nullptr);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

}  // namespace frit::python
