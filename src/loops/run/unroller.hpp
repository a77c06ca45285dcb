#pragma once

// Takes a loop's body apart into operations on the single elements of one system. Views and
// overwrites only choose elements, and reductions and matmuls are unrolled in their usual order.

#include <compare>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <unordered_map>
#include <vector>

#include "fusion/fused_kernel.hpp"
#include "loops/run/systems.hpp"

namespace frit::loops {

/// The loop that the node calls, if it has few enough steps to be unrolled in that many systems.
/// Otherwise null: a kernel of its own then costs little beside its steps.
const Loop* short_loop_in(const graph::Node& call, std::int64_t systems = 1);

/// One step of a short loop within the body. It is named by the index of its slices.
struct InnerStep {
  const InnerStep* outer;
  const graph::Node* call;
  const Loop* loop;
  std::int64_t index;

  friend auto operator<=>(const InnerStep&, const InnerStep&) = default;
};

/// One element of a node for each system.
struct NodeElement {
  const graph::Node* node;
  Layout at;
  /// Null for the outermost body's nodes.
  const InnerStep* step = nullptr;
};

/// Once it has met something that it cannot unroll, what it gives means nothing.
class Unroller {
 public:
  /// It appends to the kernel, whose shape is the grid. An access's node is a parameter's number.
  /// `is_in_memory` says which of those can be read at a position that is only known later.
  Unroller(const Loop& loop, std::vector<bool> is_in_memory, std::size_t most_operations,
           fusion::FusedKernel& kernel);

  ir::Id value_of(NodeElement element);
  /// From now on, the element is not computed but has that value.
  void assume(const NodeElement& element, ir::Id value);
  /// The element of `input` that the layout, which is over the node's shape, maps the node's to.
  NodeElement through(const NodeElement& element, const graph::Node& input, const Layout& layout);
  /// The same for an input that broadcasts to the node.
  NodeElement spread(const NodeElement& element, const graph::Node& input);
  /// Equal operations are one.
  ir::Id apply(const fusion::Operation& operation);

  /// Returns the condition. Unless it holds, the body cannot be unrolled.
  bool require(bool holds) { return fits_ = fits_ && holds; }
  bool fits() { return require(kernel_.operations.size() <= most_operations_); }

  /// The nodes that the kernel's scalars number.
  std::vector<const graph::Node*> constants;
  /// The outputs of the checks that it has met. Those are known, so their inputs are not read.
  std::vector<NodeElement> checks;

 private:
  using Operands = std::vector<NodeElement>;

  /// A gather's table under its views: the element at index 0, and the step along the axis.
  struct Table {
    NodeElement first;
    std::int64_t stride;
    bool is_in_memory;
  };

  NodeElement follow_moves(NodeElement element);
  NodeElement through_overwrite(const NodeElement& element);
  NodeElement enter(const NodeElement& output, const Loop& inner);
  NodeElement argument_for(const NodeElement& parameter);
  bool has_room(std::int64_t count);
  void add_line(Operands& operands, NodeElement first, std::int64_t stride, std::int64_t count);
  std::int64_t index_along_axis(const NodeElement& element);
  Table table_of(const NodeElement& gather);

  Operands operands_of(const NodeElement& element);
  Operands reduced_operands(const NodeElement& element);
  Operands matmul_operands(const NodeElement& element);
  Operands scatter_operands(const NodeElement& element);

  ir::Id compute(const NodeElement& element, const std::vector<ir::Id>& operands);
  ir::Id read(const NodeElement& parameter);
  ir::Id constant(const graph::Node& node);
  ir::Id checked_extent(const NodeElement& output);
  ir::Id multiply(DType dtype, std::span<const ir::Id> operands);
  ir::Id gather(const NodeElement& element, std::span<const ir::Id> operands);
  ir::Id scatter(const NodeElement& element, std::span<const ir::Id> operands);
  ir::Id integer(std::int64_t value);

  const Loop& loop_;
  std::vector<bool> is_in_memory_;
  std::size_t most_operations_, operands_listed_ = 0;
  fusion::FusedKernel& kernel_;
  std::unordered_map<const graph::Node*, std::size_t> parameters_;
  std::map<Key, ir::Id> by_element_, by_content_;
  std::set<InnerStep> inner_steps_;
  bool fits_ = true;
};

}  // namespace frit::loops
