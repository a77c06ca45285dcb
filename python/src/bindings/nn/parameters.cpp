// `Parameter` and `Buffer` are subclasses of `Tensor` whose objects point into a handle's
// contents, so every operation sees the current tensor.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>

#include <unordered_map>

#include "bindings/nn/bindings.hpp"
#include "bindings/quantized.hpp"
#include "frit/autodiff.hpp"
#include "internal/mutation.hpp"

namespace frit::python {
namespace {

using frit::detail::Contents;

/// It adds nothing, but nanobind wants a type for each class.
template <typename Handle>
struct Object : Contents {};

/// Those that Python has had, by the keys of their gradients. The GIL guards it.
std::unordered_map<std::uint64_t, std::weak_ptr<Contents>>& known_parameters() {
  static auto* const all = new std::unordered_map<std::uint64_t, std::weak_ptr<Contents>>;
  return *all;
}

void remember_parameter(const MutableTensor& parameter) {
  static std::size_t next_sweep = 0;
  auto& known = known_parameters();
  if (known.size() >= next_sweep) {
    std::erase_if(known, [](const auto& each) { return each.second.expired(); });
    next_sweep = 2 * known.size() + 64;
  }
  if (const auto key = internal::key_of_leaf(parameter)) known[*key] = parameter.contents();
}

template <typename Handle>
std::shared_ptr<Object<Handle>> object_for(const Handle& handle) {
  if (handle.contents()->is_parameter) remember_parameter(handle);
  return std::reinterpret_pointer_cast<Object<Handle>>(handle.contents());
}

template <typename Handle>
Handle handle_in(nb::handle object) {
  return Handle(nb::inst_ptr<Contents>(object)->shared_from_this());
}

void set_value(nb::handle self, Hinted<"_TensorLike | frit.QuantizedTensor"> value) {
  if (Py_TYPE(self.ptr()) != parameter_class || quantized_in(value) == nullptr)
    return set_mutable_tensor(self, to_source("set", value, *tensor_in(self)));
  const KeepGil keep_gil;
  retire(*tensor_in(self));
  handle_in<nn::Parameter>(self).set(*quantized_in(value));
}

/// A quantised parameter gives a tensor of its own, so that reading it leaves no floats behind.
auto get_data(nb::handle self) {
  const Tensor& own = *tensor_in(self);
  const QuantizedTensor* blocks = blocks_in(self);
  return wrap(blocks != nullptr ? dequantize(*blocks, own.dtype()) : stop_gradient(own));
}

std::string repr_of(const char* name, nb::handle self) {
  const Tensor own = *tensor_in(self);
  if (const QuantizedTensor* blocks = blocks_in(self))
    return fmt::format("{}({}, dtype={})", name, repr(*blocks), own.dtype());
  return name + without_gil([own] { return repr(own); }).substr(sizeof("Tensor") - 1);
}

auto new_parameter(Hinted<"_TensorLike | frit.QuantizedTensor"> data,
                   std::optional<bool> requires_grad, DTypeLike dtype) {
  const std::optional<DType> wanted = to_optional_dtype("Parameter", dtype);
  if (quantized_in(data) == nullptr) {
    const Tensor value = to_tensor("Parameter", data);
    return object_for(
        nn::Parameter(astype(value, wanted.value_or(value.dtype())), requires_grad.value_or(true)));
  }
  const nn::Parameter parameter(*quantized_in(data), wanted.value_or(float32));
  parameter.set_requires_grad(requires_grad.value_or(false));
  return object_for(parameter);
}

/// In PyTorch this converts the parameter, where `set` converts the value.
void set_data(nb::handle self, nb::typed<nb::handle, Tensor> value) {
  const Tensor &own = *tensor_in(self), *given = tensor_in(value);
  if (given != nullptr && (given->dtype() != own.dtype() || given->device() != own.device())) {
    fail<TypeError>(
        "data: it is {} on {}, and cannot become {} on {}. Convert the module with its `to`, or "
        "the value with `set`.",
        own.dtype(), to_string(own.device()), given->dtype(), to_string(given->device()));
  }
  set_value(self, {value});
}

constexpr const char* kNoGrad =
    "grad: a parameter holds no gradient. Read or replace it in what backward returns, as "
    "gradients[parameter]; there is nothing to zero. To leave a parameter out of a step, set its "
    "requires_grad to False.";

template <typename Handle>
auto bind_mutable_tensor(nb::module_& module, const char* name, bool Contents::* flag,
                         const char* summary) {
  nb::class_<Object<Handle>, Tensor> type(module, name, nb::is_final(), nb::dynamic_attr(),
                                          nb::is_weak_referenceable(), summary);
  const auto arguments = [flag](nb::handle self) -> nb::tuple {
    const Contents& contents = *nb::inst_ptr<Contents>(self);
    if (contents.quantized != nullptr)
      return nb::make_tuple(QuantizedTensor(*contents.quantized), false, contents.dtype());
    return nb::make_tuple(wrap(stop_gradient(contents)), contents.*flag);
  };
  const auto attributes = [](nb::handle self) -> nb::object { return self.attr("__dict__"); };
  type.def("set", set_value,
           "Puts in the value without its history, converted to this dtype and device.\n"
           "A quantised parameter rounds it. A `QuantizedTensor` makes a parameter quantised.")
      .def_prop_rw("data", get_data, set_data,
                   "The value without its history. Assigning one of its dtype and device is `set`.")
      .def_prop_rw(
          "grad", [](nb::handle) { throw nb::attribute_error(kNoGrad); },
          [](nb::handle, nb::handle) { throw nb::attribute_error(kNoGrad); },
          nb::for_setter(nb::arg().none()), "There is none: `backward` returns the gradients.")
      .def("__hash__", [](nb::handle self) { return reinterpret_cast<std::intptr_t>(self.ptr()); })
      .def("__repr__", [name](nb::handle self) { return repr_of(name, self); })
      .def(
          "__reduce__",
          [=](nb::handle self) {
            return nb::make_tuple(self.type(), arguments(self), attributes(self));
          },
          nb::sig("def __reduce__(self) -> tuple[Any, ...]"))
      .def(
          "__copy__",
          [=](nb::handle self) {
            nb::object twin = self.type()(*arguments(self));
            attributes(twin).attr("update")(attributes(self));
            return twin;
          },
          nb::sig("def __copy__(self) -> Any"))
      .def(
          "__deepcopy__",
          [=](nb::handle self, nb::handle memo) {
            nb::object twin = self.type()(*arguments(self));
            memo[nb::builtins()["id"](self)] = twin;  // An attribute may lead back to it.
            const nb::object deepcopy = nb::module_::import_("copy").attr("deepcopy");
            attributes(twin).attr("update")(deepcopy(attributes(self), memo));
            return twin;
          },
          nb::sig("def __deepcopy__(self, memo: object, /) -> Any"));
  return type;
}

bool is_of(nb::handle object, const PyTypeObject* type) { return Py_TYPE(object.ptr()) == type; }

}  // namespace

void set_mutable_tensor(nb::handle object, const Tensor& value) {
  const KeepGil keep_gil;
  const auto tensor = handle_in<MutableTensor>(object);
  retire(*tensor);
  tensor.set(value);
}

std::vector<nn::Parameter> to_parameters(std::string_view op, nb::handle object) {
  if (is_of(object, parameter_class)) return {handle_in<nn::Parameter>(object)};
  const auto refuse = [&](nb::handle found) {
    fail<TypeError>(
        "{}: expected parameters, as model.parameters() gives them, but got an object of type {}.",
        op, class_of(found));
  };
  if (!nb::isinstance<nb::iterable>(object)) refuse(object);
  std::vector<nn::Parameter> parameters;
  for (const nb::handle item : object) {
    if (!is_of(item, parameter_class)) refuse(item);
    parameters.push_back(handle_in<nn::Parameter>(item));
  }
  return parameters;
}

nn::Buffer to_buffer(std::string_view op, nb::handle object) {
  if (object.is_none()) return {};
  if (!is_of(object, buffer_class))
    fail<TypeError>("{}: expected an nn.Buffer, but got an object of type {}.", op,
                    class_of(object));
  return handle_in<nn::Buffer>(object);
}

MutableTensor to_mutable_tensor(nb::handle object) { return handle_in<MutableTensor>(object); }

nb::object to_object(const MutableTensor& tensor) {
  const auto& contents = tensor.contents();
  if (contents->is_parameter) return nb::cast(object_for(nn::Parameter(contents)));
  return nb::cast(object_for(nn::Buffer(contents)));
}

MutableTensor handle_on(const Tensor& x) {
  auto contents = std::make_shared<Contents>();
  static_cast<Tensor&>(*contents) = x;
  return MutableTensor(std::move(contents));
}

nb::object parameter_with_key(std::uint64_t key) {
  const auto found = known_parameters().find(key);
  const MutableTensor parameter(found != known_parameters().end() ? found->second.lock() : nullptr);
  return parameter.defined() ? to_object(parameter) : nb::none();
}

void check_is_module(std::string_view op, nb::handle object) {
  if (!nb::hasattr(object, "_named_tensors"))
    fail<TypeError>("{}: expected an nn.Module, but got an object of type {}.", op,
                    class_of(object));
}

Mirror::Mirror(std::string_view op, nb::handle module) {
  check_is_module(op, module);
  for (const nb::handle entry : module.attr("_named_tensors")()) {
    const nb::object name = entry[0], tensor = entry[1];
    if (is_of(tensor, parameter_class)) {
      add_parameter(to_text(name), handle_in<nn::Parameter>(tensor));
    } else {
      add_buffer(to_text(name), to_buffer(op, tensor));
    }
  }
}

void Mirror::retire_values() const {
  for (const auto& [name, each] : named_parameters()) retire(*each);
  for (const auto& [name, each] : named_buffers()) retire(*each);
}

void bind_parameters(nb::module_& module) {
  auto parameter = bind_mutable_tensor<nn::Parameter>(
      module, "Parameter", &Contents::requires_grad,
      "A tensor that is trained. It is a leaf for `backward`, the same one whatever its value.\n"
      "Made from a `QuantizedTensor`, it is frozen and keeps only the blocks.");
  parameter
      .def(nb::new_(&new_parameter), "data"_a, "requires_grad"_a = nb::none(),
           "dtype"_a = nb::none())
      .def_prop_ro(
          "quantized",
          [](nb::handle self) {
            const QuantizedTensor* blocks = blocks_in(self);
            return blocks != nullptr ? std::optional(*blocks) : std::nullopt;
          },
          "Its blocks, or None. `linear` and `embedding` use those, and to any other operation it\n"
          "is `dequantize(blocks, dtype)`.")
      .def_prop_rw(
          "requires_grad",
          [](nb::handle self) { return handle_in<nn::Parameter>(self).requires_grad(); },
          [](nb::handle self, bool wanted) {
            retire(*tensor_in(self));
            handle_in<nn::Parameter>(self).set_requires_grad(wanted);
          },
          "False if it is frozen: it then gets no gradient, and optimisers leave it alone.")
      .def(
          "requires_grad_",
          [](nb::handle self, bool wanted) {
            self.attr("requires_grad") = wanted;
            return Returned<"Parameter">{nb::borrow(self)};
          },
          "requires_grad"_a = true, "Sets `requires_grad`, and returns the parameter.");
  auto buffer = bind_mutable_tensor<nn::Buffer>(
      module, "Buffer", &Contents::persistent,
      "A tensor that belongs to a model and is not trained, such as a running mean.");
  buffer
      .def(nb::new_([](TensorLike data, bool persistent) {
             return object_for(nn::Buffer(to_tensor("Buffer", data), persistent));
           }),
           "data"_a, "persistent"_a = true)
      .def_prop_ro(
          "persistent", [](nb::handle self) { return handle_in<nn::Buffer>(self).persistent(); },
          "Whether it is part of its module's `state_dict`.")
      .def_prop_rw(
          "requires_grad", [](nb::handle) { return false; },
          [](nb::handle, bool wanted) {
            if (wanted) fail<ValueError>("Buffer: it cannot be trained. Make it a Parameter.");
          },
          "Always False.");
  parameter_class = reinterpret_cast<PyTypeObject*>(parameter.ptr());
  buffer_class = reinterpret_cast<PyTypeObject*>(buffer.ptr());
  tensor_class->tp_flags &= ~Py_TPFLAGS_BASETYPE;
  module.def("is_tracked", internal::is_tracked);
}

}  // namespace frit::python
