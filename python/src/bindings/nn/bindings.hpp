#pragma once

// From Python's objects to the arguments of `nn`, and back.

#include <initializer_list>
#include <string_view>
#include <vector>

#include "conversion/arguments.hpp"
#include "conversion/errors.hpp"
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

/// New Python objects for a layer's parameters and buffers, by name.
Returned<"dict[str, Any]"> members_of(const nn::Module& layer);

/// The parameters and buffers of one of Python's modules, under their whole names.
class Mirror : public nn::Module {
 public:
  Mirror(std::string_view op, nb::handle module);

  /// As `retire`, before any of them is given a new value.
  void retire_values() const;
};

/// A call's tensors. Arrays and lists go to the device of the others, and `None` is undefined.
class TensorsAmong {
 public:
  TensorsAmong(std::string_view op, std::initializer_list<nb::handle> all) : op_(op), all_(all) {}

  Tensor required(nb::handle object) const { return to_tensor_among(op_, object, all_); }
  Tensor optional(nb::handle object) const {
    return object.is_none() ? Tensor() : required(object);
  }

 private:
  std::string_view op_;
  std::vector<nb::handle> all_;
};

}  // namespace frit::python
