#pragma once

#include "frit/memory.hpp"
#include "graph/node.hpp"

namespace frit::tensor {

/// `share_from` for addresses of any device.
Tensor share_on(std::string_view op, runtime::Device& device, const Memory& memory);

/// A computed node's strides. Axes of extent 1 get contiguous ones, as other libraries expect.
Strides strides_for_others(const graph::Node& node);

}  // namespace frit::tensor
