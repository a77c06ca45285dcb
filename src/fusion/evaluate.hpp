#pragma once

#include <span>
#include <string>

#include "graph/node.hpp"

namespace frit::fusion {

/// How a long graph is cut into segments.
struct Cuts {
  bool are_allowed = true;
  /// If it is not 0, the roots are the latest work of a loop that is still going on. Only its
  /// earlier steps are computed, if it has any, and at least so many nodes stay pending.
  std::int32_t left_pending = 0;
};

/// Computes the nodes, each on its device. Each step's results are committed as it ends, so after
/// an error the work done so far stands and the rest can be tried again.
/// `between_steps` may be null, and may throw. If the heap runs out, `host` gives back its idle
/// blocks and the work goes on.
void evaluate(std::span<graph::Node* const> roots, runtime::Device& host, void (*between_steps)(),
              Cuts cuts = {});

/// The steps that `evaluate` would run.
std::string explain(std::span<graph::Node* const> roots);

}  // namespace frit::fusion
