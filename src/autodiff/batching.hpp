#pragma once

// What each kind of node becomes for a whole batch of examples. No tensor here has history.

#include <cstdint>
#include <span>
#include <vector>

#include "tensor/internals.hpp"

namespace frit::autodiff {

/// A value for each example: along the first axis if it is batched, and else the same for all.
struct Examples {
  Tensor tensor;
  bool is_batched = false;
};

/// The examples along a first axis, even if they are all the same.
Tensor stacked(const Examples& x, std::int64_t count);

/// Does the work of a pending node on other inputs, for `count` examples if any is batched.
Examples redo(const graph::Node& node, std::span<const Examples> inputs, std::int64_t count);

/// The sum of a node's values over the examples, which is the gradient of what they share. Where
/// the node is a product or a scatter, one such adds them up, and no example's own is ever made.
class SumOverExamples {
 public:
  /// It looks only into nodes that depend on the tracers with this serial.
  SumOverExamples(graph::Node& node, std::uint64_t serial);

  /// The nodes whose values `from` takes.
  const std::vector<graph::Node*>& needs() const { return needs_; }
  Tensor from(std::span<const Examples> values, std::int64_t count) const;

 private:
  /// The views that lead from its core up to the node.
  std::vector<const graph::Node*> views_;
  graph::Node* core_;
  std::vector<graph::Node*> needs_;
};

}  // namespace frit::autodiff
