#pragma once

// Choosing a model's layers by name.

#include <string>
#include <string_view>
#include <vector>

#include "frit/nn/module.hpp"

namespace frit::nn {

/// The layers whose path is one of the targets, or ends in one after a dot. Without targets, all of
/// them. Throws if there are none, or none for some target. `kind` is what errors call the layers.
Named<Module*> targeted(std::string_view op, std::string_view kind, Named<Module*> layers,
                        const std::vector<std::string>& targets);

}  // namespace frit::nn
