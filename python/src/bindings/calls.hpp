#pragma once

// Binds a C++ function by the types of its parameters. For each type, `hint_of` gives what the
// signature shows, and `from_python` converts the argument.

#include <array>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "conversion/arguments.hpp"
#include "frit/convolution.hpp"
#include "frit/nn/definition.hpp"
#include "frit/nn/parameter.hpp"
#include "frit/optim/schedules.hpp"
#include "interpreter/gil.hpp"

namespace frit::python {

/// What the conversions of one call share.
struct Call {
  /// The arguments, and the layer's first parameter. Arrays and lists go to their device.
  std::vector<nb::handle> operands() const {
    std::vector<nb::handle> all(given.begin(), given.end());
    if (first_parameter.is_valid()) all.push_back(first_parameter);
    return all;
  }

  std::string_view op;
  std::span<const nb::handle> given{};
  nb::object first_parameter{};
  /// Whether the call changes what other threads can see. It then keeps the GIL.
  bool writes = false;
  /// The buffers that it may give new values.
  std::vector<nn::Buffer> updated{};
};

/// A tensor argument that is made of integers even if it is an empty list.
struct Indices : Tensor {};

bool hint_of(bool*);
Integer hint_of(std::int64_t*);
RealNumber hint_of(double*);
Hinted<"bool | int"> hint_of(std::optional<bool>*);
Hinted<"float | Sequence[float]"> hint_of(nn::Factors*);
Integers hint_of(Shape*);
Integers hint_of(Axes*);
Integers hint_of(Spatial*);
Hinted<"_Integers | Literal['same', 'valid']"> hint_of(std::optional<Spatial>*);
DTypeLike hint_of(DType*);
DeviceLike hint_of(Device*);
Hinted<"float | Callable[[int], float]"> hint_of(optim::Rate*);
Hinted<"Generator"> hint_of(random::Generator*);
TensorLike hint_of(Tensor*);
template <typename Value>
auto hint_of(std::optional<Value>*) -> decltype(hint_of(static_cast<Value*>(nullptr)));

/// A type without an overload of its own is converted by the one of these that returns it.
inline constexpr auto kConverters =
    std::make_tuple(to_integer, to_optional_integer, to_double, to_optional_double, to_shape,
                    to_axes, to_generator, to_dtype, to_optional_dtype, to_optional_device);

template <typename Value>
void from_python(Call& call, nb::handle given, Value& value) {
  value = std::get<Value (*)(std::string_view, nb::handle)>(kConverters)(call.op, given);
}

inline void from_python(Call& /*call*/, bool given, bool& value) { value = given; }

inline void from_python(Call& /*call*/, nb::handle given, std::optional<bool>& value) {
  value = given.is_none() ? std::nullopt : std::optional(static_cast<bool>(nb::bool_(given)));
}

inline void from_python(Call& call, nb::handle given, nn::Factors& value) {
  std::vector<double> list;
  if (is_sequence(given)) {
    for (const nb::handle each : given) list.push_back(to_double(call.op, each));
  } else if (!given.is_none()) {
    list.push_back(to_double(call.op, given));
  }
  value = list;
}

inline void from_python(Call& call, nb::handle given, Spatial& value) {
  // Adaptive pooling's one such argument may have `None` for an axis that is to keep its size.
  const std::string_view op = call.op;
  if (!(op.starts_with("adaptive_") || op.starts_with("Adaptive")) || !is_sequence(given)) {
    value = given.is_none() ? Shape() : to_shape(op, given);
    return;
  }
  Shape size;
  for (const nb::handle each : given) size.push_back(each.is_none() ? -1 : to_integer(op, each));
  value = size;
}

/// `None` gives an undefined one.
inline void from_python(Call& call, nb::handle given, Tensor& value) {
  if (const Tensor* tensor = tensor_in(given)) {
    value = *tensor;
  } else if (!given.is_none()) {
    value = to_tensor_among(call.op, given, call.operands());
  }
}

inline void from_python(Call& call, nb::handle given, Indices& value) {
  if (const Tensor* tensor = tensor_in(given)) {
    value = {*tensor};
  } else {
    value = {to_indices(call.op, given, device_among(call.operands()).value_or(default_device()))};
  }
}

inline auto to_python(Tensor x) { return wrap(std::move(x)); }
template <Literal kHint>
Returned<kHint> to_python(Returned<kHint> result) {
  return result;
}

template <typename Value>
using Given = decltype(hint_of(static_cast<std::decay_t<Value>*>(nullptr)));

template <typename Value>
Value converted(Call& call, const Given<Value>& given) {
  Value value{};
  from_python(call, given, value);
  return value;
}

nb::handle object_in(const auto& given) {
  if constexpr (requires { given.object; }) return given.object;
  return Py_None;
}

/// Binds `function` as `name`. Its errors start with `op`, and `extras` are nanobind's.
template <typename Result, typename... Values>
void bind_call(nb::module_& module, const char* name, const char* op, Result (*function)(Values...),
               const auto&... extras) {
  const auto convert_and_call = [op, function](Given<Values>... given) {
    const std::array<nb::handle, sizeof...(Values)> objects{object_in(given)...};
    Call call{op, objects};
    std::tuple<std::decay_t<Values>...> values{converted<std::decay_t<Values>>(call, given)...};
    std::optional<KeepGil> keep_gil;
    if (call.writes) keep_gil.emplace();
    for (const nn::Buffer& buffer : call.updated) retire(*buffer);
    return to_python(std::apply(function, values));
  };
  module.def(name, convert_and_call, extras...);
}

/// Binds an op on one tensor. Unlike `bind_call`, it borrows the tensor, which is faster.
template <typename... Values>
void bind_op(nb::module_& module, const char* name, Tensor (*function)(const Tensor&, Values...),
             const auto&... extras) {
  const auto convert_and_call = [op = std::string_view(name), function](TensorLike x,
                                                                        Given<Values>... given) {
    Call call{op};
    return wrap(function(*TensorArgument(op, x), converted<std::decay_t<Values>>(call, given)...));
  };
  module.def(name, convert_and_call, extras...);
}

/// The same with a parameter for each member of the op's options. `Members` are their types.
template <typename... Members, typename Options>
void bind_with_options(nb::module_& module, const char* name,
                       Tensor (*function)(const Tensor&, const Options&), const auto&... extras) {
  const auto convert_and_call = [op = std::string_view(name), function](TensorLike x,
                                                                        Given<Members>... given) {
    Call call{op};
    return wrap(function(*TensorArgument(op, x), {converted<Members>(call, given)...}));
  };
  module.def(name, convert_and_call, extras...);
}

}  // namespace frit::python
