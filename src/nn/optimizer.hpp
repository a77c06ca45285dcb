#pragma once

// What an optimiser's steps share with the saving and loading of its state.

#include <string>
#include <vector>

#include "frit/optim.hpp"
#include "nn/shared.hpp"

namespace frit::optim {

/// The entry of a state that has a half-precision parameter's value before it was rounded.
inline constexpr const char* kMaster = "master";

inline bool has_master(const Tensor& parameter) {
  return nn::widened(parameter.dtype()) != parameter.dtype();
}

/// The state for a parameter that may have been moved or converted, with zeros for those entries of
/// `always` that it lacks.
TensorDict state_beside(const Tensor& parameter, const TensorDict& state,
                        const std::vector<std::string>& always);

}  // namespace frit::optim
