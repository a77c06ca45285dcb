// A tensor's memory, lent for reading by the buffer protocol.

#include <cstdint>
#include <exception>
#include <memory>
#include <vector>

#include "conversion/arguments.hpp"
#include "frit/memory.hpp"
#include "internal/mutation.hpp"
#include "interpreter/gil.hpp"

namespace frit::python {
namespace {

/// What a `Py_buffer` points into.
struct ExportedBuffer {
  Memory memory{};
  std::vector<Py_ssize_t> shape{};
  std::vector<Py_ssize_t> byte_strides{};
  const char* format = nullptr;
};

/// The dtype's code in the `struct` module.
const char* format_of(DType dtype) {
  constexpr bool kLongIs64Bits = sizeof(long) == 8;  // If so, NumPy's int64 is `long`.
  switch (dtype) {
    case bool_: return "?";
    case int8: return "b";
    case int16: return "h";
    case int32: return "i";
    case int64: return kLongIs64Bits ? "l" : "q";
    case uint8: return "B";
    case uint16: return "H";
    case uint32: return "I";
    case uint64: return kLongIs64Bits ? "L" : "Q";
    case float16: return "e";
    case float32: return "f";
    case float64: return "d";
    case complex64: return "Zf";
    case complex128: return "Zd";
    case bfloat16: break;
  }
  fail<TypeError>(
      "buffer: NumPy and the buffer protocol have no {}. Convert the tensor first: frit.astype(x, "
      "frit.float32) loses nothing.",
      dtype);
}

std::unique_ptr<ExportedBuffer> lend_buffer(const Tensor& x, bool contiguous) {
  auto exported = std::make_unique<ExportedBuffer>();
  exported->format = format_of(x.dtype());
  exported->memory =
      without_gil([x, contiguous] { return contiguous ? compact_memory_of(x) : memory_of(x); });
  const Memory& memory = exported->memory;
  exported->shape.assign(memory.shape.begin(), memory.shape.end());
  const auto size = static_cast<std::int64_t>(size_of(memory.dtype));
  for (const std::int64_t stride : memory.strides) exported->byte_strides.push_back(size * stride);
  return exported;
}

/// What a signal's handler raised during a request, until Python runs its next instruction. NumPy
/// hides that error, and goes straight on to `__array__`.
thread_local PyObject* hidden_interrupt = nullptr;

void keep_interrupt(const nb::python_error& error) {
  const auto forget = [](void*) {
    Py_CLEAR(hidden_interrupt);
    return 0;
  };
  if (Py_AddPendingCall(forget, nullptr) == 0)
    Py_XSETREF(hidden_interrupt, error.value().inc_ref().ptr());
}

int refuse(const char* reason) {
  PyErr_SetString(PyExc_BufferError, reason);
  return -1;
}

int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  const auto asks = [flags](int request) { return (flags & request) == request; };
  const Tensor& x = *nb::inst_ptr<Tensor>(self);
  *view = {};
  if (asks(PyBUF_WRITABLE)) return refuse("tensors may share memory, so it is read-only.");
  std::unique_ptr<ExportedBuffer> exported;
  try {
    frit::internal::check_exportable("buffer", x);
    // A copy would look like shared memory. NumPy falls back to `__array__`, which may copy.
    if (x.device() != host()) {
      return refuse("a GPU's memory cannot be lent. Call to_device(\"cpu\") on the tensor first.");
    }
    if (asks(PyBUF_F_CONTIGUOUS) && x.ndim() > 1) return refuse("a tensor is not column-major.");
    exported = lend_buffer(x, !asks(PyBUF_STRIDES) || asks(PyBUF_C_CONTIGUOUS) ||
                                  asks(PyBUF_F_CONTIGUOUS) || asks(PyBUF_ANY_CONTIGUOUS));
  } catch (nb::python_error& error) {
    keep_interrupt(error);
    error.restore();
    return -1;
  } catch (const std::exception&) {
    set_python_error();
    return -1;
  }
  // An empty tensor may have no memory, but NumPy reads a null pointer as "allocate it yourself".
  const void* data = exported->memory.data != nullptr ? exported->memory.data : exported.get();
  view->buf = const_cast<void*>(data);
  view->obj = Py_NewRef(self);
  view->itemsize = static_cast<Py_ssize_t>(size_of(x.dtype()));
  view->len = x.size() * view->itemsize;
  view->readonly = 1;
  view->ndim = asks(PyBUF_ND) ? static_cast<int>(x.ndim()) : 1;
  if (asks(PyBUF_FORMAT)) view->format = const_cast<char*>(exported->format);
  if (asks(PyBUF_ND)) view->shape = exported->shape.data();
  if (asks(PyBUF_STRIDES)) view->strides = exported->byte_strides.data();
  view->internal = exported.release();
  return 0;
}

void release_buffer(PyObject* /*self*/, Py_buffer* view) {
  delete static_cast<ExportedBuffer*>(view->internal);
}

}  // namespace

void raise_hidden_interrupt() {
  if (hidden_interrupt == nullptr) return;
  const nb::object error = nb::steal(std::exchange(hidden_interrupt, nullptr));
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

std::vector<PyType_Slot> buffer_slots() {
  return {slot(Py_bf_getbuffer, get_buffer), slot(Py_bf_releasebuffer, release_buffer)};
}

}  // namespace frit::python
