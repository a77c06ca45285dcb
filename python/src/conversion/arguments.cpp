#include "conversion/arguments.hpp"

#include <algorithm>
#include <array>

#include "bindings/quantized.hpp"
#include "conversion/foreign_arrays.hpp"
#include "frit/autodiff.hpp"
#include "frit/creation.hpp"
#include "frit/kernel/value.hpp"
#include "internal/mutation.hpp"
#include "interpreter/gil.hpp"

namespace frit::python {
namespace {

Scalar from_int(std::string_view op, nb::handle number, bool bound_for_float) {
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
  if (overflow == 0) return value;
  const std::uint64_t large = PyLong_AsUnsignedLongLong(number.ptr());
  if (PyErr_Occurred() == nullptr) return large;
  PyErr_Clear();
  if (bound_for_float) {
    const double real = PyLong_AsDouble(number.ptr());
    if (PyErr_Occurred() == nullptr) return real;
    PyErr_Clear();
  }
  fail<ValueError>("{}: an integer of {} bits and its sign does not fit any dtype here.", op,
                   nb::str(number.attr("bit_length")()).c_str());
}

void check_tensor_like(std::string_view op, nb::handle object) {
  if (quantized_in(object) != nullptr) refuse_quantized(op);
  if (is_tensor_like(object)) return;
  fail<TypeError>(
      "{}: cannot make a tensor from an object of type {}. Pass a tensor, an array, a number or "
      "nested lists of them.",
      op, class_of(object));
}

/// Whether the op only compares its operands, so that their dtypes have no bearing on its result's.
bool only_compares(std::string_view op) {
  constexpr std::array<std::string_view, 8> kComparisons{
      "equal",   "not_equal",     "less", "less_equal",
      "greater", "greater_equal", "isin", "searchsorted"};
  return std::ranges::count(kComparisons, op) > 0;
}

}  // namespace

DType result_type_with(DType dtype, Scalar number) {
  // `where` takes every dtype, so its result has the promoted one. Nothing is computed.
  return where(true, zeros({}, {dtype, host()}), number).dtype();
}

Scalar to_scalar(std::string_view op, nb::handle object, bool bound_for_float) {
  if (PyFloat_CheckExact(object.ptr())) return PyFloat_AS_DOUBLE(object.ptr());
  if (PyBool_Check(object.ptr())) return object.ptr() == Py_True;
  if (PyLong_Check(object.ptr())) return from_int(op, object, bound_for_float);
  if (PyFloat_Check(object.ptr())) return PyFloat_AS_DOUBLE(object.ptr());
  if (PyComplex_Check(object.ptr())) {
    return Scalar::from_parts(PyComplex_RealAsDouble(object.ptr()),
                              PyComplex_ImagAsDouble(object.ptr()));
  }
  if (is_tensor_like(object)) {
    const Tensor value = *TensorArgument(op, object, host());
    if (internal::is_tracked(value)) {
      fail<TypeError>(
          "{}: expected a number, through which this tensor's gradient could not flow. Use "
          "stop_gradient, or where and broadcast_to.",
          op);
    }
    if (value.ndim() == 0) return to_scalar(op, to_number(value));
  }
  fail<TypeError>("{}: expected a number, but got an object of type {}.", op, class_of(object));
}

Scalar to_real(std::string_view op, nb::handle object, bool bound_for_float) {
  const Scalar value = to_scalar(op, object, bound_for_float);
  if (is_complex(value.held_as()))
    fail<TypeError>("{}: expected a real number, but got {}.", op, value);
  return value;
}

std::int64_t to_integer(std::string_view op, nb::handle object) {
  if (PyIndex_Check(object.ptr()) == 0 || PyBool_Check(object.ptr())) {
    fail<TypeError>("{}: expected an integer, but got an object of type {}.", op, class_of(object));
  }
  const nb::object number = checked(PyNumber_Index(object.ptr()));
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
  if (overflow != 0) fail<ValueError>("{}: {} does not fit int64.", op, nb::str(number).c_str());
  return value;
}

std::int64_t to_diagonal(std::string_view op, nb::handle object) {
  return PyLong_CheckExact(object.ptr()) ? PyNumber_AsSsize_t(object.ptr(), nullptr)
                                         : to_integer(op, object);
}

bool is_sequence(nb::handle object) {
  // Arrays have `__index__` and `__len__` whatever their rank, so only trying tells.
  if (PySequence_Check(object.ptr()) == 0) return false;
  if (PySequence_Size(object.ptr()) >= 0) return true;
  PyErr_Clear();
  return false;
}

std::string to_text(nb::handle text) {
  const auto encoded = nb::steal<nb::bytes>(
      checked(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "backslashreplace")).release());
  return {encoded.c_str(), encoded.size()};
}

Shape to_shape(std::string_view op, nb::handle object) {
  if (!is_sequence(object)) return {to_integer(op, object)};
  Shape shape;
  for (const nb::handle item : object) shape.push_back(to_integer(op, item));
  return shape;
}

Axes to_axes(std::string_view op, nb::handle object) {
  if (object.is_none()) return {};
  if (PyLong_CheckExact(object.ptr())) return to_integer(op, object);
  return to_shape(op, object);
}

Device to_device(std::string_view op, nb::handle object) {
  if (nb::isinstance<Device>(object)) return nb::cast<Device>(object);
  if (!PyUnicode_Check(object.ptr())) {
    fail<TypeError>(
        "{}: expected a frit.Device or a name such as \"cuda:0\", but got an object of type {}.",
        op, class_of(object));
  }
  const std::string name = to_text(object);
  return without_gil([&] { return Device(name); });  // The first use of a kind loads its driver.
}

