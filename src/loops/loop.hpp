#pragma once

// A loop as a primitive holds it: a body that was traced once, and how often to run it.

#include <cstddef>
#include <cstdint>
#include <optional>

#include "graph/node.hpp"
#include "ops/primitive.hpp"

namespace frit::loops {

/// A traced function. Its parameters are distinct tracers, and all have elements, as do its
/// results. Those depend only on the parameters, on constants and on iotas. A result may be a
/// parameter or a constant, or the same node as another. Nothing evaluates a body's nodes, so their
/// edges can be read without the graph's lock.
struct Body {
  graph::Nodes parameters, results;
};

/// The body's parameters are the carries, one slice of each scanned input, and then the captured
/// tensors, which are the same in each step. Its results are the carries, and then one slice of
/// each stacked output. A step's number, if it is needed, is an ordinary int64 carry.
struct Loop {
  Body body;
  std::size_t carries = 0, scanned = 0;
  /// At least 1. It means nothing with a condition.
  std::int64_t length = 0;
  /// Whether the slices are read and written from the last to the first.
  bool reverse = false;
  /// A while loop has one, and no slices. It has the body's parameters, and one bool as its result.
  std::optional<Body> condition{};
};

/// The inputs are computed, contiguous, on one device and in the parameters' order. It fills the
/// outputs: the carries, and then the stacks.
void run_loop(const Loop& loop, const ops::Tensors& inputs, const ops::Tensors& outputs);

}  // namespace frit::loops
