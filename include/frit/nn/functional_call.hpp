#pragma once

// A model as a function of its parameters, for `grad`, `vmap` and the other transforms.

#include <utility>
#include <vector>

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

}  // namespace frit::nn
#pragma GCC visibility pop
