#pragma once

#include <string_view>
#include <utility>

#include "frit/detail/transforms.hpp"

namespace frit::autodiff {

/// Calls `f` once, and gives its results and the linear map from tangents to theirs.
std::pair<detail::Tensors, detail::FlatFunction> linearize(std::string_view op,
                                                           const detail::FlatFunction& f,
                                                           const detail::Tensors& primals);

}  // namespace frit::autodiff
