#pragma once

// The planner's graph while it is lowered. Each node is rewritten as it is added, after its inputs.

#include <map>

#include "fusion/fused_kernel.hpp"

namespace frit::fusion {

class Lowerer {
 public:
  explicit Lowerer(std::vector<Ref<graph::Node>>& own_nodes) : own_nodes_(own_nodes) {}

  /// Adds the copies of one walk, and returns their ids. `ids` has those that are there already.
  std::vector<NodeId> add_all(std::vector<PlanNode> copies, std::vector<NodeId> ids);

  std::vector<PlanNode> nodes;

 private:
  /// Makes a graph from tracers.
  using Decomposition = std::function<Ref<graph::Node>(const graph::Nodes&)>;

  // In lowering.cpp.
  NodeId push(PlanNode node);
  NodeId add(PlanNode node);
  NodeId add_lowered(PlanNode node);
  void add_primitive(PlanNode call, std::vector<NodeId>& outputs);
  void join_views(PlanNode& view) const;
  void skip_round_trip(PlanNode& rounding);
  NodeId widen_afresh(NodeId id);
  graph::Nodes tracers_for(const std::vector<NodeId>& inputs) const;
  std::vector<NodeId> splice(const std::vector<NodeId>& inputs, const graph::Nodes& tracers,
                             const graph::Nodes& results, const std::vector<NodeId>& models);
  NodeId splice(const std::vector<NodeId>& inputs, const Decomposition& decomposition);
  NodeId add_view(NodeId base, const Shape& shape, const Layout& layout);
  static void turn_into_view(PlanNode& node, NodeId base, const Layout& layout);
  static void turn_into_view(PlanNode& node, NodeId base);
  /// The node under the views, and the way through it, if a node of `shape` has these elements.
  Access under_views(NodeId id, const Shape& shape) const;

  // In lower_matmul.cpp.
  void lower_matmul(PlanNode& matmul);
  void multiply_by_reducing(PlanNode& matmul);
  void multiply_in_32_bits(PlanNode& matmul);
  void multiply_halves(PlanNode& matmul);
  std::optional<NodeId> multiply_padded(const std::array<NodeId, 2>& operands, const Shape& shape);
  NodeId padded(NodeId base, const Shape& shape, const Shape& larger);

  // In channels_last.cpp.
  bool is_channels_last(NodeId id) const;
  bool should_turn(const PlanNode& node) const;
  void keep_channels_last(PlanNode& node);

  std::vector<Ref<graph::Node>>& own_nodes_;
  /// The first rounding of each node to each half type.
  std::map<std::pair<NodeId, DType>, NodeId> roundings_;
  /// The padded copies of matrices, by the node and the old and new extents.
  std::map<std::array<std::int64_t, 5>, NodeId> padded_;
};

}  // namespace frit::fusion
