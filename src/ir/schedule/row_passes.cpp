#include "ir/schedule/row_passes.hpp"

#include <algorithm>

namespace frit::ir {
namespace {

/// A store and a load of scratch memory cost about as much as this many additions.
constexpr int kCostWorthKeeping = 6;

Scalar identity_of(const Instruction& reduction) {
  switch (static_cast<Op>(reduction.immediate)) {
    case Op::kAdd: return is_floating(reduction.type) ? Scalar(-0.0) : Scalar(0);
    case Op::kMultiply: return 1;
    case Op::kMax: return lowest_of(reduction.type);
    case Op::kMin: return highest_of(reduction.type);
    default: internal_error("this operation cannot reduce");
  }
}

}  // namespace

void find_worth_keeping(const Kernel& kernel, AxisSet axes, std::vector<Pass>& passes) {
  const PerInstruction<Dependence> dependences = find_dependences(kernel);
  const Program& body = kernel.body;
  // Values that are computed outside the loop, and those that are kept.
  PerInstruction<bool> costs_nothing(body);
  PerInstruction<int> cost(body);
  for (Id id = 0; id < body.size(); ++id) {
    costs_nothing[id] = (dependences[id].axes & axes) == 0;
    // A pair has no value to keep, though its members may.
    if (costs_nothing[id] || body[id].op == Op::kPair) continue;
    const bool gathers =
        body[id].op == Op::kInput &&
        kernel.space.operands[body[id].immediate][kernel.space.lane_axis] == Stride::kAny;
    cost[id] = gathers ? kCostWorthKeeping : traits(body[id].op).cost;
    for (const Id operand : operands_of(body[id])) cost[id] += cost[operand];
    cost[id] = std::min(cost[id], kCostWorthKeeping);
  }
  PerInstruction<Pass*> first_computed_in(body, nullptr);
  for (Pass& pass : passes) {
    PerInstruction<bool> available = costs_nothing;
    for (Id id = 0; id < body.size(); ++id) {
      // Packing a condition into bytes costs more than comparing again.
      const bool is_condition = body[id].type == bool_ && body[id].op != Op::kInvoke;
      if (first_computed_in[id] != nullptr && cost[id] == kCostWorthKeeping && !is_condition)
        available[id] = true;
    }
    const PerInstruction<bool> needed = find_needed(body, pass.roots, available);
    for (Id id = 0; id < body.size(); ++id) {
      if (!needed[id] || costs_nothing[id]) continue;
      if (available[id]) {
        first_computed_in[id]->worth_keeping.push_back(id);
        costs_nothing[id] = true;
      } else if (first_computed_in[id] == nullptr) {
        first_computed_in[id] = &pass;
      }
    }
  }
}

std::vector<Pass> split_into_passes(const Kernel& kernel) {
  const PerInstruction<Dependence> dependences = find_dependences(kernel);
  std::vector<Pass> passes(1);
  const auto pass = [&](int number) -> Pass& {
    const auto index = static_cast<std::size_t>(std::max(number, 0));
    if (index >= passes.size()) passes.resize(index + 1);
    return passes[index];
  };
  for (Id id = 0; id < kernel.body.size(); ++id) {
    const Instruction& instruction = kernel.body[id];
    const auto [axes, passes_before] = dependences[id];
    if (is_reduction(instruction.op)) {
      Pass& feeds = pass(passes_before - 1);
      feeds.reductions.push_back(id);
      for (const Id operand : operands_of(instruction)) feeds.roots.push_back(operand);
    } else if (is_output(instruction.op)) {
      if (kernel.space.reduced_rank > 0 && (axes & ~kernel.space.kept_axes()) == 0) {
        pass(passes_before - 1).row_outputs.push_back(id);
      } else {
        pass(passes_before).outputs.push_back(id);
        pass(passes_before).roots.push_back(id);
      }
    }
  }
  if (kernel.space.lane_axis >= kernel.space.kept_rank)
    find_worth_keeping(kernel, axis_bit(kernel.space.lane_axis), passes);
  return passes;
}

Id emit_identity(Builder& builder, const Instruction& reduction) {
  return builder.constant(reduction.type, identity_of(reduction));
}

Id emit_combine(Builder& builder, const Instruction& reduction, Id a, Id b) {
  return builder.emit(static_cast<Op>(reduction.immediate), {a, b});
}

}  // namespace frit::ir
