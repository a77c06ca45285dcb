#include "frit/creation.hpp"

#include <nanobind/stl/optional.h>

#include <optional>

#include "bindings/calls.hpp"

namespace frit::python {
namespace {

/// Whether the object is a tensor that has the dtype and the device asked for.
bool is_as_asked(nb::handle object, const CreationOptions& options) {
  const Tensor* x = tensor_in(object);
  return x != nullptr && options.dtype.value_or(x->dtype()) == x->dtype() &&
         options.device.value_or(x->device()) == x->device();
}

using TensorObject = nb::typed<nb::object, Tensor>;

TensorObject as_array(TensorLike object, DTypeLike dtype, DeviceLike device,
                      std::optional<bool> copy) {
  constexpr std::string_view kOp = "asarray";
  const CreationOptions options = to_options(kOp, dtype, device);
  if (copy != true && is_as_asked(object, options)) return nb::borrow<TensorObject>(object.object);
  if (copy == false) return wrap(to_shared_tensor(kOp, object, options));
  const Tensor x = to_tensor(kOp, object, options);
  return wrap(copy == true && tensor_in(object) != nullptr ? snapshot(x) : x);
}

/// For a function whose result has the device of `x`: anything but a tensor counts as being on the
/// default one, though it stays on the CPU until its dtype is settled.
CreationOptions options_like(std::string_view op, nb::handle x, nb::handle dtype,
                             nb::handle device) {
  CreationOptions options = to_options(op, dtype, device);
  if (!options.device && tensor_in(x) == nullptr) options.device = default_device();
  return options;
}

TensorObject as_type(TensorLike x, DTypeLike dtype, bool copy, DeviceLike device) {
  constexpr std::string_view kOp = "astype";
  CreationOptions options = options_like(kOp, x, nb::none(), device);
  options.dtype = to_dtype(kOp, dtype);
  if (!copy && is_as_asked(x, options)) return nb::borrow<TensorObject>(x.object);
  return wrap(asarray(*TensorArgument(kOp, x, host()), options));
}

/// Binds `zeros` and `zeros_like`, or another such pair.
void bind_filled(nb::module_& module, const char* name,
                 Tensor (*by_shape)(const Shape&, const CreationOptions&), const char* like_name,
                 Tensor (*like)(const Tensor&, const CreationOptions&), const char* summary) {
  module.def(
      name,
      [name, by_shape](Integers shape, DTypeLike dtype, DeviceLike device) {
        return wrap(by_shape(to_shape(name, shape), to_options(name, dtype, device)));
      },
      "shape"_a, "dtype"_a = nb::none(), nb::kw_only(), "device"_a = nb::none(), summary);
  module.def(
      like_name,
      [like_name, like](TensorLike x, DTypeLike dtype, DeviceLike device) {
        return wrap(
            like(*TensorArgument(like_name, x, host()), options_like(like_name, x, dtype, device)));
      },
      nb::arg(), "dtype"_a = nb::none(), nb::kw_only(), "device"_a = nb::none(), summary);
}

/// A number for a new tensor of that dtype. A weakly typed result, such as `sqrt(2.0)`, keeps its
/// double precision only through `astype`.
nb::object number_for(nb::handle value, std::optional<DType> dtype) {
  const Tensor* x = tensor_in(value);
  const bool widens =
      x != nullptr && is_inexact(x->dtype()) && (dtype == float64 || dtype == complex128);
  if (!widens) return nb::borrow(value);
  return wrap(asarray(*x, {result_type(x->dtype(), float64), host()}));
}

auto make_full(Integers shape, Number value, DTypeLike dtype, DeviceLike device) {
  const CreationOptions options = to_options("full", dtype, device);
  const bool inexact = options.dtype && is_inexact(*options.dtype);
  return wrap(full(to_shape("full", shape),
                   to_scalar("full", number_for(value, options.dtype), inexact), options));
}

auto make_full_like(TensorLike object, Number value, DTypeLike dtype, DeviceLike device) {
  constexpr std::string_view kOp = "full_like";
  const TensorArgument x(kOp, object, host());
  const CreationOptions options = options_like(kOp, object, dtype, device);
  const DType wanted = options.dtype.value_or((*x).dtype());
  return wrap(
      full_like(*x, to_scalar(kOp, number_for(value, wanted), is_inexact(wanted)), options));
}

auto make_arange(RealNumber start, RealNumber stop, RealNumber step, DTypeLike dtype,
                 DeviceLike device) {
  constexpr std::string_view kOp = "arange";
  const CreationOptions options = to_options(kOp, dtype, device);
  const auto real = [&](nb::handle value) {
    return to_real(kOp, number_for(value, options.dtype));
  };
  const Scalar first = real(start);
  if (stop.object.is_none()) return wrap(arange(0, first, real(step), options));
  return wrap(arange(first, real(stop), real(step), options));
}

auto make_linspace(Number start, Number stop, Integer num, DTypeLike dtype, DeviceLike device,
                   bool endpoint) {
  constexpr std::string_view kOp = "linspace";
  const CreationOptions options = to_options(kOp, dtype, device);
  const auto end = [&](nb::handle value) {
    return to_scalar(kOp, number_for(value, options.dtype), true);
  };
  return wrap(linspace(end(start), end(stop), to_integer(kOp, num),
                       {options.dtype, options.device, endpoint}));
}

auto make_eye(Integer rows, Integer columns, Integer k, DTypeLike dtype, DeviceLike device) {
  EyeOptions options{.k = to_diagonal("eye", k)};
  options.dtype = to_optional_dtype("eye", dtype).value_or(options.dtype);
  options.device = to_optional_device("eye", device);
  return wrap(eye(to_integer("eye", rows),
                  to_integer("eye", columns.object.is_none() ? rows : columns), options));
}

}  // namespace

void bind_creation(nb::module_& module) {
  module.def("asarray", as_array, nb::arg(), "dtype"_a = nb::none(), nb::kw_only(),
             "device"_a = nb::none(), "copy"_a = nb::none(),
             "A tensor from a number, nested lists, or any buffer or DLPack array.\n\n"
             "Arrays keep their dtype; Python's floats and complex numbers get the precision of\n"
             "`default_dtype()`. Foreign memory is copied, because evaluation may come later.\n"
             "`copy=False` shares it on the CPU, and it must then not change while frit may read\n"
             "it. A tensor is returned itself, unless a copy, a conversion or another device is\n"
             "asked for. Anything else goes to `device`, or to the default one.");
  module.def(
      "astype", as_type, nb::arg(), "dtype"_a, nb::kw_only(), "copy"_a = true,
      "device"_a = nb::none(),
      "Converts each element. Floats become integers by truncation, which saturates and\n"
      "turns NaN into 0; integers wrap. A complex tensor can become only complex or bool.\n"
      "Tensors never see each other change, so `copy` only decides whether the result may be\n"
      "the same object.");
  bind_op(module, "bitcast", bitcast, nb::arg(), "dtype"_a,
          "The same bits as another dtype of that size.");
  bind_filled(module, "zeros", zeros, "zeros_like", zeros_like, "Every element is 0.");
  bind_filled(module, "ones", ones, "ones_like", ones_like, "Every element is 1.");
  bind_filled(module, "empty", empty, "empty_like", empty_like,
              "The same as `zeros`, which takes no memory until it is evaluated.");
  module.def("full", make_full, "shape"_a, "fill_value"_a, "dtype"_a = nb::none(), nb::kw_only(),
             "device"_a = nb::none(), "Every element is `fill_value`.");
  module.def("full_like", make_full_like, nb::arg(), "fill_value"_a, "dtype"_a = nb::none(),
             nb::kw_only(), "device"_a = nb::none(),
             "`full` with a tensor's shape and, by default, its dtype and device.");
  module.def(
      "arange", make_arange, nb::arg(), "stop"_a = nb::none(), "step"_a = 1, "dtype"_a = nb::none(),
      nb::kw_only(), "device"_a = nb::none(),
      "start, start + step, ... up to but not including `stop`. One number alone is `stop`.");
  module.def("linspace", make_linspace, nb::arg(), nb::arg(), "num"_a, nb::kw_only(),
             "dtype"_a = nb::none(), "device"_a = nb::none(), "endpoint"_a = true,
             "`num` evenly spaced values from the first number to the second. An integer dtype\n"
             "takes their floors, and must hold them.");
  module.def("eye", make_eye, "n_rows"_a, "n_cols"_a = nb::none(), "k"_a = 0, nb::kw_only(),
             "dtype"_a = nb::none(), "device"_a = nb::none(),
             "A matrix with ones on diagonal `k` and zeros elsewhere.");
}

}  // namespace frit::python
