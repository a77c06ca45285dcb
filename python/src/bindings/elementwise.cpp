// Element-wise functions and operators. On small tensors this code is much of a call's time, so it
// allocates nothing but the result, and operators are slots that CPython calls directly.

#include "frit/elementwise.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <span>
#include <string>
#include <utility>

#include "conversion/arguments.hpp"
#include "frit/functions.hpp"
#include "frit/linalg.hpp"
#include "internal/op_table.hpp"

namespace frit::python {
namespace {

bool is_inexact_tensor(nb::handle object) {
  const Tensor* tensor = tensor_in(object);
  return tensor != nullptr && is_inexact(tensor->dtype());
}

/// Arrays and lists become tensors in `converted`; plain numbers stay plain.
Operand foreign_operand(std::string_view op, nb::handle object, std::span<const nb::handle> all,
                        Tensor& converted) {
  if (is_plain_number(object)) {
    return to_scalar(op, object, std::ranges::any_of(all, is_inexact_tensor));
  }
  converted = to_tensor_among(op, object, all);
  return converted;
}

inline Operand to_operand(std::string_view op, nb::handle object, std::span<const nb::handle> all,
                          Tensor& converted) {
  if (const Tensor* tensor = tensor_in(object)) return *tensor;
  if (PyFloat_CheckExact(object.ptr())) return PyFloat_AS_DOUBLE(object.ptr());
  return foreign_operand(op, object, all, converted);
}

template <std::size_t>
using OperandLike = TensorLike;

using internal::ElementwiseOp;

bool has_keyword(const ElementwiseOp::Parameter& parameter) { return !parameter.name.empty(); }

/// A fallback as a signature shows it. An infinite one stands for no limit.
std::string default_text(Scalar fallback) {
  if (fallback.held_as() == bool_) return fallback.as<bool>() ? "True" : "False";
  if (fallback.held_as() != float64) return to_string(fallback);
  const auto value = fallback.as<double>();
  return std::isfinite(value) ? nb::repr(nb::float_(value)).c_str() : "None";
}

/// Such as "def elu(x: _TensorLike, /, alpha: _TensorLike | None = 1.0) -> Tensor".
std::string signature_of(const ElementwiseOp& op) {
  const std::span<const ElementwiseOp::Parameter> parameters = op.parameters();
  const std::size_t unnamed = parameters.size() - std::ranges::count_if(parameters, has_keyword);
  std::string text = "def " + std::string(op.name()) + "(";
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const auto& [name, fallback] = parameters[i];
    if (i > 0) text += ", ";
    text += name.empty() ? std::string_view(unnamed == 1 ? "x" : "abc").substr(i, 1) : name;
    text += ": _TensorLike";
    if (fallback) text += " | None = " + default_text(*fallback);
    if (i + 1 == unnamed) text += ", /";
  }
  return text + ") -> Tensor";
}

/// The parameter for nanobind. One that is left out arrives as `None`.
auto annotation_of(const ElementwiseOp::Parameter& parameter, const std::string& keyword) {
  auto annotation = nb::arg(keyword.empty() ? nullptr : keyword.c_str()) = nb::none();
  if (!parameter.fallback) annotation.value.reset();
  return annotation;
}

template <std::size_t... kPositions>
void bind_with_arity(nb::module_& module, const ElementwiseOp* op,
                     std::index_sequence<kPositions...> /*positions*/) {
  constexpr std::size_t kArity = sizeof...(kPositions);
  const std::span<const ElementwiseOp::Parameter> parameters = op->parameters();
  const auto call = [op, parameters, name = op->name()](OperandLike<kPositions>... arguments) {
    const std::array<nb::handle, kArity> objects{arguments.object...};
    std::array<Tensor, kArity> converted;
    const std::array<Operand, kArity> operands{
        objects[kPositions].is_none() && parameters[kPositions].fallback
            ? Operand(*parameters[kPositions].fallback)
            : to_operand(name, objects[kPositions], objects, converted[kPositions])...};
    return wrap(op->call(operands));
  };
  const std::string name(op->name());
  const std::string signature = signature_of(*op);
  const std::string summary(op->summary());
  // Without annotations, nanobind takes a faster way to the function.
  if (std::ranges::all_of(parameters, [](const ElementwiseOp::Parameter& each) {
        return !has_keyword(each) && !each.fallback;
      })) {
    module.def(name.c_str(), call, nb::sig(signature.c_str()), summary.c_str());
    return;
  }
  const std::array<std::string, kArity> keywords{std::string(parameters[kPositions].name)...};
  module.def(name.c_str(), call, annotation_of(parameters[kPositions], keywords[kPositions])...,
             nb::sig(signature.c_str()), summary.c_str());
}

/// For each op, its error bound on each dtype that it takes, all by name.
nb::dict error_bounds() {
  const nb::dict table;
  for (const ElementwiseOp* op : internal::elementwise_ops()) {
    const nb::dict bounds;
    for (const DType dtype : all_dtypes()) {
      if (op->takes(dtype)) bounds[std::string(name_of(dtype)).c_str()] = op->error_bound(dtype);
    }
    table[std::string(op->name()).c_str()] = bounds;
  }
  return table;
}

inline bool is_operand(nb::handle object) {
  return tensor_in(object) != nullptr || PyFloat_CheckExact(object.ptr()) || is_tensor_like(object);
}

using BinaryFunction = Tensor (*)(const Operand&, const Operand&);

/// One slot serves an operator and its reflected form, so the tensor may be on either side.
template <Literal kName, BinaryFunction kFunction>
PyObject* binary(PyObject* left, PyObject* right) {
  if (!is_operand(left) || !is_operand(right)) Py_RETURN_NOTIMPLEMENTED;
  return guarded([&] {
    const std::array<nb::handle, 2> objects{left, right};
    std::array<Tensor, 2> converted;
    return wrap(kFunction(to_operand(kName.characters, left, objects, converted[0]),
                          to_operand(kName.characters, right, objects, converted[1])));
  });
}

PyObject* power(PyObject* base, PyObject* exponent, PyObject* modulus) {
  if (modulus != Py_None) Py_RETURN_NOTIMPLEMENTED;
  return binary<"pow", pow>(base, exponent);
}

PyObject* quotient_and_remainder(PyObject* left, PyObject* right) {
  if (!is_operand(left) || !is_operand(right)) Py_RETURN_NOTIMPLEMENTED;
  return guarded([&] {
    const nb::object quotient = checked(binary<"divmod", floor_divide>(left, right));
    return nb::make_tuple(quotient, checked(binary<"divmod", remainder>(left, right)));
  });
}

template <Tensor (*kFunction)(const Tensor&)>
PyObject* unary(PyObject* self) {
  return guarded([&] { return wrap(kFunction(*nb::inst_ptr<Tensor>(self))); });
}

PyObject* compare(PyObject* self, PyObject* other, int relation) {
  switch (relation) {
    case Py_LT: return binary<"less", less>(self, other);
    case Py_LE: return binary<"less_equal", less_equal>(self, other);
    case Py_EQ: return binary<"equal", equal>(self, other);
    case Py_NE: return binary<"not_equal", not_equal>(self, other);
    case Py_GT: return binary<"greater", greater>(self, other);
    default: return binary<"greater_equal", greater_equal>(self, other);
  }
}

auto matmul(TensorLike a, TensorLike b) {
  const std::array both{a.object, b.object};
  return wrap(matmul(*TensorArgument("matmul", a, both), *TensorArgument("matmul", b, both)));
}

PyObject* matrix_multiply(PyObject* left, PyObject* right) {
  if (!is_operand(left) || !is_operand(right)) Py_RETURN_NOTIMPLEMENTED;
  return guarded([&] { return matmul({left}, {right}); });
}

}  // namespace

