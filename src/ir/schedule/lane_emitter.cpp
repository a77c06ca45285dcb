#include "ir/schedule/lane_emitter.hpp"

#include <utility>

#include "ir/schedule/loops.hpp"

namespace frit::ir {
namespace {

bool is_load(Op op) { return op == Op::kLoad || op == Op::kLoadIf; }
Id stored_by(const Instruction& store) { return operands_of(store).back(); }

}  // namespace

LaneEmitter::LaneEmitter(const Program& threads, const Divergence& divergence, Builder& builder)
    : threads_(threads),
      divergence_(divergence),
      builder_(builder),
      ends_(find_block_ends(threads)),
      values_(threads, kNone),
      ramps_(threads) {}

void LaneEmitter::bind_ramp(Id id, Id first, Id step) {
  ramps_[id] = {first, step};
  values_[id] = builder_.emit(
      Op::kAdd, {first, builder_.emit(Op::kMultiply, {builder_.emit(Op::kLane), step})});
}

void LaneEmitter::emit(Id begin, Id end) {
  for (Id id = begin; id < end; ++id) {
    if (values_[id] == kNone) emit_one(id);
    if (opens_block(threads_[id].op)) id = ends_[id];
  }
}

void LaneEmitter::emit_one(Id id) {
  Instruction instruction = with_operands(threads_[id], values_);
  switch (instruction.op) {
    case Op::kIf: return emit_branch(id);
    case Op::kLoop: return emit_loop(id);
    case Op::kBreakIf: return emit_break(instruction.operands[0]);
    case Op::kWrite: return emit_write(id);
    case Op::kReturn: return bind(id, instruction.operands[0]);
    case Op::kLookup:
      return bind(id,
                  builder_.lookup(threads_.tables[instruction.immediate], instruction.operands[0]));
    case Op::kVariable: instruction.immediate = divergence_.varies[id] ? 1 : 0; break;
    default:
      if (uses_memory(instruction.op)) return bind(id, emit_access(id));
  }
  values_[id] = builder_.append(instruction);
  if (instruction.type == int64 && varies(values_[id])) ramps_[id] = combine_ramps(threads_[id]);
}

Id LaneEmitter::masked(Id condition) {
  return mask_ == kNone ? condition : builder_.emit(Op::kAnd, {mask_, condition});
}

void LaneEmitter::emit_branch(Id id) {
  const Id outside = mask_;
  Id condition = values_[threads_[id].operands[0]];
  if (varies(condition)) {
    mask_ = masked(condition);
    condition = builder_.emit(Op::kAny, {mask_});
  }
  builder_.emit(Op::kIf, {condition}, threads_[id].immediate);
  emit(id + 1, ends_[id]);
  builder_.emit(Op::kEnd);
  mask_ = outside;
}

void LaneEmitter::emit_loop(Id id) {
  const Id outside = mask_;
  const Id outer = std::exchange(looping_, kNone);
  if (divergence_.varies[id])
    looping_ =
        builder_.emit(Op::kVariable, {mask_ != kNone ? mask_ : builder_.constant(bool_, true)}, 1);
  builder_.emit(Op::kLoop);
  if (looping_ != kNone) mask_ = builder_.emit(Op::kRead, {looping_});
  emit(id + 1, ends_[id]);
  builder_.emit(Op::kEnd);
  mask_ = outside;
  looping_ = outer;
}

void LaneEmitter::emit_break(Id condition) {
  if (varies(condition)) {
    mask_ = masked(builder_.emit(Op::kNot, {condition}));
    builder_.emit(Op::kWrite, {looping_, mask_});
    condition = builder_.emit(Op::kNot, {builder_.emit(Op::kAny, {mask_})});
  }
  builder_.emit(Op::kBreakIf, {condition});
}

void LaneEmitter::emit_write(Id id) {
  const Id variable = values_[threads_[id].operands[0]];
  Id value = values_[threads_[id].operands[1]];
  if (divergence_.varies[id] && mask_ != kNone)
    value = builder_.emit(Op::kSelect, {mask_, value, builder_.emit(Op::kRead, {variable})});
  builder_.emit(Op::kWrite, {variable, value});
}

LaneEmitter::Ramp LaneEmitter::ramp_of(Id id) {
  return varies(values_[id]) ? ramps_[id] : Ramp{values_[id], builder_.position(0)};
}

LaneEmitter::Ramp LaneEmitter::combine_ramps(const Instruction& instruction) {
  const Op op = instruction.op;
  if (op != Op::kAdd && op != Op::kSubtract && op != Op::kMultiply) return {};
  const auto [left, right, c, d] = instruction.operands;
  const Ramp a = ramp_of(left);
  const Ramp b = ramp_of(right);
  if (a.first == kNone || b.first == kNone) return {};
  if (op == Op::kAdd) return {builder_.add(a.first, b.first), builder_.add(a.step, b.step)};
  if (op == Op::kSubtract)
    return {builder_.subtract(a.first, b.first), builder_.subtract(a.step, b.step)};
  if (varies(values_[left]) && varies(values_[right])) return {};
  return {builder_.multiply(a.first, b.first),
          builder_.add(builder_.multiply(a.step, b.first), builder_.multiply(a.first, b.step))};
}

Id LaneEmitter::emit_access(Id id) {
  const Instruction& access = threads_[id];
  if (access.op == Op::kLoad || access.op == Op::kStore) return emit_access(access, mask_, false);
  const Id condition = values_[access.operands[2]];
  if (varies(condition)) return emit_access(access, masked(condition), true);
  const Id result = builder_.emit(Op::kVariable, {builder_.constant(access.type, 0)},
                                  divergence_.varies[id] ? 1 : 0);
  emit_if(builder_, condition, [&] {
    const Id loaded = emit_access(access, mask_, false);
    if (loaded != kNone) builder_.emit(Op::kWrite, {result, loaded});
  });
  return builder_.emit(Op::kRead, {result});
}

Id LaneEmitter::emit_access(const Instruction& access, Id mask, bool may_be_empty) {
  const Id buffer = values_[access.operands[0]];
  const Id position = values_[access.operands[1]];
  if (access.op == Op::kAtomic) return emit_scattered(access, mask);
  if (!varies(position)) {
    if (may_be_empty) return emit_scattered(access, mask);
    if (is_load(access.op)) return builder_.emit(Op::kLoad, {buffer, position});
    if (varies(values_[stored_by(access)])) return emit_scattered(access, mask);
    builder_.emit(Op::kStore, {buffer, position, values_[stored_by(access)]});
    return kNone;
  }
  const Ramp ramp = ramps_[access.operands[1]];
  if (ramp.first == kNone) return emit_scattered(access, mask);
  if (const Instruction step = builder_.program()[ramp.step]; step.op == Op::kConstant)
    return step.immediate == 1 ? emit_consecutive(access, ramp.first, mask)
                               : emit_scattered(access, mask);
  const Id result = builder_.emit(Op::kVariable, {builder_.constant(access.type, 0)}, 1);
  for (const Op test : {Op::kEqual, Op::kNotEqual}) {
    emit_if(builder_, builder_.emit(test, {ramp.step, builder_.position(1)}), [&] {
      const Id loaded = test == Op::kEqual ? emit_consecutive(access, ramp.first, mask)
                                           : emit_scattered(access, mask);
      if (loaded != kNone) builder_.emit(Op::kWrite, {result, loaded});
    });
  }
  return is_load(access.op) ? builder_.emit(Op::kRead, {result}) : kNone;
}

Id LaneEmitter::emit_consecutive(const Instruction& access, Id first, Id mask) {
  const Id buffer = values_[access.operands[0]];
  const Id third = mask != kNone ? mask : builder_.position(1);
  if (is_load(access.op))
    return builder_.emit(mask != kNone ? Op::kLoadIf : Op::kLoadLanes, {buffer, first, third});
  builder_.emit(mask != kNone ? Op::kStoreIf : Op::kStoreLanes,
                {buffer, first, third, values_[stored_by(access)]});
  return kNone;
}

Id LaneEmitter::emit_scattered(const Instruction& access, Id mask) {
  const Id buffer = values_[access.operands[0]];
  Id positions = values_[access.operands[1]];
  if (!varies(positions)) {
    const Id zeros = builder_.emit(Op::kMultiply, {builder_.emit(Op::kLane), builder_.position(0)});
    positions = builder_.emit(Op::kAdd, {positions, zeros});
  }
  if (is_load(access.op)) {
    return mask != kNone ? builder_.emit(Op::kLoadIf, {buffer, positions, mask})
                         : builder_.emit(Op::kLoad, {buffer, positions});
  }
  const Id value = values_[stored_by(access)];
  if (access.op == Op::kAtomic) {
    builder_.emit(Op::kAtomic,
                  {buffer, positions, mask != kNone ? mask : builder_.constant(bool_, true), value},
                  access.immediate |
                      (threads_[access.operands[0]].op == Op::kSharedArray ? kUncontended : 0));
  } else if (mask != kNone) {
    builder_.emit(Op::kStoreIf, {buffer, positions, mask, value});
  } else {
    builder_.emit(Op::kStore, {buffer, positions, value});
  }
  return kNone;
}

Id emit_call(Builder& builder, const Program& function, std::span<const Id> arguments) {
  PerInstruction<std::optional<bool>> given(function);
  for (Id id = 0; id < function.size(); ++id) {
    if (function[id].op == Op::kArgument)
      given[id] = builder.program()[arguments[function[id].immediate]].varying;
  }
  const Divergence divergence(function, given);
  LaneEmitter emitter(function, divergence, builder);
  for (Id id = 0; id < function.size(); ++id) {
    if (given[id]) emitter.bind(id, arguments[function[id].immediate]);
  }
  emitter.emit(0, function.size());
  return emitter.value(function.size() - 1);
}

}  // namespace frit::ir
