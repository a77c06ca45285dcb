// pickle and copy. Pickles name `frit._core._unpickle` and its arguments, so neither may change.

#include <algorithm>
#include <cstring>
#include <string>

#include "conversion/arguments.hpp"
#include "frit/memory.hpp"
#include "internal/mutation.hpp"
#include "interpreter/gil.hpp"

namespace frit::python {
namespace {

constexpr std::string_view kPickle = "pickle";

nb::tuple reduce(const Tensor& x) {
  const Memory memory = without_gil([x] { return compact_memory_of(x); });
  const nb::bytes elements(x.size() == 0 ? "" : memory.data, x.size() * size_of(x.dtype()));
  return nb::make_tuple(
      nb::module_::import_("frit._core").attr("_unpickle"),
      nb::make_tuple(std::string(name_of(x.dtype())).c_str(), shape_tuple(memory.shape), elements,
                     to_string(x.device()).c_str()));
}

Tensor rebuild(nb::handle name, nb::handle extents, const nb::bytes& elements, nb::handle device) {
  const auto dtype = std::ranges::find(all_dtypes(), to_text(name), name_of);
  if (dtype == all_dtypes().end())
    fail<ValueError>("{}: frit has no dtype {}.", kPickle, to_text(name));
  const Shape shape = to_shape(kPickle, extents);
  if (zeros(shape, {*dtype, host()}).size() * size_of(*dtype) != elements.size())
    fail<ValueError>("{}: the bytes do not fit the shape {}.", kPickle, shape);
  return fill_from(shape, *dtype,
                   [&](std::span<std::byte> bytes) {
                     if (!bytes.empty()) std::memcpy(bytes.data(), elements.data(), bytes.size());
                   })
      .to_device(to_device(kPickle, device));
}

// On CPython's own interface, since pickle cannot find nanobind's functions by name.
PyObject* unpickle(PyObject* /*module*/, PyObject* arguments) {
  PyObject *name = nullptr, *shape = nullptr, *elements = nullptr, *device = nullptr;
  if (PyArg_ParseTuple(arguments, "UOSU", &name, &shape, &elements, &device) == 0) return nullptr;
  return guarded(
      [&] { return wrap(rebuild(name, shape, nb::borrow<nb::bytes>(elements), device)); });
}

}  // namespace

void bind_pickling(nb::module_& module) {
  static PyMethodDef method{"_unpickle", unpickle, METH_VARARGS, nullptr};
  module.attr("_unpickle") =
      checked(PyCFunction_NewEx(&method, module.ptr(), module.attr("__name__").ptr()));
  nb::borrow<nb::class_<Tensor>>(nb::type<Tensor>())
      .def("__reduce__", reduce, nb::sig("def __reduce__(self) -> tuple[Any, ...]"),
           "A pickle has the values and the device's name, and no history for gradients.")
      .def("__copy__", [](const Tensor& x) { return wrap(frit::internal::unchanged(x)); })
      .def("__deepcopy__", [](const Tensor& x, nb::handle /*memo*/) { return wrap(snapshot(x)); });
}

}  // namespace frit::python
