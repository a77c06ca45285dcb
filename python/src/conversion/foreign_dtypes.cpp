// NumPy's dtypes and Python's classes of numbers, as frit's dtypes.

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "conversion/arguments.hpp"

namespace frit::python {
namespace {

std::optional<DType> dtype_called(std::string_view name) {
  const auto found = std::ranges::find(all_dtypes(), name, name_of);
  return found != all_dtypes().end() ? std::optional(*found) : std::nullopt;
}

/// They mean what they do in NumPy, whatever the default dtype is.
std::optional<DType> dtype_of_class(nb::handle object) {
  const std::array<std::pair<PyTypeObject*, DType>, 4> classes{{{&PyBool_Type, bool_},
                                                                {&PyLong_Type, int64},
                                                                {&PyFloat_Type, float64},
                                                                {&PyComplex_Type, complex128}}};
  for (const auto& [type, dtype] : classes) {
    if (object.is(reinterpret_cast<PyObject*>(type))) return dtype;
  }
  return std::nullopt;
}

/// For an instance of `numpy.dtype`. Its `name` would serve, but takes microseconds.
std::optional<DType> from_numpy_dtype(nb::handle dtype) {
  if (!nb::cast<bool>(dtype.attr("isnative"))) return std::nullopt;
  const std::string kind = to_text(dtype.attr("kind"));
  if (kind == "b") return bool_;
  if (kind != "i" && kind != "u") return dtype_called(to_text(dtype.attr("type").attr("__name__")));
  // An integer dtype may have two classes, such as `int64` and `longlong`.
  const int bits = 8 * nb::cast<int>(dtype.attr("itemsize"));
  return dtype_called(fmt::format("{}int{}", kind == "u" ? "u" : "", bits));
}

std::optional<DType> dtype_of_numpy(nb::handle object) {
  // Until NumPy has been imported, no object is one of its own.
  const nb::handle numpy = PyDict_GetItemString(PyImport_GetModuleDict(), "numpy");
  if (!numpy.is_valid() || !nb::hasattr(numpy, "dtype")) return std::nullopt;
  const nb::object dtype_class = numpy.attr("dtype");
  if (nb::isinstance(object, dtype_class)) return from_numpy_dtype(object);
  if (!object.is_type() || PyObject_IsSubclass(object.ptr(), numpy.attr("generic").ptr()) != 1)
    return std::nullopt;
  try {
    return from_numpy_dtype(dtype_class(object));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    return std::nullopt;  // An abstract class, such as `numpy.floating`.
  }
}

}  // namespace

std::optional<DType> dtype_named_by(nb::handle object) {
  if (DType dtype{}; nb::try_cast(object, dtype, /*convert=*/false)) return dtype;
  const std::optional<DType> dtype = dtype_of_class(object);
  return dtype ? dtype : dtype_of_numpy(object);
}

DType to_dtype(std::string_view op, nb::handle object) {
  if (const std::optional<DType> dtype = dtype_named_by(object)) return *dtype;
  const std::string given = nb::repr(object).c_str();
  // A name, or another library's dtype, such as 'int8' or torch.int8.
  const std::string text = PyUnicode_Check(object.ptr()) ? to_text(object) : given;
  const DType example = dtype_called(text.substr(text.rfind('.') + 1)).value_or(float32);
  fail<TypeError>("{}: {} is not one of frit's dtypes, such as frit.{}.{}", op, given, example,
                  PyLong_Check(object.ptr()) ? " A shape goes in one tuple." : "");
}

}  // namespace frit::python
