#pragma once

// What the ops on quantised tensors share, and what `matmul` needs of them.

#include <optional>

#include "base/block_formats.hpp"
#include "frit/quantized.hpp"
#include "graph/node.hpp"

namespace frit::ops {

/// Throws if there is none of that name.
const BlockFormat& block_format(std::string_view op, std::string_view name);

/// If the node is a pending result of `dequantize` in float32, what it was given. The caller holds
/// `graph_mutex`.
struct PendingBlocks {
  Ref<graph::Node> bytes;
  const BlockFormat* format;
};
std::optional<PendingBlocks> blocks_under(const graph::Node& node);

/// `multiply_matrices`, if an operand is a pending result of `dequantize` or its transpose.
/// Otherwise it is undefined. The result's batch axes may be merged with its rows.
Tensor try_dequantizing_matmul(const Tensor& a, const Tensor& b);

}  // namespace frit::ops
