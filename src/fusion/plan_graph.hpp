#pragma once

// The planner's copy of a pending graph. It holds only what the plan key does, so a plan fits every
// graph with that key, and it refers to no node, so planning needs no lock.

#include <cstdint>
#include <optional>
#include <vector>

#include "fusion/boxes.hpp"
#include "graph/node.hpp"

namespace frit::fusion {

using NodeId = std::int32_t;
inline constexpr NodeId kNoNode = -1;

/// Where a plan finds a node when it runs: at this place in the walk, or if it is negative, at
/// `~origin` among the plan's own nodes.
using Origin = std::int32_t;

struct PlanNode : graph::Attributes {
  graph::Kind kind = graph::Kind::kBuffer;
  runtime::Device* device = nullptr;
  DType dtype = float32;
  Shape shape{};
  std::int64_t size = 0;
  /// A destination's one input is its primitive, whose own inputs are its operands.
  std::vector<NodeId> inputs{};
  Origin origin = 0;
  /// Whether its origin is a pending node of the walk, which takes any memory that it is given.
  bool commits = false;
  /// Whether it must end up computed.
  bool store = false;
  /// Whether something will still refer to it afterwards.
  bool outlives = false;
  /// Whether lowering has made it a view of the node that now does its work.
  bool is_turned = false;
  /// For a primitive, the device's own implementation, if that was chosen.
  std::optional<runtime::Implementation> implementation{};

  /// A fusion root is computed by exactly one kernel, and others read it from memory. Any other
  /// node is computed again by each kernel that needs it.
  bool is_root = false;
  /// Whether it is one only to spare work, and so reaches memory only if another kernel reads it.
  bool is_optional = false;
  /// Whether it has a half type, or is element-wise work whose only large inputs are such nodes.
  bool is_from_halves = false;
  /// The cost of its formula, and of all that is computed along with it down to roots and buffers.
  int cost = 0;
  int inlined_cost = 0;
  /// How many of those it reads.
  int inlined_reads = 0;

  bool is_in_memory() const { return is_root || kind == graph::Kind::kBuffer; }
  std::int64_t bytes() const { return size * element_bytes(dtype); }
};

class PlanGraph {
 public:
  /// Takes nodes that come after their inputs, and chooses the fusion roots. Without `fuse`, every
  /// operation is one.
  PlanGraph(std::vector<PlanNode> nodes, bool fuse);

  NodeId size() const { return static_cast<NodeId>(nodes_.size()); }
  PlanNode& operator[](NodeId id) { return nodes_[id]; }
  const PlanNode& operator[](NodeId id) const { return nodes_[id]; }

  /// The nodes that are needed, inputs first. A node's deepest input comes first, so that shallow
  /// results do not wait in memory while a long chain runs. Of the results to store, the shallowest
  /// comes first, so that each layer's gradient frees its inputs during the backward pass.
  std::vector<NodeId> in_running_order() const;

  /// For a cast from a half type to float32 that need not reach memory, its input. Else `kNoNode`.
  NodeId before_widening(NodeId id) const;

 private:
  /// What must be in memory for that input.
  NodeId as_stored(const PlanNode& node, std::size_t input) const;
  NodeId under_views(NodeId id) const;
  NodeId holder_of_operand(const PlanNode& matmul, std::size_t input) const;
  void find_work_on_halves();
  void store_statistics_for_history();
  void mark_what_must_reach_memory(bool fuse);
  void mark_what_is_too_much_to_inline();
  void mark_what_scans_would_slow_down();

  std::vector<PlanNode> nodes_;
};

/// Whether it is an overwrite that its readers may look through, to the parts.
inline bool is_join(const PlanNode& node) {
  return node.kind == graph::Kind::kOverwrite && node.is_join();
}

/// Where an overwrite with a known offset puts its part, if that is a box. A join's always is.
std::optional<Box> box_of_part(const PlanGraph& nodes, const PlanNode& overwrite);

/// Whether it is a matmul that goes neither to the CPU's engine nor to a GPU's library. Its
/// generated kernel can compute its operands, and go on with its result.
bool is_fusing_matmul(const PlanNode& node);

/// Whether a matmul or a primitive reads that input as it is stored, if it is a widened half type.
bool widens_input(const PlanNode& node, std::size_t input);

/// The inputs that a primitive or a transfer reads from memory.
std::span<const NodeId> inputs_in_memory(const PlanNode& node);

}  // namespace frit::fusion
