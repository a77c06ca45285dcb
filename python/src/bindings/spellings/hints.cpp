// Where a call or an attribute has failed, frit._spellings may know frit's spelling of what was
// meant. That module is not imported until then.

#include <algorithm>
#include <array>
#include <cstddef>
#include <tuple>
#include <utility>

#include "conversion/arguments.hpp"
#include "frit/random.hpp"

namespace frit::python {
namespace {

/// Replaces the pending error by what that function of frit._spellings returns, unless it is None.
void improve_error(const char* adviser, nb::handle subject, nb::handle detail) noexcept {
  nb::python_error original;
  const nb::object module = nb::steal(PyImport_ImportModule("frit._spellings"));
  const nb::object better = nb::steal(
      module ? PyObject_CallMethod(module.ptr(), adviser, "OO", subject.ptr(), detail.ptr())
             : nullptr);
  if (!better || better.is_none()) return original.restore();
  PyErr_SetObject(better.type().ptr(), better.ptr());
}

/// Libraries probe for protocols, whose names start with an underscore, at every call.
void improve_attribute_error(PyObject* object, PyObject* name) noexcept {
  if (PyErr_Occurred() == PyExc_AttributeError && PyUnicode_GetLength(name) > 0 &&
      PyUnicode_ReadChar(name, 0) != '_')
    improve_error("for_attribute", object, name);
}

PyObject* get_attribute(PyObject* object, PyObject* name) noexcept {
  PyObject* value = PyObject_GenericGetAttr(object, name);
  if (value == nullptr) improve_attribute_error(object, name);
  return value;
}

int set_attribute(PyObject* object, PyObject* name, PyObject* value) noexcept {
  const int status = PyObject_GenericSetAttr(object, name, value);
  if (status != 0) improve_attribute_error(object, name);
  return status;
}

/// nanobind has no hook for arguments that do not fit, but it calls all functions through a few
/// dispatchers. Each has an entry here, and a `dispatch` that takes its place.
std::array<vectorcallfunc, 16> dispatchers{};

template <std::size_t kNumber>
PyObject* dispatch(PyObject* function, PyObject* const* arguments, std::size_t count,
                   PyObject* keywords) noexcept {
  PyObject* result = dispatchers[kNumber](function, arguments, count, keywords);
  // frit's own errors are of a subclass.
  if (result == nullptr && PyErr_Occurred() == PyExc_TypeError)
    improve_error("for_call", function, keywords != nullptr ? keywords : Py_None);
  return result;
}

constexpr auto kDispatches = []<std::size_t... kNumbers>(std::index_sequence<kNumbers...>) {
  return std::array<vectorcallfunc, sizeof...(kNumbers)>{dispatch<kNumbers>...};
}(std::make_index_sequence<std::tuple_size_v<decltype(dispatchers)>>());

/// For each member of that class in a module's or a class's dict.
void watch_calls(PyObject* members, nb::handle function_class) {
  for (const auto [name, member] : nb::borrow<nb::dict>(members)) {
    if (!member.type().is(function_class)) continue;
    auto& own = *reinterpret_cast<vectorcallfunc*>(reinterpret_cast<char*>(member.ptr()) +
                                                   Py_TYPE(member.ptr())->tp_vectorcall_offset);
    if (std::ranges::count(kDispatches, own) > 0) continue;  // It has two names.
    const auto number = static_cast<std::size_t>(
        std::ranges::find_if(dispatchers,
                             [&](auto each) { return each == own || each == nullptr; }) -
        dispatchers.begin());
    dispatchers.at(number) = std::exchange(own, kDispatches.at(number));
  }
}

}  // namespace

void give_hints(nb::module_& module) {
  const nb::object function = module.attr("asarray");
  watch_calls(PyModule_GetDict(module.ptr()), function.type());
  for (const auto [name, each] : nb::borrow<nb::dict>(PyImport_GetModuleDict())) {
    if (PyUnicode_Check(name.ptr()) && PyModule_Check(each.ptr()) &&
        to_text(name).starts_with("frit."))
      watch_calls(PyModule_GetDict(each.ptr()), function.type());
  }
  const nb::object method = nb::handle(reinterpret_cast<PyObject*>(tensor_class)).attr("item");
  watch_calls(tensor_class->tp_dict, method.type());

  auto* generator_class = reinterpret_cast<PyTypeObject*>(nb::type<random::Generator>().ptr());
  for (PyTypeObject* type : {tensor_class, parameter_class, buffer_class, generator_class}) {
    type->tp_getattro = get_attribute;
    PyType_Modified(type);
  }
  tensor_class->tp_setattro = set_attribute;
}

}  // namespace frit::python
