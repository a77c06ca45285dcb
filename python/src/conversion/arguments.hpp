#pragma once

// From Python's objects to the arguments of frit's functions. Bindings take any object and convert
// it here, so that an error can name the op and what it wanted. `op` is that name throughout.
// With this header come `wrap`, for results, and `fail`.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "bindings/tensor.hpp"
#include "conversion/errors.hpp"
#include "frit/creation.hpp"
#include "frit/device.hpp"
#include "frit/dtype.hpp"
#include "frit/elementwise.hpp"
#include "frit/random.hpp"
#include "frit/reduction.hpp"
#include "frit/scalar.hpp"
#include "frit/shape.hpp"
#include "frit/tensor.hpp"
#include "module.hpp"

namespace frit::python {

/// A string literal as a template argument.
template <std::size_t kSize>
struct Literal {
  constexpr Literal(const char (&text)[kSize]) { std::copy_n(text, kSize, characters); }
  char characters[kSize]{};
};

/// A parameter that takes any object, and shows `kHint` as its type in help and in the stub.
template <Literal kHint>
struct Hinted {
  nb::handle object;
  operator nb::handle() const { return object; }
};

/// The same for a result.
template <Literal kHint>
struct Returned {
  nb::object object;
};

/// An instance of the class of that name in `frit._results`.
template <Literal kName>
nb::object make_result(const auto&... members) {
  static nb::handle type;  // Guarded by the GIL, and never released.
  if (!type) type = nb::getattr(nb::module_::import_("frit._results"), kName.characters).release();
  return type(members...);
}

/// A tuple of new Python objects for the tensors.
inline Returned<"tuple[Tensor, ...]"> to_tuple(std::vector<Tensor> tensors) {
  return {nb::tuple(to_list(std::move(tensors)))};
}

using TensorLike = Hinted<"_TensorLike">;
using Integers = Hinted<"_Integers">;
using Integer = Hinted<"SupportsIndex">;
using RealNumber = Hinted<"SupportsFloat">;
using Number = Hinted<"SupportsFloat | complex">;
using DTypeLike = Hinted<"_DTypeLike">;
using DeviceLike = Hinted<"Device | str">;
using OptionalGenerator = Hinted<"Generator">;

/// Whether the object is one of Python's own numbers. NumPy's scalars are not: they have a dtype,
/// although `numpy.float64` derives from `float`, and `numpy.complex128` from `complex`.
inline bool is_plain_number(nb::handle object) {
  PyObject* raw = object.ptr();
  if (PyFloat_CheckExact(raw) || PyLong_Check(raw)) return true;
  return PyObject_CheckBuffer(raw) == 0 && (PyFloat_Check(raw) || PyComplex_Check(raw));
}

inline bool is_list_or_tuple(nb::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr());
}

/// Whether the dtype is floating-point, real or complex.
inline bool is_inexact(DType dtype) { return is_floating(dtype) || is_complex(dtype); }

/// The result's dtype for an operation on a tensor of `dtype` and a plain number.
DType result_type_with(DType dtype, Scalar number);

/// `kConvert` for an argument that may be `None`.
template <auto kConvert>
auto unless_none(std::string_view op, nb::handle object) {
  return object.is_none() ? std::nullopt : std::optional(kConvert(op, object));
}

/// A plain number, or the value of an array with no axes. An `int` of more than 64 bits is an error
/// unless it is `bound_for_float`.
Scalar to_scalar(std::string_view op, nb::handle object, bool bound_for_float = false);

/// The same for a number that is not complex.
Scalar to_real(std::string_view op, nb::handle object, bool bound_for_float = false);

/// `to_real` as a `double`.
inline double to_double(std::string_view op, nb::handle object) {
  return to_real(op, object, true).as<double>();
}
inline constexpr auto to_optional_double = unless_none<to_double>;

/// An `int`, or anything with `__index__`.
std::int64_t to_integer(std::string_view op, nb::handle object);
inline constexpr auto to_optional_integer = unless_none<to_integer>;
/// For a diagonal's number, which is clamped to int64.
std::int64_t to_diagonal(std::string_view op, nb::handle object);

/// Whether the object has items, which an array with no axes has not.
bool is_sequence(nb::handle object);

/// A `str` as UTF-8.
std::string to_text(nb::handle text);

/// The value that a `str` names.
template <typename Value,
          typename Choices = std::initializer_list<std::pair<std::string_view, Value>>>
Value choose(std::string_view op, std::string_view what, nb::handle object,
             const Choices& choices) {
  const std::string given = PyUnicode_Check(object.ptr()) ? to_text(object) : "";
  std::string names;
  for (const auto& [name, value] : choices) {
    if (name == given) return value;
    names += fmt::format("{}{}'", names.empty() ? "'" : ", '", name);
  }
  fail<ValueError>("{}: {} must be one of {}, not {}.", op, what, names, nb::repr(object).c_str());
}

/// An integer or a sequence of them.
Shape to_shape(std::string_view op, nb::handle object);

