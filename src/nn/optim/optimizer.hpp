#pragma once

// What an optimiser's steps share with their rules, and with the saving and loading of its state.

#include <string>
#include <vector>

#include "frit/optim/optimizer.hpp"
#include "nn/shared.hpp"

namespace frit::optim {

/// The entry of a state that has a half-precision parameter's value before it was rounded.
inline constexpr const char* kMaster = "master";

inline constexpr const char* kVelocity = "momentum_buffer";
/// How the names start that `StateNames::is_open` allows.
inline constexpr std::string_view kOwnTensor = "tensor.", kOwnNumber = "number.";

inline bool has_master(const Tensor& parameter) {
  return nn::widened(parameter.dtype()) != parameter.dtype();
}

/// The state for a parameter that may have been moved or converted, with zeros for those entries of
/// `always` that it lacks.
TensorDict state_beside(const Tensor& parameter, const TensorDict& state,
                        const std::vector<std::string>& always);

inline Tensor entry_or_zeros(const Update& update, const char* name, const Tensor& like) {
  return update.state.contains(name) ? update.state.at(name) : zeros_like(like);
}

/// Moves a running mean in the state that share of the way to the target, and returns it.
inline Tensor move_towards(Update& update, const char* name, const Tensor& target, double share) {
  const Tensor before = entry_or_zeros(update, name, target);
  update.state.set(name, before + share * (target - before));
  return update.state.at(name);
}

/// Weight decay on the parameter itself.
inline void shrink(Update& update, double weight_decay) {
  if (weight_decay != 0) update.value = update.value * (1 - update.lr * weight_decay);
}

}  // namespace frit::optim
