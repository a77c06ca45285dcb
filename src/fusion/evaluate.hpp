#pragma once

#include <span>
#include <string>

#include "graph/node.hpp"

namespace frit::fusion {

/// Computes the nodes, each on its device. Each step's results are committed as it ends, so after
/// an error the work done so far stands and the rest can be tried again.
/// `between_steps` may be null, and may throw. If the heap runs out, `host` gives back its idle
/// blocks and the work goes on.
void evaluate(std::span<graph::Node* const> roots, runtime::Device& host, void (*between_steps)());

/// Computes the earlier steps of a loop that is still going on, and leaves its latest work pending.
/// A graph that has no cuts between steps is left as it is.
void evaluate_earlier_steps(std::span<graph::Node* const> roots, runtime::Device& host,
                            void (*between_steps)());

/// The steps that `evaluate` would run.
std::string explain(std::span<graph::Node* const> roots);

}  // namespace frit::fusion
