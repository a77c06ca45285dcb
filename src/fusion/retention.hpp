#pragma once

// What an evaluation stores besides what was asked for.

#include <cstdint>
#include <vector>

#include "graph/walk.hpp"

namespace frit::fusion {

/// What an evaluation is to do about one node of its walk.
struct Demand {
  /// It must end up computed.
  bool store = false;

  /// If not, whether something will still refer to it afterwards.
  bool outlives = false;

  // Only for `make_demands`.
  bool has_handle = false;
  bool redone = false;
  /// At most this many of its elements are needed.
  std::int64_t wanted = 0;
  /// The bytes that only it would keep alive, and the place of one node that they include.
  std::int64_t pinned_bytes = 0;
  std::int32_t pinned_node = -1;
};

/// An evaluation's pending graph, with a demand for each of its nodes.
struct Request {
  graph::Walk walk;
  std::vector<Demand> demands;
  /// Whether any pending node but the roots outlives the evaluation.
  bool has_survivors = false;

  Demand& demand(std::int32_t index) { return demands[index]; }
  const Demand& demand(std::int32_t index) const { return demands[index]; }
};

/// Whether a view is one element of a large base. It is stored by itself, so the base can be freed.
inline bool is_lone_element(const Shape& view, std::int64_t base_size) {
  constexpr std::int64_t kLeastLargeBase = 8192;
  return view.empty() && base_size >= kLeastLargeBase;
}

/// Replaces the walk with that of the pending roots. `graph_mutex` must be held.
void walk_under(std::span<graph::Node* const> roots, graph::Walk& walk);

/// For a request that has its walk, asks to store the roots and these:
///
/// - A reduction, or a kind that stands alone, that something will refer to afterwards, so
///   that only element-wise work and joins are ever redone.
/// - An element-wise result with a handle on it, if some of its work is being redone, or if leaving
///   it pending would keep more bytes alive than it has. So temporaries never reach memory, and
///   state that a loop carries does not grow a graph.
///
/// `graph_mutex` must be held.
void make_demands(std::span<graph::Node* const> roots, Request& request);

/// Notes, in the nodes that stay pending, how much of their work has been done.
void note_work_done(const Request& request);

}  // namespace frit::fusion
