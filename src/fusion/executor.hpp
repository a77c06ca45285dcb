#pragma once

// Runs plans. Its working memory is reused, so it allocates nothing but the results.

#include <vector>

#include "fusion/in_place.hpp"
#include "fusion/plan.hpp"
#include "graph/walk.hpp"

namespace frit::fusion {

inline graph::Node& node_at(Origin origin, const Plan& plan, const graph::Walk& walk) {
  return origin >= 0 ? *walk[origin].node : *plan.own_nodes[~origin];
}

/// After an exception it is of no further use.
class Executor {
 public:
  /// Takes what the plan needs from the graph, so that other threads may change that while it runs.
  /// `graph_mutex` must be held.
  void bind(const Plan& plan, const graph::Walk& walk);
  /// `between_steps` is also called now and then within a long step. It may be null.
  void run(const Plan& plan, void (*between_steps)());

 protected:
  struct Slot {
    Ref<runtime::Buffer> buffer;
    /// The node's first element, as an address and as a position in the buffer.
    std::byte* data = nullptr;
    std::int64_t offset = 0;
    Ref<graph::Node> node;
    Parts value{};
  };

  Slot& slot(NodeId id) { return slots_[id]; }
  /// Does the step's work, once its outputs' slots have memory, which may be its base's.
  void launch(const Step& step, bool takes_base);
  /// Whether the value reads that memory through a node other than the assignment's base.
  bool reads_slice_of(const Assignment& assignment, const runtime::Buffer& memory);

 private:
  void run(const Step& step);
  bool may_take_base(const Step& step, std::optional<InPlace>& in_place);
  /// Together they count as one launch, as the boxes of one kernel do.
  void run_as_one(std::span<const BoundLaunch> launches, runtime::Device& device);
  void submit(const BoundLaunch& launch, const CachedKernel& kernel);
  /// Those of all the step's launches, one after the other.
  void gather_arguments(const Step& step);
  void run_batch(const Step& step);
  void run_with_epilogue(const Step& step);
  void run_call(const Step& step);
  void run_implementation(const Step& step, const runtime::Epilogue* epilogue);
  const std::byte* address_of(const Call::Input& input);
  void run_primitive(const Step& step);
  void commit_alias(const Alias& alias);
  void fill_in(const BoundLaunch& launch, Bits* arguments);

  // In run_assignments.cpp.
  std::int64_t moved_by(const Assignment& assignment);
  bool collides(const Assignment& assignment, const Slot& target);
  bool can_assign_in_place(const Step& step);
  void run_assignments(const Step& step, bool takes_base);

  std::vector<Slot> slots_;
  std::vector<Bits> arguments_;
  graph::Walk readers_;
  /// How many of the step's assignments have been made.
  std::size_t assigned_ = 0;
};

}  // namespace frit::fusion
