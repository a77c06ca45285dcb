#include "bindings/tensor.hpp"

#include <nanobind/stl/complex.h>
#include <nanobind/stl/string.h>

#include <complex>
#include <string>

#include "conversion/arguments.hpp"
#include "frit/detail/transforms.hpp"
#include "frit/evaluation.hpp"
#include "frit/memory.hpp"
#include "frit/rearranging.hpp"
#include "frit/views.hpp"
#include "internal/mutation.hpp"
#include "interpreter/gil.hpp"

namespace frit::python {
namespace {

Returned<"tuple[int, ...]"> shape_of(const Tensor& x) { return {shape_tuple(x.shape())}; }

Tensor transposed(const Tensor& x) {
  if (x.ndim() != 2) {
    fail<ValueError>(
        "T: the tensor has shape {}, not two axes. Use mT, permute_dims or x.transpose().",
        x.shape());
  }
  return matrix_transpose(x);
}

nb::int_ to_index(const Tensor& x) {
  if (x.ndim() != 0 || !is_integer(x.dtype())) {
    fail<TypeError>(
        "index: only an integer tensor with no axes can stand for an integer, not a {} tensor of "
        "shape {}.",
        x.dtype(), x.shape());
  }
  return nb::int_(to_number(x));
}

nb::object to_real_number(std::string_view op, const Tensor& x) {
  if (is_complex(x.dtype())) {
    fail<TypeError>("{}: a {} tensor would lose its imaginary part. Take real or abs first.", op,
                    x.dtype());
  }
  return to_number(x);
}

/// `math` and `cmath` make these conversions implicitly.
void check_keeps_gradient(std::string_view op, const Tensor& x) {
  if (!frit::internal::is_in_transform(x)) return;
  fail<TypeError>(
      "{}: this tensor is being differentiated, and its gradient cannot flow through a Python "
      "number. Use frit's own functions on it, or take stop_gradient(x).",
      op);
}

nb::float_ to_float(const Tensor& x) {
  check_keeps_gradient("float", x);
  return nb::float_(to_real_number("float", x));
}

nb::object to_rounded(const Tensor& x, Integer digits) {
  check_keeps_gradient("round", x);
  return nb::builtins()["round"](to_real_number("round", x), digits.object);
}

std::complex<double> to_complex(const Tensor& x) {
  check_keeps_gradient("complex", x);
  return without_gil([x] { return x.item<std::complex<double>>(); });
}

std::string text_of(const Tensor& x) {
  return without_gil([x] { return to_string(x); });
}

nb::object format(const Tensor& x, const nb::str& specification) {
  if (nb::len(specification) == 0) return nb::cast(text_of(x));
  if (x.ndim() != 0) {
    fail<TypeError>("format: \"{}\" needs a tensor with no axes, not one of shape {}.",
                    specification.c_str(), x.shape());
  }
  return checked(PyObject_Format(to_number(x).ptr(), specification.ptr()));
}

nb::typed<nb::object, Tensor> move_to(const Tensor& x, DeviceLike target, Hinted<"None"> stream) {
  const Device device = to_device("to_device", target);
  if (!stream.object.is_none()) {
    fail<ValueError>("to_device: frit orders each device's work itself, so stream must be None.");
  }
  return wrap(x.to_device(device));
}

nb::object copy_to_host(const Tensor& x, nb::handle copy) {
  if (copy.is(nb::bool_(false))) {
    fail<ValueError>("__array__: NumPy needs a copy of a tensor on {}, but copy is False.",
                     x.device());
  }
  return wrap(share_from(without_gil([x] { return memory_of(x); })));
}

// NumPy prefers the buffer protocol, but hides its errors and then comes here.
nb::object to_numpy(nb::pointer_and_handle<Tensor> self, nb::handle dtype, nb::handle copy) {
  raise_hidden_interrupt();
  frit::internal::check_exportable("__array__", *self.p);
  const nb::object lender =
      self.p->device() == host() ? nb::borrow(self.h) : copy_to_host(*self.p, copy);
  const nb::object view = checked(PyMemoryView_FromObject(lender.ptr()));
  const nb::module_ numpy = nb::module_::import_("numpy");
  if (copy.is_none()) return numpy.attr("asarray")(view, dtype);
  return numpy.attr("array")(view, dtype, "copy"_a = copy);
}

nb::module_ namespace_for(const Tensor& /*x*/, Hinted<"str"> version) {
  const nb::tuple known =
      nb::make_tuple(nb::none(), "2021.12", "2022.12", "2023.12", "2024.12", "2025.12");
  if (PySequence_Contains(known.ptr(), version.object.ptr()) != 1) {
    fail<ValueError>(
        "__array_namespace__: frit follows the standard's versions 2021.12 to 2025.12, not {}.",
        nb::repr(version).c_str());
  }
  return nb::module_::import_("frit");
}

PyObject* refuse_construction(PyTypeObject* /*type*/, PyObject* /*args*/, PyObject* /*keywords*/) {
  return guarded([]() -> nb::object {
    fail<TypeError>("Tensor: the class has no constructor. Use frit.asarray.");
  });
}

std::vector<PyType_Slot> slots() {
  std::vector<PyType_Slot> all = operator_slots();
  for (const PyType_Slot& each : in_place_slots()) all.push_back(each);
  for (const PyType_Slot& each : buffer_slots()) all.push_back(each);
  all.push_back(slot(Py_tp_new, refuse_construction));
  all.push_back({0, nullptr});
  return all;
}

void bind_attributes(nb::class_<Tensor>& tensor) {
  tensor.def_prop_ro("shape", shape_of, "The extent of each axis.")
      .def_prop_ro("dtype", &Tensor::dtype, "The type of the elements.")
      .def_prop_ro("device", &Tensor::device, "Where the elements lie, and ops on them run.")
      .def_prop_ro("ndim", &Tensor::ndim, "The number of axes.")
      .def_prop_ro("size", &Tensor::size, "The number of elements.")
      .def_prop_ro("T", transposed, "The transpose of a matrix.")
      .def_prop_ro("mT", matrix_transpose, "The tensor with its last two axes swapped.")
      .def("__len__", [](const Tensor& x) { return length("len", x); })
      .def(
          "__getitem__", [](const Tensor& x, nb::handle index) { return wrap(get_item(x, index)); },
          nb::arg().none(),
          nb::sig("def __getitem__(self, index: _Entry | tuple[_Entry, ...], /) -> Tensor"));
}

void bind_conversions(nb::class_<Tensor>& tensor) {
  tensor
      .def(
          "to_device", move_to, nb::arg(), nb::kw_only(), "stream"_a = nb::none(),
          nb::sig("def to_device(self, device: Device | str, /, *, stream: None = None) -> Tensor"),
          "The same values on a device. They are copied when needed, and gradients flow back.")
      .def("item", to_number, nb::sig("def item(self) -> Any"),
           "Evaluates a tensor of one element and returns it as one of Python's own numbers.")
      .def("tolist", to_lists, nb::sig("def tolist(self) -> Any"),
           "Evaluates the tensor and returns its values as nested lists.")
      .def("__bool__", [](const Tensor& x) { return without_gil([x] { return x.item<bool>(); }); })
      .def("__float__", to_float)
      .def("__int__", [](const Tensor& x) { return nb::int_(to_real_number("int", x)); })
      .def("__complex__", to_complex)
      .def("__index__", to_index)
      .def("__round__", to_rounded, "ndigits"_a = nb::none(),
           nb::sig("def __round__(self, ndigits: SupportsIndex | None = None) -> Any"))
      .def("__str__", text_of)
      .def("__repr__", [](const Tensor& x) { return without_gil([x] { return repr(x); }); })
      .def("__format__", format)
      .def("__array_namespace__", namespace_for, nb::kw_only(), "api_version"_a = nb::none(),
           nb::sig("def __array_namespace__(self, *, api_version: str | None = None) -> Any"),
           "The module `frit`, which has the functions of the Array API standard.")
      .def("__array__", to_numpy, "dtype"_a = nb::none(), "copy"_a = nb::none(),
           nb::sig("def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any"));
}

/// Reusing the objects of dead tensors only saves time, and nanobind learnt it in 2.13.
auto pooled_if_possible([[maybe_unused]] const PyType_Slot* slots) {
#if NB_VERSION_MAJOR > 2 || NB_VERSION_MINOR >= 13
  return nb::pooled();
#else
  return nb::type_slots(slots);  // Says nothing new.
#endif
}

}  // namespace

std::int64_t length(std::string_view op, const Tensor& x) {
  if (x.ndim() == 0) fail<TypeError>("{}: the tensor has no axes. Use item() for its value.", op);
  return x.shape()[0];
}

nb::tuple shape_tuple(const Shape& shape) {
  nb::list extents;
  for (const std::int64_t extent : shape) extents.append(extent);
  return nb::tuple(extents);
}

Tensor reverse_axes(const Tensor& x) {
  Shape order;
  for (std::int64_t axis = x.ndim(); axis-- > 0;) order.push_back(axis);
  return permute_dims(x, order);
}

Tensor snapshot(const Tensor& x) {
  Tensor own = copy(x);
  if (internal::has_value(own)) without_gil([&] { eval(own); });
  return own;
}

void bind_tensor(nb::module_& module) {
  const std::vector<PyType_Slot> all = slots();
  nb::class_<Tensor> tensor(
      module, "Tensor", pooled_if_possible(all.data()), nb::type_slots(all.data()),
      "An N-dimensional array. Operations check their arguments at the call and compute when a\n"
      "value is needed, so that frit can fuse them. `x += y` and `x[i] = v` give the object\n"
      "a new value; no other tensor ever changes.");
  tensor_class = reinterpret_cast<PyTypeObject*>(tensor.ptr());
  bind_attributes(tensor);
  bind_conversions(tensor);
}

}  // namespace frit::python
