#include "ir/schedule/cpu/spans.hpp"

#include <algorithm>

namespace frit::ir {
namespace {

using enum Spans::Change;

bool is_small_constant(const Instruction& instruction) {
  const auto value = from_bits<std::int64_t>(instruction.immediate);
  return instruction.op == Op::kConstant && value == static_cast<std::int32_t>(value);
}

}  // namespace

Spans::Spans(const Program& threads, std::size_t lane_axis)
    : threads_(threads), changes_(threads), is_near_index_(threads) {
  for (Id id = 0; id < threads.size(); ++id) {
    const Instruction& each = threads[id];
    changes_[id] = classify(each, lane_axis);
    is_near_index_[id] =
        changes_[id] == kLinear && std::ranges::all_of(operands_of(each), [&](Id operand) {
          return is_near_index_[operand] || is_small_constant(threads[operand]);
        });
  }
}

std::optional<std::size_t> Spans::linear_side(const Instruction& instruction) const {
  const Op op = instruction.op;
  if (!is_comparison(op) && op != Op::kMin && op != Op::kMax) return std::nullopt;
  const Change a = changes_[instruction.operands[0]];
  const Change b = changes_[instruction.operands[1]];
  if (a == b || a == kArbitrary || b == kArbitrary) return std::nullopt;
  return a == kLinear ? 0 : 1;
}

Spans::Change Spans::classify(const Instruction& instruction, std::size_t lane_axis) const {
  const Op op = instruction.op;
  if (op == Op::kIndex) return instruction.immediate == lane_axis ? kLinear : kUniform;
  if (op == Op::kGroupIndex) return kUniform;
  const auto count = [&](Change wanted) {
    return std::ranges::count(operands_of(instruction), wanted,
                              [&](Id id) { return changes_[id]; });
  };
  if (traits(op).stage != Stage::kBoth || count(kArbitrary) > 0) return kArbitrary;
  if (count(kLinear) == 0) return kUniform;
  if (linear_side(instruction)) return is_comparison(op) ? kUniform : kLinear;
  const bool rises = op == Op::kSelect || (op == Op::kAdd && count(kLinear) == 1) ||
                     (op == Op::kSubtract && changes_[instruction.operands[1]] == kUniform);
  return rises ? kLinear : kArbitrary;
}

Id Spans::emit_step(Builder& builder, Id id, const Start& start) const {
  const auto& [op, type, varying, operands, immediate] = threads_[id];
  const auto step_of = [&](Id operand) {
    return changes_[operand] == kLinear ? start.steps[operand] : builder.position(0);
  };
  if (op == Op::kIndex) return builder.position(1);
  if (op == Op::kSelect)
    return builder.emit(Op::kSelect,
                        {start.values[operands[0]], step_of(operands[1]), step_of(operands[2])});
  const std::optional<std::size_t> side = linear_side(threads_[id]);
  if (!side) return builder.add(step_of(operands[0]), step_of(operands[1]));
  const Id below =
      builder.emit(Op::kLess, {start.values[operands[*side]], start.values[operands[1 - *side]]});
  const Id follows = op == Op::kMin ? below : builder.emit(Op::kNot, {below});
  return builder.emit(Op::kSelect, {follows, step_of(operands[*side]), builder.position(0)});
}

Id Spans::emit_room(Builder& builder, Id id, const Start& start, Id room) const {
  const std::optional<std::size_t> side = linear_side(threads_[id]);
  if (!side) return room;
  const Op op = threads_[id].op;
  const Id rising = threads_[id].operands[*side];
  const Id bound = start.values[threads_[id].operands[1 - *side]];
  Id shorter = room;
  // A bound that has been passed wraps to a huge unsigned distance, and so sets no limit.
  const auto stop_after = [&](Id last) {
    const Id distance = builder.emit(Op::kSubtract, {last, start.values[rising]});
    shorter = builder.emit(Op::kMin, {shorter, builder.emit(Op::kBitcast, uint64, {distance})});
  };
  const bool changes_past_bound = op == (*side == 0 ? Op::kLessEqual : Op::kLess);
  if (changes_past_bound || op == Op::kEqual || op == Op::kNotEqual) stop_after(bound);
  if (!changes_past_bound) stop_after(builder.subtract(bound, builder.position(1)));
  if (!is_near_index_[rising]) stop_after(builder.constant(int64, highest_of(int64)));
  const Id stands = builder.emit(Op::kEqual, {start.steps[rising], builder.position(0)});
  return builder.emit(Op::kSelect, {stands, room, shorter});
}

Spans::Start Spans::emit_start(Builder& builder, const std::function<Id(const Instruction&)>& leaf,
                               Id longest) const {
  Start start{PerInstruction<Id>(threads_, kNone), PerInstruction<Id>(threads_, kNone), kNone};
  const Id one = builder.position(1);
  Id room = builder.emit(Op::kBitcast, uint64, {builder.subtract(longest, one)});
  for (Id id = 0; id < threads_.size(); ++id) {
    if (changes_[id] == kArbitrary) continue;
    const Instruction& each = threads_[id];
    const bool is_leaf = each.op == Op::kIndex || each.op == Op::kGroupIndex;
    start.values[id] = is_leaf ? leaf(each) : builder.append(with_operands(each, start.values));
    if (changes_[id] == kLinear) start.steps[id] = emit_step(builder, id, start);
    room = emit_room(builder, id, start, room);
  }
  start.length = builder.add(builder.emit(Op::kBitcast, int64, {room}), one);
  return start;
}

}  // namespace frit::ir
