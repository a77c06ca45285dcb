#include "fusion/plan_graph.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "fusion/fused_kernel.hpp"
#include "fusion/kernel_cache.hpp"
#include "fusion/retention.hpp"
#include "fusion/rounded_product.hpp"
#include "runtime/settings.hpp"

namespace frit::fusion {
namespace {

using graph::Kind;

/// What a kernel takes on by computing a node.
struct Load {
  int cost = 0;
  int nodes = 0;
  int reads = 0;
  /// Its time with its reads, in units of cost. Whatever is far smaller than the node does not
  /// count.
  int time = 0;

  /// A join computes only one of its inputs at each point.
  void add(const Load& input, bool is_either) {
    for (int Load::* field : {&Load::cost, &Load::nodes, &Load::reads, &Load::time})
      this->*field = is_either ? std::max(this->*field, input.*field) : this->*field + input.*field;
  }

  bool exceeds(const Load& limit) const {
    return cost > limit.cost || nodes > limit.nodes || reads > limit.reads;
  }
};

// Being a fusion root costs a node nothing unless its users end up in another kernel, so both
// limits can be low.
/// Past this, computing a node once and reading it back beats computing it for each user.
constexpr Load kMostToRepeat{.cost = 24, .nodes = 12, .reads = 2};
/// This keeps the kernel of any one root well within the limits on a kernel's size.
constexpr Load kMostToInline{.cost = 300, .nodes = 32, .reads = 8};
/// Only an element function with many operands can pass this. It then reads them from memory.
constexpr int kMostReads = 3 * kMostToInline.reads;

/// A GPU does about this much work in the time that it takes to move a byte.
constexpr int kCostPerByte = 10;

int time_to_move(const PlanNode& node) {
  return kCostPerByte * static_cast<int>(size_of(node.dtype));
}

/// On a GPU, a float32 that comes from half-precision values and a few numbers for each row, as a
/// norm's does, is quicker to compute again than to write and read.
/// So is a mask, whose users mostly read the same values. The CPU treats work on halves alike, or
/// the backward pass would keep float32 activations.
bool is_worth_sharing(const PlanNode& node, const Load& load) {
  const int move = (node.dtype == bool_ ? 4 : 1) * time_to_move(node);
  if (!load.exceeds(kMostToRepeat)) return false;
  if (!node.device->is_host()) return load.time > 2 * move;
  if (node.is_from_halves) return load.time > 2 * kCostPerByte * int{sizeof(float)};
  // History keeps a norm's input, from which its result is a step or two away.
  constexpr int kFewSteps = 4;
  return !node.outlives || load.time < move || load.time > move + kFewSteps;
}

/// Calls `f` for each input, once even if it appears twice.
template <typename Function>
void for_distinct_inputs(const PlanNode& node, const Function& f) {
  for (auto input = node.inputs.begin(); input != node.inputs.end(); ++input) {
    if (std::find(node.inputs.begin(), input, *input) == input) f(*input);
  }
}

/// Such a join must be stored. Knowing that early keeps its other readers from looking through it.
bool is_reduced_across_parts(const PlanGraph& nodes, const PlanNode& reduction) {
  const PlanNode& input = nodes[reduction.inputs[0]];
  return is_join(input) && select_axes(box_of_part(nodes, input).value().extents, reduction.axes) !=
                               select_axes(input.shape, reduction.axes);
}

}  // namespace

std::optional<Box> box_of_part(const PlanGraph& nodes, const PlanNode& overwrite) {
  return Box::walked_by(nodes[overwrite.inputs[0]].shape, *overwrite.layout, overwrite.shape);
}

bool is_fusing_matmul(const PlanNode& node) {
  return node.kind == Kind::kMatmul && !node.device->is_host() &&
         (!runtime::settings().libraries || node.device->matmul_library(node.dtype).empty());
}

bool widens_input(const PlanNode& node, std::size_t input) {
  if (node.kind == Kind::kMatmul) return node.device->is_host();
  return node.implementation && (node.implementation->abilities.widened >> input & 1) != 0;
}

std::span<const NodeId> inputs_in_memory(const PlanNode& node) {
  if (!node.primitive) return node.inputs;
  const graph::PrimitiveTraits& traits = node.primitive->traits;
  return std::span(node.inputs)
      .first(node.inputs.size() - traits.initialized.size() - traits.numbers);
}

PlanGraph::PlanGraph(std::vector<PlanNode> nodes, bool fuse) : nodes_(std::move(nodes)) {
  for (PlanNode& node : nodes_) {
    if (is_join(node) && (!fuse || !box_of_part(*this, node)))
      node.placement = graph::Placement::kFixed;
    if (node.kind == Kind::kGather) node.cost = traits(ir::Op::kGather).cost;
    if (node.kind != Kind::kMap) continue;
    std::vector<DType> dtypes;
    for (const NodeId input : node.inputs) dtypes.push_back(nodes_[input].dtype);
    node.cost = cost_of(*node.formula, dtypes, node.dtype);
  }
  find_work_on_halves();
  store_statistics_for_history();
  mark_what_must_reach_memory(fuse);
  mark_what_is_too_much_to_inline();
  mark_what_scans_would_slow_down();
}

std::vector<NodeId> PlanGraph::in_running_order() const {
  std::vector<int> depths(nodes_.size());
  for (NodeId id = 0; id < size(); ++id) {
    for (const NodeId input : nodes_[id].inputs)
      depths[id] = std::max(depths[id], depths[input] + 1);
  }
  std::vector<NodeId> order;
  std::vector<char> is_done(nodes_.size());
  std::vector<NodeId> stack;
  for (NodeId id = size(); id-- > 0;) {
    if (nodes_[id].store) stack.push_back(id);
  }
  std::ranges::stable_sort(stack, std::greater(), [&](NodeId id) { return depths[id]; });
  while (!stack.empty()) {
    const NodeId id = stack.back();
    NodeId next = kNoNode;
    for (const NodeId input : nodes_[id].inputs) {
      if (is_done[input] == 0 && (next == kNoNode || depths[input] > depths[next])) next = input;
    }
    if (next != kNoNode) {
      stack.push_back(next);
      continue;
    }
    stack.pop_back();
    if (std::exchange(is_done[id], 1) == 0) order.push_back(id);
  }
  return order;
}

NodeId PlanGraph::under_views(NodeId id) const {
  while (nodes_[id].kind == Kind::kView) id = nodes_[id].inputs[0];
  return id;
}

NodeId PlanGraph::before_widening(NodeId id) const {
  const PlanNode& node = nodes_[id];
  const bool widens = node.kind == Kind::kMap && node.formula == &graph::kConversion &&
                      node.dtype == float32 && is_half(nodes_[node.inputs[0]].dtype);
  return widens && !node.is_root ? node.inputs[0] : kNoNode;
}

NodeId PlanGraph::as_stored(const PlanNode& node, std::size_t input) const {
  const NodeId id = node.inputs[input];
  const NodeId half = widens_input(node, input) ? before_widening(under_views(id)) : kNoNode;
  return half == kNoNode ? id : half;
}

// Where a GPU's operand must be copied, as a flattened transpose must, that copy can do its work
// too.
NodeId PlanGraph::holder_of_operand(const PlanNode& matmul, std::size_t input) const {
  const NodeId id = as_stored(matmul, input);
  if (matmul.device->is_host()) return under_views(id);
  return follow_views(nodes_, nodes_[id].shape, {id, contiguous_layout(nodes_[id].shape)}).node;
}

void PlanGraph::find_work_on_halves() {
  for (PlanNode& node : nodes_) {
    node.is_from_halves = is_half(node.dtype);
    if (node.is_from_halves || node.kind != Kind::kMap) continue;
    int large = 0, halves = 0;
    for (const NodeId input : node.inputs) {
      const PlanNode& source = nodes_[under_views(input)];
      if (source.size < node.size / 4) continue;
      ++large;
      halves += source.is_from_halves ? 1 : 0;
    }
    node.is_from_halves = large > 0 && halves == large;
  }
}

void PlanGraph::mark_what_must_reach_memory(bool fuse) {
  const auto mark = [&](PlanNode& node) { node.is_root = node.kind != Kind::kBuffer; };
  for (PlanNode& node : nodes_) {
    const bool always = node.kind == Kind::kReduce || node.kind == Kind::kDestination ||
                        (stands_alone(node.kind) && !is_join(node)) ||
                        (is_pointwise(node.kind) && !fuse);
    if (always || (node.store && node.kind != Kind::kView)) mark(node);
    if (node.kind == Kind::kReduce && is_reduced_across_parts(*this, node))
      mark(nodes_[node.inputs[0]]);
    if (node.kind == Kind::kGather) {
      PlanNode& table = nodes_[under_views(node.inputs[0])];
      if (table.kind != Kind::kConstant) mark(table);
    }
    if (node.kind != Kind::kMatmul || (fuse && is_fusing_matmul(node))) continue;
    for (const std::size_t input : {0U, 1U}) mark(nodes_[holder_of_operand(node, input)]);
  }
  // A view that must be in memory shares its base's. It is computed by itself instead if it is a
  // part of something that is not needed whole, or one element of a large result.
  const auto put_in_memory = [&](NodeId id) {
    PlanNode& node = nodes_[id];
    PlanNode& base = nodes_[under_views(id)];
    const bool is_element = node.kind == Kind::kView && base.kind != Kind::kBuffer &&
                            is_lone_element(node.shape, base.size);
    const bool shares = base.is_in_memory() || node.size >= base.size;
    mark(shares && !is_element ? base : node);
  };
  for (NodeId id = 0; id < size(); ++id) {
    const PlanNode& node = nodes_[id];
    if (node.store && node.kind == Kind::kView) put_in_memory(id);
    if (node.kind != Kind::kTransfer && node.kind != Kind::kPrimitive) continue;
    for (std::size_t input = 0; input < inputs_in_memory(node).size(); ++input)
      put_in_memory(as_stored(node, input));
  }
}

// Such as a norm's mean and factor. Each element would work them out again in the backward pass,
// and the kernel of their reduction stores them for next to nothing.
void PlanGraph::store_statistics_for_history() {
  constexpr std::int64_t kLeastSpread = 32;
  std::vector<bool> follows_reduction(nodes_.size());
  for (NodeId id = 0; id < size(); ++id) {
    const PlanNode& node = nodes_[id];
    follows_reduction[id] = node.kind == Kind::kReduce;
    if (node.kind != Kind::kMap && node.kind != Kind::kView) continue;
    for (const NodeId input : node.inputs) {
      if (!follows_reduction[input]) continue;
      PlanNode& small = nodes_[under_views(input)];
      if (nodes_[input].size == node.size) follows_reduction[id] = true;
      if (small.kind != Kind::kMap || !small.outlives || node.size < kLeastSpread * small.size)
        continue;
      small.store |= small.commits;
      small.is_root = small.device->is_host();  // One that was turned cannot be stored itself.
    }
  }
}

// Along its last axis, a scan on the CPU takes one element at a time.
void PlanGraph::mark_what_scans_would_slow_down() {
  constexpr int kMostWithoutVectors = 8;
  for (const PlanNode& node : nodes_) {
    if (node.kind != Kind::kScan || !node.device->is_host() ||
        element_count(select_axes(node.shape, ~first_axes(node.axis() + 1))) > 1)
      continue;
    PlanNode& input = nodes_[under_views(node.inputs[0])];
    input.is_root |= input.inlined_cost > kMostWithoutVectors && input.size < 2 * node.size;
  }
}

void PlanGraph::mark_what_is_too_much_to_inline() {
  std::vector<int> users(nodes_.size());
  for (NodeId id = size(); id-- > 0;) {
    const PlanNode& node = nodes_[id];
    if (node.is_turned && users[id] == 0 && !node.store) continue;  // Its users have gone round it.
    const int weight = node.kind == Kind::kView && users[id] > 1 ? 2 : 1;
    for_distinct_inputs(node, [&](NodeId input) { users[input] += weight; });
  }
  const auto sketch_of = [&](NodeId id) {
    const PlanNode& node = nodes_[id];
    return NodeSketch{node.kind, node.dtype, node.size, node.formula, std::span(node.inputs)};
  };
  constexpr Load kRead{.nodes = 1, .reads = 1};
  std::vector<Load> loads(nodes_.size(), kRead);
  for (NodeId id = 0; id < size(); ++id) {
    PlanNode& node = nodes_[id];
    if (node.is_in_memory()) continue;
    Load load{.cost = node.cost,
              .nodes = node.kind == Kind::kView ? 0 : 1,
              .reads = node.kind == Kind::kIota ? 1 : 0,
              .time = node.cost};
    for_distinct_inputs(node, [&](NodeId input) {
      Load& below = loads[input];
      if (!is_join(node) && below.reads > 1 && load.reads + below.reads > kMostReads) {
        nodes_[input].is_root = true;
        below = kRead;
      }
      const PlanNode& source = nodes_[input];
      const int time = source.size < node.size / 4 ? 0
                       : source.is_in_memory()     ? time_to_move(source)
                                                   : below.time;
      load.add({below.cost, below.nodes, below.reads, time}, is_join(node));
    });
    node.inlined_cost = load.cost;
    node.inlined_reads = load.reads;
    const bool frees_product = node.device->is_host() && is_rounded_product(id, sketch_of);
    node.is_root = node.is_optional = (is_pointwise(node.kind) || is_join(node)) &&
                                      (load.exceeds(kMostToInline) || frees_product ||
                                       (users[id] > 1 && is_worth_sharing(node, load)));
    if (!node.is_root) loads[id] = load;
  }
}

}  // namespace frit::fusion
