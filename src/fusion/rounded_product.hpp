#pragma once

// The CPU gives a half-precision product in float32. With its rounding in memory, that is soon
// freed.

#include <cstdint>

#include "graph/node.hpp"

namespace frit::fusion {

/// What a walk and the planner's graph both know of a node.
template <typename Numbers>
struct NodeSketch {
  graph::Kind kind;
  DType dtype;
  std::int64_t size;
  /// Null unless it is element-wise work.
  const graph::Formula* formula;
  Numbers inputs;
};
template <typename Numbers>
NodeSketch(graph::Kind, DType, std::int64_t, const graph::Formula*, Numbers) -> NodeSketch<Numbers>;

/// Whether the node rounds the result of a matmul or a primitive, perhaps with a bias, to a half
/// type. `sketch_of` gives each node by its number.
bool is_rounded_product(std::int32_t number, const auto& sketch_of) {
  using graph::Kind;
  const auto node = sketch_of(number);
  if (node.formula != &graph::kConversion || !is_half(node.dtype)) return false;
  const auto under_views = [&](std::int32_t input) {
    auto found = sketch_of(input);
    while (found.kind == Kind::kView) found = sketch_of(found.inputs[0]);
    return found;
  };
  auto source = under_views(node.inputs[0]);
  if (source.kind == Kind::kMap && source.inputs.size() == 2 &&
      under_views(source.inputs[1]).size < source.size)
    source = under_views(source.inputs[0]);
  // Lowering turns a primitive's outputs into views of its destinations.
  return source.dtype == float32 && source.size == node.size &&
         (source.kind == Kind::kMatmul || source.kind == Kind::kOutput ||
          source.kind == Kind::kDestination);
}

}  // namespace frit::fusion
