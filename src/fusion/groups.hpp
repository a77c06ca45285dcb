#pragma once

// Decides which roots share a kernel, and the order in which kernels run.

#include <vector>

#include "fusion/plan.hpp"

namespace frit::fusion {

/// What one step of a plan computes.
struct Group {
  /// A matmul comes first. So does a primitive, and then its destinations.
  std::vector<NodeId> roots{};
  /// Its kernels, so far without writing their `results`. Where there are several, each does a box
  /// of the work. But an update's first `copies` copy its base, and its last makes the change.
  std::vector<FusedKernel> kernels{};
  std::size_t copies = 0;
  std::optional<Assignment> assignment{};
  /// Instead of kernels, for a matmul that the CPU's engine or a library does.
  std::optional<runtime::Matmul> matmul{};
  /// What it reads from memory. Those of a library call, a primitive or a transfer come first.
  std::vector<Access> reads{};
  /// For an update, the node whose memory could become the result's, which spares the copies.
  NodeId base = kNoNode;
  /// For a matmul or a convolution on the CPU: a kernel, and perhaps then a matmul, that follow it
  /// tile by tile.
  std::vector<Group> epilogue{};

  /// Adds what the kernels read.
  void collect_reads();
  /// GPUs have little room for parameters, and the time to compile grows with the rest.
  bool is_small_enough() const;
};

/// A group, which is of no use if an `obstacle` must be in memory first.
struct GroupAttempt {
  Group group;
  NodeId obstacle;
};

/// The group of one root, or of several that may fuse. If those do not, it has no kernels.
GroupAttempt group_of(const PlanGraph& nodes, const std::vector<NodeId>& roots);

struct Grouping {
  /// In an order in which they can run.
  std::vector<Group> groups;
  std::vector<Alias> aliases;
};

/// Makes more roots where a node turns out to be needed in memory.
Grouping group_roots(PlanGraph& nodes, bool fuse);

/// Moves cheap groups into their only readers, where that is quicker.
void absorb_inputs(PlanGraph& nodes, Grouping& grouping);

/// Runs some groups sooner than they were made, to save memory. Their order stays valid.
void improve_order(const PlanGraph& nodes, std::vector<Group>& groups);

}  // namespace frit::fusion
