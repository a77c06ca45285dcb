#pragma once

// Operations only record what was asked. This pass chooses how each is done on its device: by an
// implementation of the device's, in another precision, or by a decomposition into simpler nodes.

#include <vector>

#include "fusion/plan_graph.hpp"
#include "fusion/retention.hpp"

namespace frit::fusion {

/// A copy of each node of the walk, at its place. `graph_mutex` must be held.
std::vector<PlanNode> copy_graph(const Request& request);

/// The nodes to plan for such copies, each after its inputs. None is a `kOutput` or a strided
/// buffer: those become views. The nodes that decompositions make are added to `own_nodes`.
/// `graph_mutex` must not be held.
std::vector<PlanNode> lower(std::vector<PlanNode> copies, std::vector<Ref<graph::Node>>& own_nodes);

}  // namespace frit::fusion
