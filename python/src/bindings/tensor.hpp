#pragma once

// The Python class `Tensor`. These functions are fast paths that bypass nanobind's casters.

#include <cstdint>
#include <functional>
#include <new>
#include <string_view>
#include <utility>
#include <vector>

#include "frit/tensor.hpp"
#include "module.hpp"

namespace frit::python {

/// The class and its only subclasses, `Parameter` and `Buffer`, so comparisons recognise instances.
inline PyTypeObject *tensor_class = nullptr, *parameter_class = nullptr, *buffer_class = nullptr;

/// The tensor in `object`, or null if that is something else.
inline const Tensor* tensor_in(nb::handle object) {
  const PyTypeObject* type = Py_TYPE(object.ptr());
  const bool is_tensor = type == tensor_class || type == parameter_class || type == buffer_class;
  return is_tensor ? nb::inst_ptr<Tensor>(object) : nullptr;
}

/// The class of `kernel::Variable`, which only the slow paths accept as a tensor.
inline PyTypeObject* variable_class = nullptr;

/// A new Python object for the tensor.
inline nb::typed<nb::object, Tensor> wrap(Tensor tensor) {
  nb::object object = nb::inst_alloc(reinterpret_cast<PyObject*>(tensor_class));
  new (nb::inst_ptr<Tensor>(object)) Tensor(std::move(tensor));
  nb::inst_mark_ready(object);
  return nb::steal<nb::typed<nb::object, Tensor>>(object.release());
}

/// A list of new Python objects for the tensors.
inline nb::typed<nb::list, Tensor> to_list(std::vector<Tensor> tensors) {
  nb::typed<nb::list, Tensor> list;
  for (Tensor& each : tensors) list.append(wrap(std::move(each)));
  return list;
}

PyType_Slot slot(int id, auto* function) { return {id, reinterpret_cast<void*>(function)}; }

/// The class's slots for arithmetic and comparisons, and for the in-place operators.
std::vector<PyType_Slot> operator_slots();
std::vector<PyType_Slot> in_place_slots();

/// The class's slots for the buffer protocol, by which NumPy and others share a tensor's memory.
std::vector<PyType_Slot> buffer_slots();

/// Throws what a signal's handler has just raised within that protocol, if anything.
void raise_hidden_interrupt();

/// `x[index]`.
Tensor get_item(const Tensor& x, nb::handle index);

/// Gives `store` what `x[index] = value` would make of `x`. No other thread runs between the two.
void change_item(const Tensor& x, nb::handle index, nb::handle value,
                 const std::function<void(Tensor)>& store);

/// `MutableTensor::set` for the object, which is a `Parameter` or a `Buffer`.
void set_mutable_tensor(nb::handle object, const Tensor& value);

/// Whether only the expression that is being evaluated refers to it.
bool is_temporary(nb::handle object);

/// The extent of the first axis. Throws if there is none.
std::int64_t length(std::string_view op, const Tensor& x);

nb::tuple shape_tuple(const Shape& shape);

/// `x` with its axes in the opposite order.
Tensor reverse_axes(const Tensor& x);

/// The values as they are now, in memory of their own. Unlike `copy_from`, it keeps the history.
Tensor snapshot(const Tensor& x);

/// The value of a tensor of one element, as a `bool`, an `int`, a `float` or a `complex`.
nb::object to_number(const Tensor& x);

/// The values as nested lists of such numbers.
nb::object to_lists(const Tensor& x);

}  // namespace frit::python
