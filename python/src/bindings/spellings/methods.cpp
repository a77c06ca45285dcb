// The methods of `Tensor` that NumPy's and MLX's arrays have. Most are the functions themselves.

#include <array>
#include <cstdint>

#include "conversion/arguments.hpp"
#include "frit/nn/layers.hpp"
#include "frit/views.hpp"

namespace frit::python {
namespace {

/// python/stub_patterns.txt lists them too.
constexpr std::array kFunctionsAsMethods{
    "all",  "any",     "argmax",  "argmin",   "argsort", "astype", "clip", "conj",
    "copy", "cumprod", "cumsum",  "diagonal", "dot",     "max",    "mean", "min",
    "prod", "round",   "squeeze", "std",      "sum",     "trace",  "var"};

/// Integers that are given one by one, or as one sequence.
Shape spread_integers(std::string_view op, const nb::args& given) {
  return to_shape(op, given.size() == 1 ? nb::handle(given[0]) : nb::handle(given));
}

auto with_shape(const Tensor& x, const nb::args& shape) {
  if (shape.empty()) fail<TypeError>("reshape: needs a shape. For no axes, pass ().");
  return wrap(reshape(x, spread_integers("reshape", shape)));
}

auto with_axes(const Tensor& x, const nb::args& axes) {
  if (axes.empty() || (axes.size() == 1 && axes[0].is_none())) return wrap(reverse_axes(x));
  const Shape order = spread_integers("transpose", axes);
  if (order.size() != x.shape().size()) {
    fail<ValueError>(
        "transpose: the method takes a new order of all the axes of shape {}, not {}. To swap "
        "two, use x.swapaxes(a, b).",
        x.shape(), order);
  }
  return wrap(permute_dims(x, order));
}

auto with_axes_swapped(const Tensor& x, Integer a, Integer b) {
  return wrap(transpose(x, to_integer("swapaxes", a), to_integer("swapaxes", b)));
}

auto with_axes_merged(const Tensor& x, Integer start, Integer end) {
  return wrap(nn::flatten(x, to_integer("flatten", start), to_integer("flatten", end)));
}

void bind_views_as_methods(nb::class_<Tensor>& tensor) {
  tensor
      .def("reshape", with_shape, nb::sig("def reshape(self, *shape: _Integers) -> Tensor"),
           "`reshape`, with the extents in a sequence or one by one.")
      .def(
          "transpose", with_axes, nb::sig("def transpose(self, *axes: _Integers | None) -> Tensor"),
          "`permute_dims`, with the axes in a sequence or one by one. By default it reverses them.")
      .def("swapaxes", with_axes_swapped, "axis1"_a, "axis2"_a, "Swaps two axes.")
      .def("flatten", with_axes_merged, "start_axis"_a = 0, "end_axis"_a = -1,
           "Merges the axes from the first to the second, inclusive; by default, all.")
      .def(
          "ravel", [](const Tensor& x) { return wrap(reshape(x, {x.size()})); },
          "The elements in row-major order, along one axis.");
}

void bind_properties(nb::class_<Tensor>& tensor) {
  tensor.def_prop_ro(
            "real", [](const Tensor& x) { return wrap(real(x)); }, "The real part.")
      .def_prop_ro(
          "imag", [](const Tensor& x) { return wrap(imag(x)); }, "The imaginary part.")
      .def_prop_ro(
          "itemsize", [](const Tensor& x) { return size_of(x.dtype()); },
          "The bytes that one element takes.")
      .def_prop_ro(
          "nbytes",
          [](const Tensor& x) { return static_cast<std::size_t>(x.size()) * size_of(x.dtype()); },
          "`size * itemsize`, whether or not that much is stored.");
}

}  // namespace

void bind_methods(nb::module_& module) {
  auto tensor = nb::borrow<nb::class_<Tensor>>(reinterpret_cast<PyObject*>(tensor_class));
  bind_views_as_methods(tensor);
  bind_properties(tensor);
  for (const char* name : kFunctionsAsMethods) {
    const nb::object method = checked(PyInstanceMethod_New(module.attr(name).ptr()));
    for (PyTypeObject* type : {tensor_class, variable_class})
      nb::setattr(reinterpret_cast<PyObject*>(type), name, method);
  }
}

}  // namespace frit::python
