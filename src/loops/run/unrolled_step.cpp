#include "loops/run/unrolled_step.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "loops/run/unroller.hpp"

namespace frit::loops {
namespace {

using fusion::NodeId;
using graph::Kind;
using graph::Node;
using ir::Id;
using ir::Op;

/// So many instructions take about as long as a node's share of a replay's launches.
constexpr std::size_t kInstructionsPerNode = 128;
/// The bounds on a step's instructions, whatever its nodes. The upper one limits compile time.
constexpr std::size_t kFewInstructions = 512, kMostInstructions = 8192;
/// Up to this, a carry's elements are in registers even if they could stay in memory.
constexpr std::int64_t kFewElements = 16;

bool is_reshape(const Node& node) {
  return node.kind() == Kind::kView && node.size == node.inputs()[0]->size &&
         is_contiguous(node.shape, *node.layout);
}

/// Whether it is `any` over its input's last axes.
bool is_any(const Node& node) {
  if (node.kind() != Kind::kReduce || node.combine != Op::kMax) return false;
  return node.axes == (first_axes(node.inputs()[0]->shape.size()) & ~first_axes(node.axis()));
}

/// If the result is the carry with some elements changed, those updates, the last first.
std::optional<std::vector<const Node*>> updates_between(const Node& carry, const Node& result) {
  std::vector<const Node*> updates;
  for (const Node* node = &result; node != &carry; node = node->inputs().back().get()) {
    if (is_reshape(*node)) continue;
    if (!is_update(node->kind()) || node->inputs().size() == 1) return std::nullopt;
    updates.push_back(node);
  }
  return updates;
}

std::vector<bool> find_what_is_in_memory(const Loop& loop, const Shape& grid) {
  std::vector<bool> is_in_memory(loop.body.parameters.size(), true);
  for (std::size_t i = 0; i < loop.carries; ++i) {
    const Node& carry = *loop.body.parameters[i];
    is_in_memory[i] = Share(grid, carry.shape).count > kFewElements &&
                      updates_between(carry, *loop.body.results[i]);
  }
  return is_in_memory;
}

/// Without constants and rare branches.
std::size_t count_usual_instructions(const ir::Program& body) {
  std::vector<Id> outputs;
  for (Id id = 0; id < body.size(); ++id) {
    if (is_output(body[id].op)) outputs.push_back(id);
  }
  const auto needed = find_needed(body, outputs, ir::PerInstruction<bool>(body));
  std::size_t count = 0;
  for (Id id = 0; id < body.size(); ++id) count += needed[id] && traits(body[id].op).cost > 0;
  return count;
}

class StepUnroller {
 public:
  StepUnroller(const Loop& loop, const Shape& grid, std::size_t most_instructions)
      : loop_(loop),
        grid_(grid),
        ports_(loop),
        step_{.kernel = {grid}, .is_in_memory = find_what_is_in_memory(loop, grid)},
        unroller_(loop, step_.is_in_memory, most_instructions, step_.kernel) {}

  std::optional<UnrolledStep> run() && {
    if (loop_.condition) add_condition(*loop_.condition->results[0]);
    for (std::size_t i = 0; i < loop_.body.results.size(); ++i)
      i < loop_.carries&& step_.is_in_memory[i] ? add_updates(i) : add_result(i);
    add_checks();
    if (!unroller_.fits()) return std::nullopt;
    step_.constants = std::move(unroller_.constants);
    step_.body = fusion::trace_body(step_.kernel.operations);
    return std::move(step_);
  }

 private:
  NodeId port_of(std::size_t result) const {
    return ports_.first_result + static_cast<NodeId>(result);
  }

  /// Calls `use` with each of a system's own elements of the node, and its value.
  void for_own_elements(const Node& node, const auto& use, const InnerStep* inner = nullptr) {
    const Share share(grid_, node.shape);
    unroller_.require(std::cmp_less_equal(share.count, kMostInstructions));
    for (std::int64_t i = 0; i < share.count && unroller_.fits(); ++i) {
      const NodeElement element{&node, share.element(i), inner};
      const Id value = unroller_.value_of(element);
      if (unroller_.fits()) use(element, value);
    }
  }

  /// Under `vmap`, a loop goes on while any system does. Each then stops by itself instead.
  void add_condition(const Node& condition) {
    std::vector<const Node*> of_groups;
    const Node* each = &condition;
    for (; is_reshape(*each) || is_any(*each); each = each->inputs()[0].get()) {
      if (is_any(*each)) of_groups.push_back(each);
    }
    Id any = ir::kNone;
    for_own_elements(*each, [&](const NodeElement&, Id value) {
      any = any == ir::kNone ? value : unroller_.apply({Op::kOr, bool_, {any, value}});
    });
    add_checks();
    if (!unroller_.fits()) return;
    const Share share(grid_, each->shape);
    step_.kernel.write({ports_.condition, any, share.element(0)});
    if (share.count == each->size) return;
    own_condition_ = any;
    if (share.count * element_count(grid_) != each->size) return;
    // A nested `vmap` masks with the condition of each group too. That holds while a member runs.
    const Id holds = unroller_.apply({Op::kConstant, bool_, {}, 1});
    for (const Node* group : of_groups) {
      if (const Share own(grid_, group->shape); own.count == 1)
        unroller_.assume({group, own.element(0)}, holds);
    }
  }

