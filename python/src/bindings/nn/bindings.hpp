#pragma once

// From Python's objects to the arguments of `nn`, and back.

#include <string_view>
#include <vector>

#include "bindings/calls.hpp"
#include "frit/autodiff.hpp"
#include "frit/nn/module.hpp"

namespace frit::python {

using ParameterList = Hinted<"Iterable[Parameter]">;

/// Any iterable of parameters.
std::vector<nn::Parameter> to_parameters(std::string_view op, nb::handle object);

/// The object's own, not a copy.
Gradients& to_gradients(std::string_view op, nb::handle object);

/// `None` gives a handle on nothing.
nn::Buffer to_buffer(std::string_view op, nb::handle object);

/// A handle on a Python object that is a `Parameter` or a `Buffer`, and the way back.
MutableTensor to_mutable_tensor(nb::handle object);
nb::object to_object(const MutableTensor& tensor);

/// A handle of its own on any tensor, with its history.
MutableTensor handle_on(const Tensor& x);

/// The parameter whose gradient is kept under that key, or None if Python has no such one.
nb::object parameter_with_key(std::uint64_t key);

/// Throws unless it is one of Python's modules.
void check_is_module(std::string_view op, nb::handle object);

/// The parameters and buffers of one of Python's modules, under their whole names.
class Mirror : public nn::Module {
 public:
  Mirror(std::string_view op, nb::handle module);

  /// As `retire`, before any of them is given a new value.
  void retire_values() const;
};

/// Makes `frit.nn` export the function of that name.
inline void export_function(nb::module_& module, const char* name) {
  module.attr("_functions").attr("append")(name);
}

/// Binds a function or a lambda as one of `frit.nn`.
void bind_function(nb::module_& module, const char* name, auto function, const auto&... extras) {
  bind_call(module, name, name, +function, extras...);
  export_function(module, name);
}

}  // namespace frit::python
