#include "frit/evaluation.hpp"

#include <nanobind/stl/string.h>

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "bindings/quantized.hpp"
#include "conversion/arguments.hpp"
#include "interpreter/gil.hpp"

namespace frit::python {
namespace {

/// The tensor that holds the object's values, or null. What is quantised is not decoded.
const Tensor* storage_of(nb::handle object) {
  const Tensor* const tensor = tensor_in(object);
  if (tensor != nullptr && Py_TYPE(object.ptr()) != parameter_class) return tensor;
  const QuantizedTensor* const blocks = blocks_in(object);
  return blocks != nullptr ? &blocks->bytes() : tensor;
}

/// Collects the tensors in nested lists, tuples and dicts. It skips numbers, strings and `None`.
void find_tensors(std::string_view op, nb::handle object, std::vector<Tensor>& found,
                  int depth = 0) {
  constexpr int kDeepest = 256;
  if (depth == kDeepest) fail<ValueError>("{}: a container nests too deeply, or holds itself.", op);
  if (const Tensor* tensor = storage_of(object)) {
    found.push_back(*tensor);
  } else if (is_list_or_tuple(object)) {
    for (const nb::handle item : object) find_tensors(op, item, found, depth + 1);
  } else if (PyDict_Check(object.ptr())) {
    find_tensors(op, nb::borrow<nb::dict>(object).values(), found, depth);
  } else if (!object.is_none() && !PyUnicode_Check(object.ptr()) && !is_tensor_like(object)) {
    fail<TypeError>(
        "{}: expected tensors, or lists, tuples and dicts of them, but got an object of type {}.",
        op, class_of(object));
  }
}

void eval_objects(std::span<PyObject* const> objects) {
  if (const Tensor* only = objects.size() == 1 ? storage_of(objects[0]) : nullptr)
    return without_gil([held = *only] { eval(held); });
  if (objects.size() == 1 && PyTuple_CheckExact(objects[0])) {
    objects = {PySequence_Fast_ITEMS(objects[0]), nb::len(objects[0])};
  }
  // A few tensors, bare or in one tuple, need no allocation.
  std::array<Tensor, 8> held;
  std::array<const Tensor*, held.size()> few{};
  std::size_t count = 0;
  for (; count < objects.size() && count < few.size(); ++count) {
    const Tensor* tensor = storage_of(objects[count]);
    if (tensor == nullptr) break;
    held[count] = *tensor;
    few[count] = &held[count];
  }
  if (count == objects.size()) return without_gil([&] { eval(std::span(few).first(count)); });
  std::vector<Tensor> found;
  for (PyObject* object : objects) find_tensors("eval", object, found);
  without_gil([&] { eval(found); });
}

PyObject* eval_fastcall(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
  return guarded([&] {
    eval_objects({arguments, static_cast<std::size_t>(count)});
    return nb::none();
  });
}

// On CPython's own interface, since nanobind would pack the arguments into a tuple.
void bind_eval(nb::module_& module) {
  static PyMethodDef method{
      "eval", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(eval_fastcall)),
      METH_FASTCALL,
      "eval(*tensors)\n--\n\n"
      "Computes the tensors now, in one plan. They may be in nested lists, tuples and dicts.\n"
      "Reading a value does this by itself."};
  module.attr("eval") =
      checked(PyCFunction_NewEx(&method, module.ptr(), module.attr("__name__").ptr()));
}

std::string explain_objects(const nb::args& objects) {
  std::vector<Tensor> found;
  find_tensors("explain", objects, found);
  return without_gil([&] { return explain(found); });
}

void bind_stats(nb::module_& module) {
  nb::class_<Stats>(module, "Stats", nb::is_final(), "Counters for the whole process.")
      .def_ro("launches", &Stats::launches,
              "Steps run. A kernel, a library call or a reduction in several stages is one.")
      .def_ro("matmuls", &Stats::matmuls, "Those launches that were matmuls.")
      .def_ro("compilations", &Stats::compilations,
              "Kernels lowered to IR for the first time, on any tier.")
      .def_ro("native_compilations", &Stats::native_compilations,
              "Kernels built into machine code, not counting those from the disk cache.")
      .def_ro("plans", &Stats::plans, "Plans made. Work that repeats finds its plan in a cache.")
      .def_ro("bytes_in_use", &Stats::bytes_in_use, "The bytes allocated for live tensors.")
      .def_ro("peak_bytes", &Stats::peak_bytes,
              "The most that `bytes_in_use` has been since the start or `reset_peak_bytes`.")
      .def("__repr__", [](const Stats& self) {
        return fmt::format(
            "Stats(launches={}, matmuls={}, compilations={}, native_compilations={}, "
            "bytes_in_use={}, peak_bytes={}, plans={})",
            self.launches, self.matmuls, self.compilations, self.native_compilations,
            self.bytes_in_use, self.peak_bytes, self.plans);
      });
  module.def("stats", stats, "The counters as they stand.");
  module.def("reset_peak_bytes", reset_peak_bytes, "Lowers `peak_bytes` to the bytes now in use.");
}

}  // namespace

void bind_evaluation(nb::module_& module) {
  bind_eval(module);
  bind_stats(module);
  module.def("explain", explain_objects, nb::sig("def explain(*tensors: object) -> str"),
             "The steps that `eval` would run, as text for people to read. Nothing is computed.");
  module.def(
      "clear_cache", [] { without_gil(clear_cache); },
      "Gives the memory that frit keeps for reuse back to the system, on every device. That also\n"
      "happens by itself to memory that has been idle for some 19,000 evaluations.");
  module.def(
      "info", [] { return without_gil(info); },
      "The version, vector width and threads, and each back end and library as found or\n"
      "missing.");
}

}  // namespace frit::python
