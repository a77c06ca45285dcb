#pragma once

#include <span>

#include "graph/node.hpp"

namespace frit::tensor {

/// To be called when the last handle on a node goes, if the node has a `watch_index`.
void stop_watching(graph::Node& node);

/// Evaluates nodes that nobody asked for. One that fails a check of its values stays pending, so
/// that the error reaches whoever does ask.
void evaluate_to_free_memory(std::span<const Ref<graph::Node>> nodes);

}  // namespace frit::tensor
