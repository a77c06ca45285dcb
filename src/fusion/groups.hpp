#pragma once

// Decides which anchors share a kernel, and the order in which kernels run.

#include <cstdint>
#include <vector>

#include "fusion/plan.hpp"

namespace frit::fusion {

/// What one step of a plan computes.
struct Group {
  std::vector<ItemId> anchors{};
  /// Its kernels, so far without writing their `results`. An update's first copies its base.
  std::vector<Draft> drafts{};
  /// Instead of drafts, for a matmul that the library does.
  std::optional<runtime::Matmul> product{};
  /// What it reads from memory. Without drafts, these are its node's inputs, in order.
  std::vector<Access> reads{};
  /// For an update, the item whose memory could become the result's, which spares the first kernel.
  ItemId base = kNoItem;

  /// Adds what the drafts read.
  void collect_reads();
};

/// A group, which is of no use if an `obstacle` must be in memory first.
struct GroupAttempt {
  Group group;
  ItemId obstacle;
};

/// The group of one anchor.
GroupAttempt draft_own_group(const Items& items, ItemId id, const PlanOptions& options);

struct Grouping {
  /// In an order in which they can run.
  std::vector<Group> groups;
  std::vector<Plan::Alias> aliases;
};

/// Makes more anchors where an item turns out to be needed in memory.
Grouping group_anchors(Items& items, const PlanOptions& options);

}  // namespace frit::fusion
