#include <nanobind/stl/string.h>

#include <optional>
#include <string>

#include "conversion/arguments.hpp"

namespace frit::python {
namespace {

constexpr std::string_view kResultType = "result_type";

/// Unlike `finfo` and `can_cast`, `result_type` takes arrays and lists too.
DType dtype_of_operand(nb::handle object) {
  if (const Tensor* x = tensor_in(object)) return x->dtype();
  // NumPy's classes of scalars have the attributes of an array.
  if (object.is_type() || !is_tensor_like(object)) return to_dtype(kResultType, object);
  return (*TensorArgument(kResultType, object, host())).dtype();
}

DType common_dtype(const nb::args& arguments) {
  std::optional<DType> common;
  for (const nb::handle argument : arguments) {
    if (is_plain_number(argument)) continue;
    const DType dtype = dtype_of_operand(argument);
    common = result_type(common.value_or(dtype), dtype);
  }
  if (!common) fail<ValueError>("{}: at least one tensor or dtype is needed.", kResultType);
  for (const nb::handle argument : arguments) {
    if (!is_plain_number(argument)) continue;
    common = result_type_with(*common, to_scalar(kResultType, argument, is_inexact(*common)));
  }
  return *common;
}

/// NumPy's own dtypes equal several classes too, and so cannot hash as all that they equal.
nb::object is_same_dtype(nb::handle self, nb::handle other) {
  if (other.type().is(self.type())) return nb::bool_(other.is(self));
  if (nb::isinstance<nb::str>(other)) return nb::bool_(nb::str(self).equal(other));
  const std::optional<DType> dtype = dtype_named_by(other);
  if (!dtype) return nb::not_implemented();
  return nb::bool_(*dtype == nb::cast<DType>(self));
}

void bind_likeness_to_numpy(nb::enum_<DType>& dtypes) {
  dtypes.def("__eq__", is_same_dtype, nb::arg().none(),
             nb::sig("def __eq__(self, other: object, /) -> Any"));
  dtypes.def_prop_ro("itemsize", size_of, "The bytes that one element takes.");
  // With this, NumPy takes a dtype as its own, from 2.4 on.
  dtypes.def_prop_ro("__numpy_dtype__", [](DType dtype) {
    return nb::module_::import_("numpy").attr("dtype")(std::string(name_of(dtype)));
  });
}

}  // namespace

void bind_dtypes(nb::module_& module) {
  nb::enum_<DType> dtypes(module, "DType", "The type of a tensor's elements.");
  for (const DType dtype : all_dtypes()) {
    const std::string name(name_of(dtype));
    dtypes.value(name.c_str(), dtype);
    if (dtype != bool_) module.attr(name.c_str()) = dtype;  // frit/__init__.py adds that one.
  }
  dtypes.def("__str__", [](DType dtype) { return std::string(name_of(dtype)); });
  dtypes.def("__repr__", [](DType dtype) { return "frit." + std::string(name_of(dtype)); });
  // By name, since the numbers may change.
  dtypes.def("__reduce_ex__", [](DType dtype, nb::handle /*protocol*/) {
    return nb::make_tuple(nb::builtins()["getattr"],
                          nb::make_tuple(nb::type<DType>(), std::string(name_of(dtype))));
  });
  bind_likeness_to_numpy(dtypes);
  module.def("default_dtype", default_dtype,
             "The dtype of new floats, and so of new complex numbers: float32 until it is set.");
  module.def(
      "set_default_dtype",
      [](DTypeLike dtype) { set_default_dtype(to_dtype("set_default_dtype", dtype)); }, "dtype"_a,
      "Sets that for all threads, to float32 or float64. Existing tensors keep their dtypes.");
  module.def("result_type", common_dtype,
             nb::sig("def result_type(*tensors_and_dtypes: _TensorLike | _DTypeLike) -> DType"),
             "The dtype that these are converted to when they meet in one operation.");
}

}  // namespace frit::python
