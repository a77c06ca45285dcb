#pragma once

// A plain loop leaves one long graph, whose length, and so whose plan, is new each time. So it is
// cut into *segments*, where the fewest bytes are live. That is where a user would call `eval`. The
// choice depends only on the ops nearby, so a loop's segments repeat, and so do their plans.

#include <cstdint>
#include <span>
#include <vector>

#include "graph/walk.hpp"

namespace frit::fusion {

/// No graph of up to so many pending nodes is cut.
inline constexpr std::int32_t kLongestSegment = 512;

struct Segment {
  /// Views such as `x[i]`, whose offsets never come again. Their bases are computed by now, so they
  /// can become buffers, whose offsets are in no plan key.
  std::vector<Ref<graph::Node>> moving_views;
  std::vector<Ref<graph::Node>> roots;
};

/// The segments that make up the roots' walk, in order, or none if it is best left whole.
///
/// While a loop goes on, the walk misses whatever of its latest work the roots do not need yet. The
/// segments then end at least `left_pending` nodes early. `graph_mutex` must be held.
std::vector<Segment> find_segments(const graph::Walk& walk, std::span<graph::Node* const> roots,
                                   std::int32_t left_pending);

}  // namespace frit::fusion
