#include "bindings/nn/calls.hpp"

#include "bindings/random.hpp"

namespace frit::python {

std::vector<nb::handle> Call::operands() const {
  std::vector<nb::handle> all(given.begin(), given.end());
  if (first_parameter.is_valid()) all.push_back(first_parameter);
  return all;
}

void from_python(Call& /*call*/, nb::handle given, bool& value) {
  value = static_cast<bool>(nb::bool_(given));
}

void from_python(Call& call, nb::handle given, std::int64_t& value) {
  value = to_integer(call.op, given);
}

void from_python(Call& call, nb::handle given, double& value) { value = to_double(call.op, given); }

void from_python(Call& call, nb::handle given, std::optional<std::int64_t>& value) {
  value = to_optional_integer(call.op, given);
}

void from_python(Call& call, nb::handle given, std::optional<double>& value) {
  value = to_optional_double(call.op, given);
}

void from_python(Call& call, nb::handle given, Shape& value) { value = to_shape(call.op, given); }

void from_python(Call& call, nb::handle given, Spatial& value) {
  value = given.is_none() ? Shape() : to_shape(call.op, given);
}

void from_python(Call& call, nb::handle given, std::optional<random::Generator>& value) {
  value = to_generator(call.op, given);
}

void from_python(Call& call, nb::handle given, Tensor& value) {
  if (const Tensor* tensor = tensor_in(given)) {
    value = *tensor;
  } else if (!given.is_none()) {
    value = to_tensor_among(call.op, given, call.operands());
  }
}

void from_python(Call& call, nb::handle given, Indices& value) {
  if (const Tensor* tensor = tensor_in(given)) {
    value = {*tensor};
  } else {
    value = {to_indices(call.op, given, device_among(call.operands()).value_or(default_device()))};
  }
}

namespace {

/// Adds the kinds of argument that only constructors have.
struct Assigner {
  void operator()(auto* value) const { from_python(call, given, *value); }
  void operator()(std::optional<DType>* value) const { *value = to_optional_dtype(call.op, given); }
  void operator()(std::optional<Device>* value) const {
    *value = to_optional_device(call.op, given);
  }
  void operator()(optim::Rate* value) const { *value = to_double(call.op, given); }

  void operator()(std::array<double, 2>* value) const {
    if (!is_sequence(given) || nb::len(given) != 2)
      fail<TypeError>("{}: {} must be two numbers, not {}.", call.op, name,
                      nb::repr(given).c_str());
    *value = {to_double(call.op, nb::object(given[0])), to_double(call.op, nb::object(given[1]))};
  }

  void operator()(std::optional<Spatial>* value) const {
    *value = PyUnicode_Check(given.ptr())
                 ? choose<std::optional<Spatial>>(call.op, "padding by name", given,
                                                  {{"same", std::nullopt}, {"valid", 0}})
                 : Spatial(to_shape(call.op, given));
  }

  void operator()(const nn::Choice& choice) const {
    *choice.value = choose<std::uint8_t>(call.op, name, given, choice.names);
  }

  Call& call;
  nb::handle given;
  const char* name;
};

struct ValueReader {
  nb::object operator()(auto* value) const { return nb::cast(*value); }
  nb::object operator()(std::array<double, 2>* value) const {
    return nb::make_tuple(value->front(), value->back());
  }
  nb::object operator()(Spatial* value) const { return of_shape(value->list()); }
  nb::object operator()(Shape* value) const { return of_shape(*value); }
  nb::object operator()(const nn::Choice& choice) const {
    return nb::str(std::string(choice.name()).c_str());
  }

  nb::object operator()(optim::Rate* value) const {
    double* constant = std::get_if<double>(value);
    return constant != nullptr ? (*this)(constant) : nb::none();
  }

  template <typename Value>
  nb::object operator()(std::optional<Value>* value) const {
    if (*value) return (*this)(&**value);
    return std::is_same_v<Value, Spatial> ? nb::object(nb::str("same")) : nb::none();
  }

  static nb::object of_shape(const Shape& shape) {
    if (shape.size() > 1) return shape_tuple(shape);
    return shape.empty() ? nb::none() : nb::cast(shape.back());
  }
};

}  // namespace

void assign(Call& call, nb::handle given, const nn::Argument& argument) {
  std::visit(Assigner{call, given, argument.name}, argument.member);
}

nb::object value_of(const nn::Argument& argument) {
  return std::visit(ValueReader(), argument.member);
}

}  // namespace frit::python