/// As `to_shape`, with `None` for all axes.
Axes to_axes(std::string_view op, nb::handle object);

/// The dtype that the object stands for, if it is frit's, NumPy's, or a class of Python's numbers.
std::optional<DType> dtype_named_by(nb::handle object);

/// That, or an error.
DType to_dtype(std::string_view op, nb::handle object);
inline constexpr auto to_optional_dtype = unless_none<to_dtype>;

/// A `Device` or its name.
Device to_device(std::string_view op, nb::handle object);
inline constexpr auto to_optional_device = unless_none<to_device>;

/// A seed or a counter.
std::uint64_t to_word(std::string_view op, nb::handle object);

/// `None` stands for the default one.
std::optional<random::Generator> to_generator(std::string_view op, nb::handle object);

/// The `dtype` and `device` keywords.
CreationOptions to_options(std::string_view op, nb::handle dtype, nb::handle device);

/// The CPU, for data that is only looked at: the default device might not hold its dtype.
Device host();

/// The device of the first tensor among an op's operands. Arrays and lists among them go there.
std::optional<Device> device_among(std::span<const nb::handle> operands);

/// Whether `to_tensor` takes objects of this kind.
bool is_tensor_like(nb::handle object);

/// `asarray`: a tensor from a tensor, a number, nested lists, or a buffer or DLPack array. Foreign
/// memory is copied. Unless a device is given, a tensor or a GPU's array stays where it is, and all
/// else goes to the default one.
Tensor to_tensor(std::string_view op, nb::handle object, const CreationOptions& options = {});

/// `to_tensor` for lists, tuples and ranges, nested evenly around numbers, arrays or tensors.
Tensor from_nested_lists(std::string_view op, nb::handle lists, const CreationOptions& options);

/// `to_tensor` for one of several operands. It goes to the first tensor's device, and a list of
/// floats keeps its digits if one of them has double precision.
Tensor to_tensor_among(std::string_view op, nb::handle object,
                       std::span<const nb::handle> operands);

/// `to_tensor_among` for each item. The items of a tensor or an array are its rows.
std::vector<Tensor> to_tensors(std::string_view op, nb::handle sequence);

/// As `to_tensor`, but it uses the object's memory where that lies, or fails.
Tensor to_shared_tensor(std::string_view op, nb::handle object, const CreationOptions& options);

/// `to_tensor` for indices. A tensor stays where it is, and a list without numbers is of integers.
Tensor to_indices(std::string_view op, nb::handle object, Device device);

/// `to_tensor` for values to write into `target`. All but a tensor take its dtype and device.
Tensor to_source(std::string_view op, nb::handle object, const Tensor& target);

/// A tensor argument. It borrows a tensor, so that frit sees no handle besides the user's. Anything
/// else is copied to `device`, or to the default one.
class TensorArgument {
 public:
  TensorArgument(std::string_view op, nb::handle object, std::optional<Device> device = {})
      : borrowed_(tensor_in(object)) {
    if (borrowed_ == nullptr) converted_ = to_tensor(op, object, {.device = device});
  }
  TensorArgument(std::string_view op, nb::handle object, std::span<const nb::handle> operands)
      : borrowed_(tensor_in(object)) {
    if (borrowed_ == nullptr) converted_ = to_tensor_among(op, object, operands);
  }
  const Tensor& operator*() const { return borrowed_ != nullptr ? *borrowed_ : converted_; }

 private:
  const Tensor* borrowed_;
  Tensor converted_;
};

/// Objects as operands, with handles of its own. Plain numbers stay plain.
class OperandList {
 public:
  OperandList(std::string_view op, nb::handle sequence) {
    const nb::tuple held(sequence);
    std::vector<nb::handle> items;
    for (const nb::handle item : held) items.push_back(item);
    for (const nb::handle item : items) {
      list_.push_back(is_plain_number(item)
                          ? Operand(to_scalar(op, item))
                          : Operand(tensors_.emplace_back(to_tensor_among(op, item, items))));
    }
  }
  OperandList(const OperandList&) = delete;
  OperandList& operator=(const OperandList&) = delete;

  const std::vector<Operand>& operator*() const { return list_; }
  const Operand& operator[](std::size_t i) const { return list_[i]; }

 private:
  std::list<Tensor> tensors_;
  std::vector<Operand> list_;
};

}  // namespace frit::python

template <frit::python::Literal kHint>
struct nanobind::detail::type_caster<frit::python::Hinted<kHint>> {
  NB_TYPE_CASTER(frit::python::Hinted<kHint>, const_name(kHint.characters))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    value.object = source;
    return true;
  }
};

template <frit::python::Literal kHint>
struct nanobind::detail::type_caster<frit::python::Returned<kHint>> {
  NB_TYPE_CASTER(frit::python::Returned<kHint>, const_name(kHint.characters))

  static handle from_cpp(const Value& source, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return source.object.inc_ref();
  }
};
