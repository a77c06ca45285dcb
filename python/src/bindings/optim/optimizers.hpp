#pragma once

// What the bindings of frit's optimisers share with those of the user's own.

#include <string>
#include <vector>

#include "bindings/nn/bindings.hpp"
#include "frit/optim.hpp"

namespace frit::python {

using Names = std::vector<std::string>;
using Group = nb::typed<nb::dict, nb::str, nb::any>;

optim::Parameters parameters_in(std::string_view op, const Group& group, const Names& names);

/// It changes the parameters with the GIL, and then evaluates them without it.
void take_step(optim::Optimizer& self, Hinted<"Gradients"> gradients);

void bind_custom_optimizer(nb::module_& module);
void bind_schedules(nb::module_& module);
void bind_scaler(nb::module_& module);
void bind_averaging(nb::module_& module);

}  // namespace frit::python
