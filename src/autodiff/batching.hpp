#pragma once

// The batching rule of each kind of node. No tensor here has history.

#include <cstdint>
#include <span>
#include <vector>

#include "ops/primitive.hpp"

namespace frit::autodiff {

using ops::MaybeBatched;

/// The value with a batch axis, even if it is the same for the whole batch.
Tensor stacked(const MaybeBatched& x, std::int64_t count);

/// Does the work of a pending node on other inputs, for a batch of `count` if any is batched.
MaybeBatched redo(const graph::Node& node, std::span<const MaybeBatched> inputs,
                  std::int64_t count);
/// The same for a primitive, from its operands to its outputs.
std::vector<MaybeBatched> redo_primitive(const graph::Node& call,
                                         std::span<const MaybeBatched> operands,
                                         std::int64_t count);

/// The sum of a node's values over the batch, which is the gradient of an argument that the batch
/// shares. A matmul, a convolution or a scatter sums as it goes, so no element's own is ever made.
class SumOverBatch {
 public:
  /// It looks only into nodes that depend on the tracers with this serial.
  SumOverBatch(graph::Node& node, std::uint64_t serial);

  /// The nodes whose values `from` takes.
  const std::vector<graph::Node*>& needs() const { return needs_; }
  Tensor from(std::span<const MaybeBatched> values, std::int64_t count) const;

 private:
  /// The views, and overwrites of zeros, that lead up to the node from `core_`, which is summed.
  std::vector<const graph::Node*> views_;
  graph::Node* core_;
  std::vector<graph::Node*> needs_;
};

}  // namespace frit::autodiff
