#pragma once

// The planner's copy of a pending graph.

#include <cstdint>
#include <vector>

#include "fusion/retention.hpp"

namespace frit::fusion {

/// An item's number. Those of a walk's nodes are their places in it.
using ItemId = std::int32_t;
inline constexpr ItemId kNoItem = -1;

struct Item {
  const graph::Node* node = nullptr;
  /// A strided buffer becomes a view, of one more item that stands for its bare memory.
  graph::Kind kind = graph::Kind::kBuffer;
  std::vector<ItemId> inputs{};
  /// For a view, or for an overwrite without its offset. That is added at the launch, so that one
  /// plan serves every row.
  Layout layout{};
  /// The place of `node` in the walk.
  std::int32_t place = 0;
  /// Whether the node must end up computed.
  bool store = false;
  /// Whether something will still refer to it afterwards.
  bool outlives = false;
  /// An anchor is computed by exactly one kernel, and any other that needs it reads it from memory.
  /// Every other item is computed by each kernel that needs it.
  bool is_anchor = false;
  /// The cost of its formula, and of all that is computed along with it down to anchors and
  /// buffers.
  int cost = 0;
  int inlined_cost = 0;

  bool is_in_memory() const { return is_anchor || kind == graph::Kind::kBuffer; }
};

class Items {
 public:
  /// Copies the graph and chooses the anchors. Without `fuse`, every operation is one.
  Items(const Request& request, bool fuse);

  ItemId size() const { return static_cast<ItemId>(items_.size()); }
  Item& operator[](ItemId id) { return items_[static_cast<std::size_t>(id)]; }
  const Item& operator[](ItemId id) const { return items_[static_cast<std::size_t>(id)]; }

  /// The items, inputs first. The deepest input of each comes first, so that the results of the
  /// shallow ones do not pile up in memory while a long chain is computed. Among results to store
  /// the shallowest comes first, so that a layer's gradient frees its inputs as the chain passes.
  std::vector<ItemId> in_running_order() const;

 private:
  ItemId under_views(ItemId id) const;
  void anchor_what_must_reach_memory(bool fuse);
  void anchor_what_is_too_much_to_inline(ItemId count);

  std::vector<Item> items_;
};

}  // namespace frit::fusion