  /// Whether a carry's element keeps its value in each step that its system's condition fails.
  bool stands_still(Id before, Id after) const {
    while (after != before) {
      const auto& [op, type, operands, immediate, formula] = step_.kernel.operations[after];
      if (formula == nullptr || formula->name() != "where" || operands[2] != before) return false;
      after = operands[operands[0] == own_condition_ ? 2 : 1];
    }
    return true;
  }

  void add_result(std::size_t number) {
    for_own_elements(*loop_.body.results[number], [&](const NodeElement& element, Id value) {
      step_.kernel.write({port_of(number), value, element.at});
      if (own_condition_ == ir::kNone) return;
      const Id before = unroller_.value_of({loop_.body.parameters[number].get(), element.at});
      unroller_.require(unroller_.fits() && stands_still(before, value));
    });
  }

  void add_updates(std::size_t carry) {
    const Node& whole = *loop_.body.parameters[carry];
    const Share own(grid_, whole.shape);
    const auto updates = updates_between(whole, *loop_.body.results[carry]);
    for (const Node* update : std::views::reverse(updates.value())) {
      const Node& source = *update->inputs()[0];
      // Each element of the source is one system's, and so is where it goes.
      const std::int64_t systems = element_count(grid_);
      unroller_.require(own_condition_ == ir::kNone && own.count * systems == whole.size &&
                        Share(grid_, source.shape).count * systems == source.size);
      for_own_elements(source, [&](const NodeElement& element, Id value) {
        add_store(port_of(carry), own, *update, element, value);
      });
    }
  }

  void add_store(NodeId port, const Share& own, const Node& update, const NodeElement& source,
                 Id value) {
    fusion::FusedKernel& kernel = step_.kernel;
    if (update.kind() == Kind::kOverwrite) {
      const Layout at = unroller_.through(source, update, *update.layout).at;
      unroller_.require(own.holds(at));
      return kernel.write({port, value, at});
    }
    Layout start = contiguous_layout(update.shape);
    const std::int64_t stride = std::exchange(start.strides[update.axis()], 0);
    const Layout at = unroller_.through(source, update, start).at;
    const std::int64_t reach = stride * (update.shape[update.axis()] - 1);
    unroller_.require(own.holds(at) && own.holds(own.element(at.offset + reach)));
    const Id index = unroller_.value_of(unroller_.spread(source, *update.inputs()[1]));
    const Id distance = kernel.distance(index, stride, update.dtype);
    const std::size_t access = kernel.add_accesses(port, update.dtype, at);
    if (update.formula != nullptr) {
      const Id before = kernel.append({Op::kGather, update.dtype, {distance}, access});
      value = kernel.append(
          {.type = update.dtype, .operands = {before, value}, .formula = update.formula});
    }
    kernel.append({Op::kScatter, update.dtype, {value, distance}, access});
  }

  /// An index may come from a gather, whose own check is then met.
  void add_checks() {
    while (step_.checks.size() < unroller_.checks.size()) {
      const NodeElement output = unroller_.checks[step_.checks.size()];
      const Node& call = *output.node->inputs()[1];
      const Node& indices = *call.inputs()[0];
      const NodeId port = ports_.first_check + static_cast<NodeId>(step_.checks.size());
      step_.checks.push_back({*ops::bounds_checked_by(*call.primitive), indices.dtype});
      const auto write = [&](const NodeElement& element, Id index) {
        step_.kernel.write({port, index, element.at});
      };
      for_own_elements(indices, write, output.step);
    }
  }

  const Loop& loop_;
  const Shape& grid_;
  Ports ports_;
  UnrolledStep step_;
  Unroller unroller_;
  /// The condition, if systems differ in it.
  Id own_condition_ = ir::kNone;
};

}  // namespace

std::optional<UnrolledStep> unroll_step(const Loop& loop, const Shape& grid, std::size_t nodes) {
  const std::size_t most =
      std::clamp(kInstructionsPerNode * nodes, kFewInstructions, kMostInstructions);
  std::optional<UnrolledStep> step = StepUnroller(loop, grid, most).run();
  return step && count_usual_instructions(step->body) <= most ? std::move(step) : std::nullopt;
}

}  // namespace frit::loops
