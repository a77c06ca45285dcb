#include <nanobind/stl/string.h>

#include <optional>
#include <string>

#include "conversion/arguments.hpp"

namespace frit::python {
namespace {

constexpr std::string_view kResultType = "result_type";

/// Unlike `finfo` and `can_cast`, `result_type` takes arrays and lists too.
DType dtype_of_operand(nb::handle object) {
  return is_tensor_like(object) ? (*TensorArgument(kResultType, object, host())).dtype()
                                : to_dtype(kResultType, object);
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
  module.def("result_type", common_dtype,
             nb::sig("def result_type(*tensors_and_dtypes: _TensorLike | DType) -> DType"),
             "The dtype that these are converted to when they meet in one operation.");
}

}  // namespace frit::python
