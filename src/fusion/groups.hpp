#pragma once

// Decides which roots share a kernel, and the order in which kernels run.

#include <vector>

#include "fusion/plan.hpp"

namespace frit::fusion {

/// What one step of a plan computes.
struct Group {
  /// A matmul comes first. So does a primitive, and then its destinations.
  std::vector<NodeId> roots{};
  /// Its kernels, so far without writing their `results`. An update's first copies its base.
  std::vector<FusedKernel> kernels{};
  /// Instead of kernels, for a matmul that the CPU's engine or a library does.
  std::optional<runtime::Matmul> matmul{};
  /// What it reads from memory. Those of a library call, a primitive or a transfer come first.
  std::vector<Access> reads{};
  /// For an update, the node whose memory could become the result's, which spares the first kernel.
  NodeId base = kNoNode;
  /// For a matmul or a convolution on the CPU: a kernel, and perhaps then a matmul, that follow it
  /// tile by tile.
  std::vector<Group> epilogue{};

  /// Adds what the kernels read.
  void collect_reads();
};

/// A group, which is of no use if an `obstacle` must be in memory first.
struct GroupAttempt {
  Group group;
  NodeId obstacle;
};

/// The group of one root.
GroupAttempt first_group_of(const PlanGraph& nodes, NodeId id);

struct Grouping {
  /// In an order in which they can run.
  std::vector<Group> groups;
  std::vector<Alias> aliases;
};

/// Makes more roots where a node turns out to be needed in memory.
Grouping group_roots(PlanGraph& nodes, bool fuse);

/// Runs some groups sooner than they were made, to save memory. Their order stays valid.
void improve_order(const PlanGraph& nodes, std::vector<Group>& groups);

}  // namespace frit::fusion
