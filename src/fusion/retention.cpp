#include "fusion/retention.hpp"

#include <algorithm>

#include "fusion/rounded_product.hpp"

namespace frit::fusion {
namespace {

using graph::Kind;
using graph::Visit;

constexpr std::int64_t kPlenty = std::int64_t{1} << 61;

/// Whether kernels compute it where they need it: element-wise work, or a join such as `concat`.
bool is_inlined(const Visit& visit) {
  return is_pointwise(visit.kind) || (visit.kind == Kind::kOverwrite && visit.node->is_join());
}

bool is_never_redone(const Visit& visit) {
  return visit.kind == Kind::kReduce || (stands_alone(visit.kind) && !is_inlined(visit));
}

/// Whether a handle on it can cause it to be stored. A handle on any other view counts for its
/// base.
bool is_own_work(const Visit& visit) {
  return is_inlined(visit) || (visit.kind == Kind::kView &&
                               is_lone_element(visit.node->shape, visit.node->inputs()[0]->size));
}

/// Finds the pending nodes that something outside the walk refers to. Returns whether there are
/// any.
bool find_outside_references(Request& request) {
  bool found = false;
  for (std::int32_t index = request.walk.size(); index-- > 0;) {
    const Visit& visit = request.walk[index];
    Demand& demand = request.demand(index);
    if (visit.kind == Kind::kBuffer) continue;
    const bool whole = is_never_redone(visit);
    demand.wanted = demand.store ? visit.node->size : std::min(demand.wanted, visit.node->size);
    for (const std::int32_t input : visit.inputs()) {
      const bool is_looked_up = visit.kind == Kind::kGather && input == visit.input(0);
      std::int64_t& wanted = request.demand(input).wanted;
      wanted = std::min(wanted + (whole || is_looked_up ? kPlenty : demand.wanted), kPlenty);
    }
    if (demand.store) continue;
    demand.outlives = visit.node->references() > visit.uses;
    demand.has_handle |= visit.node->handles.load(std::memory_order_relaxed) > 0;
    if (visit.kind == Kind::kView && !is_own_work(visit))
      request.demand(visit.input(0)).has_handle |= demand.has_handle;
    found |= demand.outlives;
  }
  return found;
}

/// Adds an input's pinned bytes. Those that two inputs are seen to share count once.
void inherit(Demand& demand, const Demand& input) {
  demand.redone |= input.redone;
  if (input.pinned_bytes == 0) return;
  const bool shared = input.pinned_node == demand.pinned_node;
  if (input.pinned_bytes > demand.pinned_bytes) demand.pinned_node = input.pinned_node;
  demand.pinned_bytes = shared ? std::max(demand.pinned_bytes, input.pinned_bytes)
                               : std::min(demand.pinned_bytes + input.pinned_bytes, kPlenty);
}

void store_held_results(Request& request) {
  for (std::int32_t index = 0; index < request.walk.size(); ++index) {
    const Visit& visit = request.walk[index];
    const graph::Node& node = *visit.node;
    Demand& demand = request.demand(index);
    if (is_inlined(visit) || visit.kind == Kind::kView) {
      demand.redone = node.elements_computed > 0;
      for (const std::int32_t input : visit.inputs()) inherit(demand, request.demand(input));
    }
    const bool is_held_work = demand.has_handle && is_own_work(visit);
    if (is_held_work) {
      // Reading a few elements at a time redoes nothing until they add up to the whole.
      if (node.elements_computed > 0)
        demand.redone = node.elements_computed + demand.wanted > node.size;
      demand.store |= demand.redone || demand.pinned_bytes > node.bytes();
    }
    if (visit.kind == Kind::kBuffer || demand.store || is_held_work || is_never_redone(visit)) {
      demand.redone = false;
      // An old buffer counts one byte more, so that a loop's state is stored at every step.
      const std::int64_t bytes =
          visit.kind == Kind::kBuffer ? bytes_kept_alive(node) + 1 : node.bytes();
      demand.pinned_bytes = node.is_held() || demand.has_handle ? 0 : bytes;
      demand.pinned_node = index;
    }
  }
}

void store_what_pending_nodes_need(Request& request) {
  const auto sketch_of = [&](std::int32_t index) {
    const Visit& visit = request.walk[index];
    const graph::Node& node = *visit.node;
    return NodeSketch{visit.kind, node.dtype, node.size,
                      visit.kind == Kind::kMap ? node.formula : nullptr, visit.inputs()};
  };
  for (std::int32_t index = request.walk.size(); index-- > 0;) {
    const Visit& visit = request.walk[index];
    Demand& demand = request.demand(index);
    demand.store |=
        demand.outlives && (is_never_redone(visit) ||
                            (visit.node->device.is_host() && is_rounded_product(index, sketch_of)));
    if (demand.store || !demand.outlives) continue;
    for (const std::int32_t input : visit.inputs()) request.demand(input).outlives = true;
  }
}

}  // namespace

void walk_under(std::span<graph::Node* const> roots, graph::Walk& walk) {
  walk.clear();
  for (graph::Node* root : roots) {
    if (!root->is_computed()) walk.add(*root);
  }
}

void make_demands(std::span<graph::Node* const> roots, Request& request) {
  request.demands.assign(static_cast<std::size_t>(request.walk.size()), {});
  for (const graph::Node* root : roots) {
    if (!root->is_computed()) request.demand(root->walk_index).store = true;
  }
  request.has_survivors = find_outside_references(request);
  if (!request.has_survivors) return;
  store_held_results(request);
  store_what_pending_nodes_need(request);
}

void note_work_done(const Request& request) {
  for (std::int32_t index = 0; index < request.walk.size(); ++index) {
    if (!is_inlined(request.walk[index])) continue;
    std::int64_t& computed = request.walk[index].node->elements_computed;
    computed = std::min(computed + request.demand(index).wanted, kPlenty);
  }
}

}  // namespace frit::fusion