std::uint64_t to_word(std::string_view op, nb::handle object) {
  const Scalar value = to_scalar(op, object);
  if (!is_integer(value.held_as()))
    fail<TypeError>("{}: expected an integer, but got {}.", op, value);
  if (value.as<double>() < 0)
    fail<ValueError>("{}: {} is negative. Use an integer from 0 to 2**64 - 1.", op, value);
  return value.as<std::uint64_t>();
}

std::optional<random::Generator> to_generator(std::string_view op, nb::handle object) {
  if (object.is_none()) return std::nullopt;
  if (!nb::isinstance<random::Generator>(object)) {
    fail<TypeError>("{}: expected a frit.random.Generator, but got an object of type {}.", op,
                    class_of(object));
  }
  return nb::cast<const random::Generator&>(object);
}

CreationOptions to_options(std::string_view op, nb::handle dtype, nb::handle device) {
  return {.dtype = to_optional_dtype(op, dtype), .device = to_optional_device(op, device)};
}

Device host() {
  static const Device kCpu("cpu");
  return kCpu;
}

std::optional<Device> device_among(std::span<const nb::handle> operands) {
  for (const nb::handle operand : operands) {
    if (const Tensor* tensor = tensor_in(operand)) return tensor->device();
    if (const QuantizedTensor* quantized = quantized_in(operand)) return quantized->device();
  }
  return std::nullopt;
}

bool is_tensor_like(nb::handle object) {
  return is_plain_number(object) || is_list_or_tuple(object) || PyRange_Check(object.ptr()) ||
         is_foreign_array(object) || Py_TYPE(object.ptr()) == variable_class;
}

Tensor to_tensor(std::string_view op, nb::handle object, const CreationOptions& options) {
  if (const Tensor* given = tensor_in(object)) return asarray(*given, options);
  if (Py_TYPE(object.ptr()) == variable_class)
    return asarray(*nb::inst_ptr<kernel::Variable>(object), options);
  check_tensor_like(op, object);
  const std::optional<DType> dtype = options.dtype;
  if (is_plain_number(object)) {
    return asarray(to_scalar(op, object, dtype && is_inexact(*dtype)), options);
  }
  if (!is_foreign_array(object)) return from_nested_lists(op, object, options);
  const Tensor x = from_foreign_array(op, object, /*share=*/false);
  if (!options.device && x.device() == host()) return asarray(x, {dtype, default_device()});
  return asarray(x, options);
}

Tensor to_tensor_among(std::string_view op, nb::handle object,
                       std::span<const nb::handle> operands) {
  if (const Tensor* given = tensor_in(object)) return *given;
  const std::optional<Device> device = device_among(operands);
  Tensor x = to_tensor(op, object, {.device = device});
  const auto needs_double = [op](nb::handle operand) {
    const Tensor* tensor = tensor_in(operand);
    if (tensor == nullptr) return false;
    const DType dtype = tensor->dtype();
    return dtype == float64 || dtype == complex128 ||
           (is_integer(dtype) && size_of(dtype) >= size_of(float32) && only_compares(op));
  };
  if (!(is_list_or_tuple(object) || is_plain_number(object)) || !is_inexact(x.dtype()) ||
      std::ranges::none_of(operands, needs_double))
    return x;
  return to_tensor(op, object,
                   {.dtype = is_complex(x.dtype()) ? complex128 : float64, .device = device});
}

std::vector<Tensor> to_tensors(std::string_view op, nb::handle sequence) {
  if (PySequence_Check(sequence.ptr()) == 0) {
    fail<TypeError>("{}: expected a list or a tuple of tensors, but got an object of type {}.", op,
                    class_of(sequence));
  }
  const nb::tuple held(sequence);
  // Only tensors affect the other items' conversion, and each item searches this list.
  std::vector<nb::handle> given;
  for (const nb::handle item : held) {
    if (tensor_in(item) != nullptr) given.push_back(item);
  }

  std::vector<Tensor> tensors;
  tensors.reserve(held.size());
  for (const nb::handle item : held) tensors.push_back(to_tensor_among(op, item, given));
  return tensors;
}

Tensor to_indices(std::string_view op, nb::handle object, Device device) {
  if (const Tensor* given = tensor_in(object)) return *given;
  const Tensor indices = to_tensor(op, object, {.device = host()});
  const bool has_no_dtype = indices.size() == 0 && !is_foreign_array(object);
  return asarray(indices, {.dtype = has_no_dtype ? int64 : indices.dtype(), .device = device});
}

Tensor to_source(std::string_view op, nb::handle object, const Tensor& target) {
  if (const Tensor* given = tensor_in(object)) return *given;
  return to_tensor(op, object, {.dtype = target.dtype(), .device = target.device()});
}

Tensor to_shared_tensor(std::string_view op, nb::handle object, const CreationOptions& options) {
  check_tensor_like(op, object);
  const Tensor* given = tensor_in(object);
  if (given == nullptr && !is_foreign_array(object)) {
    fail<ValueError>("{}: an object of type {} has no memory to share, but copy is False.", op,
                     class_of(object));
  }
  Tensor x = given != nullptr ? *given : from_foreign_array(op, object, /*share=*/true);
  if (const DType dtype = options.dtype.value_or(x.dtype()); dtype != x.dtype()) {
    fail<ValueError>("{}: converting {} to {} needs a copy, but copy is False.", op, x.dtype(),
                     dtype);
  }
  if (const Device device = options.device.value_or(x.device()); device != x.device()) {
    fail<ValueError>("{}: moving from {} to {} needs a copy, but copy is False.", op, x.device(),
                     device);
  }
  return x;
}

}  // namespace frit::python
