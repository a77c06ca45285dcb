// The statements of the kernel language. Its values are tensors, so their operations need nothing
// here. frit/kernel.py turns the halves of branches and loops into `with` and `for`.

#include <nanobind/stl/pair.h>

#include "conversion/arguments.hpp"
#include "frit/kernel.hpp"

namespace frit::python {
namespace {

using kernel::Array;
using kernel::ElementRef;
using kernel::Variable;
using KernelIndex = Hinted<"Tensor | int | tuple[Tensor | int, ...]">;
using KernelValue = Hinted<"Tensor | float">;

template <typename... Objects>
OperandList operands(std::string_view op, Objects... objects) {
  return {op, nb::make_tuple(nb::handle(objects)...)};
}

kernel::Position to_position(nb::handle index) {
  const nb::tuple entries =
      PyTuple_Check(index.ptr()) ? nb::borrow<nb::tuple>(index) : nb::make_tuple(index);
  for (const nb::handle entry : entries) {
    if (entry.is_none() || PySlice_Check(entry.ptr()) || entry.is(Py_Ellipsis))
      fail<TypeError>(
          "Array: an index is an integer for each axis. For several neighbours, use line.");
  }
  return kernel::Position(*OperandList("Array", entries));
}

template <void (ElementRef::*kWrite)(const Operand&) &&>
void write(const Array& array, KernelIndex index, KernelValue value) {
  (array.at(to_position(index)).*kWrite)(operands("Array", value)[0]);
}

template <kernel::Value (Array::*kAsk)(std::int64_t) const>
auto for_each_axis(const Array& array) {
  std::vector<Tensor> values;
  for (std::int64_t axis = 0; axis < array.ndim(); ++axis) values.push_back((array.*kAsk)(axis));
  return to_tuple(std::move(values));
}

void bind_array(nb::module_& module) {
  nb::class_<Array>(module, "Array", nb::is_final(),
                    "An input, an output, or shared or private memory. `x[i, j]` loads and\n"
                    "`x[i, j] = v` stores. An index must be from 0 to below the extent.")
      .def_prop_ro("dtype", &Array::dtype)
      .def_prop_ro("ndim", &Array::ndim)
      .def_prop_ro("shape", for_each_axis<&Array::shape>, "The extents, as run-time values.")
      .def_prop_ro("strides", for_each_axis<&Array::stride>,
                   "How far apart neighbours are in `flat`.")
      .def_prop_ro(
          "size", [](const Array& array) { return wrap(array.size()); },
          "The number of elements, as a run-time value.")
      .def_prop_ro("flat", &Array::flat, "The same elements along one axis, in row-major order.")
      .def(
          "__getitem__",
          [](const Array& array, KernelIndex index) { return wrap(array[to_position(index)]); },
          nb::arg().none())
      .def("__setitem__", write<&ElementRef::operator= >, nb::arg().none(), nb::arg().none())
      .def("__iter__",
           [](const Array&) {
             fail<TypeError>("Array: its length is only known when the kernel runs. Use loop.");
           })
      .def(
          "line",
          [](const Array& array, KernelIndex index, Integer width) -> Tensor {
            return array.line(to_position(index), to_integer("line", width));
          },
          "index"_a, "width"_a, "Loads `width` neighbours along the last axis, from the index on.")
      .def("atomic_add", write<&ElementRef::atomic_add>, "index"_a, "value"_a,
           "Adds to an element, safely from any thread.")
      .def("atomic_min", write<&ElementRef::atomic_min>, "index"_a, "value"_a,
           "The same with `minimum`.")
      .def("atomic_max", write<&ElementRef::atomic_max>, "index"_a, "value"_a,
           "The same with `maximum`.");
}

void construct_variable(Variable* self, nb::handle initial, nb::handle given_dtype) {
  const std::optional<DType> dtype = to_optional_dtype("Variable", given_dtype);
  const OperandList value = operands("Variable", initial);
  if (const Tensor* tensor = value[0].tensor()) {
    new (self) Variable(astype(*tensor, dtype.value_or(tensor->dtype())));
  } else {
    new (self) Variable(value[0].scalar(), dtype);
  }
}

void bind_variable(nb::module_& module) {
  std::vector<PyType_Slot> slots = operator_slots();
  slots.push_back({0, nullptr});
  nb::class_<Variable> variable(
      module, "Variable", nb::is_final(), nb::type_slots(slots.data()),
      "A value or a line that branches and loops can change, by `v.value = x` or `v += x`.\n"
      "Wherever a value is expected, it stands for what it holds at that point.");
  variable_class = reinterpret_cast<PyTypeObject*>(variable.ptr());
  variable.def("__init__", construct_variable, "initial"_a, "dtype"_a = nb::none())
      .def_prop_rw(
          "value", [](const Variable& self) { return wrap(self); },
          [](Variable& self, nb::handle value) { self = operands("Variable", value)[0]; },
          "What it holds now.")
      .def_prop_ro("dtype", [](const Variable& self) { return self.dtype(); })
      .def("__getitem__",
           [](const Variable& self, nb::handle index) { return wrap(get_item(self, index)); })
      .def("__setitem__",
           [](Variable& self, nb::handle index, nb::handle value) {
             change_item(self, index, value, [&](const Tensor& lanes) { self = lanes; });
           })
      .def("__bool__", [](const Variable& self) { return self.item<bool>(); })
      .def("__index__", [](const Variable& self) { return self.item<std::int64_t>(); });
  using Update = Tensor (*)(const Operand&, const Operand&);
  const std::initializer_list<std::pair<const char*, Update>> assignments{
      {"__iadd__", add},
      {"__isub__", subtract},
      {"__imul__", multiply},
      {"__itruediv__", divide},
      {"__ifloordiv__", floor_divide},
      {"__imod__", remainder},
      {"__ipow__", pow},
      {"__iand__", bitwise_and},
      {"__ior__", bitwise_or},
      {"__ixor__", bitwise_xor},
      {"__ilshift__", bitwise_left_shift},
      {"__irshift__", bitwise_right_shift}};
  for (const auto& [name, function] : assignments) {
    variable.def(name, [op = function](nb::handle self, nb::handle other) {
      auto& target = nb::cast<Variable&>(self);
      target = op(target, operands("Variable", other)[0]);
      return nb::borrow(self);
    });
  }
}

void bind_values(nb::module_& module) {
  module.def(
      "Line",
      [](const nb::args& parts) -> Tensor { return kernel::Line(*OperandList("Line", parts)); },
      nb::sig("def Line(*parts: Tensor | float) -> Tensor"),
      "A short vector of these values, numbers and lines: a tensor with one axis.");
  module.def(
      "dot",
      [](TensorLike a, TensorLike b) {
        return wrap(kernel::dot(to_tensor("dot", a), to_tensor("dot", b)));
      },
      "`sum(a * b)` of two lines of one width.");
  module.def(
      "constant",
      [](RealNumber number, DTypeLike dtype) {
        return wrap(kernel::constant(to_scalar("constant", number), to_dtype("constant", dtype)));
      },
      "number"_a, "dtype"_a, "A number as a value of that dtype.");
}

void bind_control(nb::module_& module) {
  module.def("begin_when", [](KernelValue condition) {
    return kernel::detail::begin_when(operands("when", condition)[0]);
  });
  module.def("begin_otherwise", kernel::detail::begin_otherwise);
  module.def("begin_loop", kernel::detail::begin_loop);
  module.def("begin_counted_loop", [](KernelValue begin, KernelValue end, KernelValue step) {
    const OperandList bounds = operands("loop", begin, end, step);
    return std::pair<std::uint64_t, Tensor>(
        kernel::detail::begin_counted_loop(bounds[0], bounds[1], bounds[2]));
  });
  module.def("end_block", kernel::detail::end_block);
  module.def("identity_of", kernel::detail::identity_of);
  module.def(
      "break_if",
      [](KernelValue condition) { kernel::break_if(operands("break_if", condition)[0]); },
      "Leaves the loop that it is directly in, if the condition holds.");
}

void bind_threads(nb::module_& module) {
  const auto along_axis = [&](const char* name, auto function, const char* summary) {
    using Result =
        std::conditional_t<std::is_integral_v<decltype(function(0))>, std::int64_t, Tensor>;
    module.def(
        name, [name, function](Integer axis) -> Result { return function(to_integer(name, axis)); },
        "axis"_a = 0, summary);
  };
  along_axis("global_index", kernel::global_index,
             "This thread's int64 index along an axis of the grid.");
  along_axis("grid_size", kernel::grid_size, "The grid's extent, as the launch gave it.");
  along_axis("local_index", kernel::local_index, "This thread's index in its workgroup.");
  along_axis("group_index", kernel::group_index, "Its workgroup's index among all.");
  along_axis("group_count", kernel::group_count, "The number of workgroups.");
  along_axis("group_size", kernel::group_size, "A workgroup's extent, as the kernel declared it.");
  const auto over_group = [&](const char* name, auto function, const char* summary) {
    module.def(
        name, [name, function](TensorLike x) { return wrap(function(to_tensor(name, x))); },
        summary);
  };
  over_group("group_sum", kernel::group_sum,
             "Gives every thread the sum of the workgroup's values.");
  over_group("group_min", kernel::group_min,
             "Gives every thread the least of the workgroup's values.");
  over_group("group_max", kernel::group_max,
             "Gives every thread the greatest of the workgroup's values.");
  module.def(
      "plane_index", [] { return wrap(kernel::plane_index()); },
      "This thread's int64 index in its plane, which is a run of 32 in its workgroup.");
  module.def(
      "plane_shuffle",
      [](TensorLike x, TensorLike index) {
        return wrap(kernel::plane_shuffle(to_tensor("plane_shuffle", x),
                                          to_tensor("plane_shuffle", index)));
      },
      "x"_a, "index"_a, "The value of the plane's thread with that index, modulo 32.");
  over_group("plane_sum", kernel::plane_sum, "Gives every thread the sum of its plane's values.");
  over_group("plane_min", kernel::plane_min, "Gives every thread the least of its plane's values.");
  over_group("plane_max", kernel::plane_max,
             "Gives every thread the greatest of its plane's values.");
  over_group("plane_inclusive_sum", kernel::plane_inclusive_sum,
             "The sum of the plane's values up to this thread's own.");
  over_group("plane_exclusive_sum", kernel::plane_exclusive_sum,
             "The sum of the plane's values before this thread's own.");
  over_group("plane_ballot", kernel::plane_ballot,
             "A uint32 whose bit i tells whether the bool holds for the plane's thread i.");
  over_group("plane_any", kernel::plane_any, "Whether the bool holds for any thread of the plane.");
  over_group("plane_all", kernel::plane_all,
             "Whether the bool holds for all threads of the plane.");
  const auto new_array = [&](const char* name, auto function, const char* summary) {
    const auto make = [name, function](Integers shape, DTypeLike dtype) {
      return function(to_shape(name, shape), to_dtype(name, dtype));
    };
    module.def(name, make, "shape"_a, "dtype"_a, summary);
  };
  new_array("private_array", kernel::private_array, "A thread's own memory. It starts as zeros.");
  new_array("shared_array", kernel::shared_array,
            "Memory that the threads of a workgroup share. It starts as zeros.");
  module.def(
      "barrier", kernel::barrier,
      "Waits until all threads of the workgroup are here, and can see what each has stored.");
}

}  // namespace

void bind_kernel_language(nb::module_& module) {
  bind_array(module);
  bind_variable(module);
  bind_values(module);
  bind_control(module);
  bind_threads(module);
}

}  // namespace frit::python