std::vector<PyType_Slot> operator_slots() {
  return {
      slot(Py_nb_add, binary<"add", add>),
      slot(Py_nb_subtract, binary<"subtract", subtract>),
      slot(Py_nb_multiply, binary<"multiply", multiply>),
      slot(Py_nb_true_divide, binary<"divide", divide>),
      slot(Py_nb_floor_divide, binary<"floor_divide", floor_divide>),
      slot(Py_nb_remainder, binary<"remainder", remainder>),
      slot(Py_nb_divmod, quotient_and_remainder),
      slot(Py_nb_power, power),
      slot(Py_nb_lshift, binary<"bitwise_left_shift", bitwise_left_shift>),
      slot(Py_nb_rshift, binary<"bitwise_right_shift", bitwise_right_shift>),
      slot(Py_nb_and, binary<"bitwise_and", bitwise_and>),
      slot(Py_nb_or, binary<"bitwise_or", bitwise_or>),
      slot(Py_nb_xor, binary<"bitwise_xor", bitwise_xor>),
      slot(Py_nb_negative, unary<negative>),
      slot(Py_nb_positive, unary<positive>),
      slot(Py_nb_absolute, unary<abs>),
      slot(Py_nb_invert, unary<bitwise_invert>),
      slot(Py_nb_matrix_multiply, matrix_multiply),
      slot(Py_tp_richcompare, compare),
  };
}

void bind_elementwise(nb::module_& module) {
  nb::list names;
  for (const ElementwiseOp* op : internal::elementwise_ops()) {
    switch (op->arity()) {
      case 1: bind_with_arity(module, op, std::make_index_sequence<1>()); break;
      case 2: bind_with_arity(module, op, std::make_index_sequence<2>()); break;
      case 3: bind_with_arity(module, op, std::make_index_sequence<3>()); break;
      default: fail<Error>("{}: the Python package binds ops of 1 to 3 operands.", op->name());
    }
    names.append(std::string(op->name()).c_str());
  }
  for (const char* name : {"around", "round"}) {
    module.def(
        name,
        [name](TensorLike x, Integer decimals) {
          return wrap(around(*TensorArgument(name, x), to_integer(name, decimals)));
        },
        nb::arg(), "decimals"_a = 0,
        "Rounds to so many decimal places, or with a negative number to tens, hundreds and so on.");
  }
  // These two are for the tests and the op reference.
  module.attr("_elementwise_ops") = names;
  module.def("_error_bounds", error_bounds);
  module.def("matmul", matmul,
             "The matrix product over the last two axes; the axes before them broadcast.");
}

}  // namespace frit::python
