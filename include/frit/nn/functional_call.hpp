#pragma once

// A model as a function of its parameters, for `grad`, `vmap` and the other transforms.

#include <utility>
#include <vector>

#include "frit/autodiff.hpp"
#include "frit/nn/module.hpp"

#pragma GCC visibility push(default)
namespace frit::detail {

/// While one is alive, the model's parameters and buffers that `tensors` names hold those tensors.
class LentTensors {
 public:
  LentTensors(const nn::Module& model, const TensorDict& tensors);
  ~LentTensors();
  LentTensors(const LentTensors&) = delete;
  LentTensors& operator=(const LentTensors&) = delete;

 private:
  /// Each with the contents that it had before.
  std::vector<std::pair<MutableTensor, Contents>> saved_;
};

/// The parameters that are not frozen, with their history.
TensorDict trained_parameters(const nn::Module& model);

}  // namespace frit::detail

namespace frit::nn {

/// Calls the model, with `tensors` in place of the parameters and buffers at those paths.
/// Gradients flow to the tensors. The call may not give one of those parameters or buffers a new
/// value, and no other thread may use the model meanwhile.
template <std::derived_from<Module> Model, typename... Inputs>
auto functional_call(Model& model, const TensorDict& tensors, Inputs&&... arguments) {
  const detail::LentTensors lent(model, tensors);
  return detail::call_module(model, std::forward<Inputs>(arguments)...);
}

/// Turns `f`, which uses the model, into a function that returns its value and a `TensorDict` of
/// its gradients by the parameters that are not frozen. The model must outlive that function.
template <typename Function>
auto value_and_grad(const Module& model, Function f) {
  return [&model, held = detail::Held<Function>{std::move(f)}](const auto&... arguments) {
    return frit::value_and_grad([&](const TensorDict& parameters) {
      const detail::LentTensors lent(model, parameters);
      return held.function(arguments...);
    })(detail::trained_parameters(model));
  };
}

/// The same without the value. `vmap` of it gives each example's gradients.
template <typename Function>
auto grad(const Module& model, Function f) {
  return [both = value_and_grad(model, std::move(f))](const auto&... arguments) {
    return both(arguments...).second;
  };
}

}  // namespace frit::nn
#pragma GCC visibility pop
