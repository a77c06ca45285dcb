#pragma once

// From Python's objects to the arguments of `nn`, and back.

#include <string_view>
#include <vector>

#include "conversion/arguments.hpp"
#include "frit/autodiff.hpp"
#include "frit/nn/module.hpp"
#include "interpreter/gil.hpp"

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

/// The parameters and buffers of one of Python's modules, under their whole names.
class Mirror : public nn::Module {
 public:
  Mirror(std::string_view op, nb::handle module);

  /// As `retire`, before any of them is given a new value.
  void retire_values() const;
};

}  // namespace frit::python
