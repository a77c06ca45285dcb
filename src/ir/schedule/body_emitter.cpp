#include "ir/schedule/body_emitter.hpp"

#include <algorithm>
#include <bit>

#include "ir/schedule/lane_emitter.hpp"
#include "ir/schedule/loops.hpp"
#include "ir/schedule/row_passes.hpp"

namespace frit::ir {

BodyEmitter::BodyEmitter(const Kernel& kernel, Builder& builder)
    : kernel_(kernel),
      builder_(builder),
      dependences_(find_dependences(kernel)),
      sources_(kernel.body),
      bases_(kernel.space.operands.size(), kNone),
      strides_(kernel.space.operands.size()),
      cursor_{PerInstruction<Id>(kernel.body, kNone), std::vector<Id>(kernel.space.rank(), kNone)} {
  const Space& space = kernel.space;
  const auto argument = [&](std::size_t number) {
    return builder.emit(Op::kArgument, builder.position_type(), {}, number);
  };
  for (std::size_t axis = 0; axis < space.rank(); ++axis) {
    extents_.push_back(argument(Space::extent_argument(axis)));
  }
  for (const Instruction& each : kernel.body.instructions) {
    const std::size_t operand = each.immediate;
    if ((!is_access(each.op) && each.op != Op::kPosition) || bases_[operand] != kNone) continue;
    const Op base = each.op == Op::kPosition ? Op::kArgument : Op::kBuffer;
    bases_[operand] = builder.emit(base, each.type, {}, space.base_argument(operand));
    for (std::size_t axis = 0; axis < space.rank(); ++axis) {
      const Stride known = space.operands[operand][axis];
      strides_[operand].push_back(known == Stride::kAny
                                      ? argument(space.stride_argument(operand, axis))
                                      : builder.position(static_cast<int>(known)));
    }
  }
}

void BodyEmitter::move_to(std::size_t first_axis, const std::vector<Id>& index) {
  std::ranges::copy(index, cursor_.index.begin() + static_cast<std::ptrdiff_t>(first_axis));
}

void BodyEmitter::for_lanes(Id begin, Id end, const std::function<void(Id)>& body) {
  emit_for_lanes(builder_, begin, end, [&](Id first) {
    const Scope scope(*this);
    cursor_.index[kernel_.space.lane_axis] = first;
    cursor_.in_lanes = true;
    body(first);
  });
}

void BodyEmitter::supply(Id id, std::function<Id()> source) { sources_[id] = std::move(source); }

std::vector<Id> BodyEmitter::inputs_of(const std::vector<Id>& roots,
                                       const std::function<bool(Id)>& is_wanted) const {
  const PerInstruction<bool> is_needed = needed(roots);
  std::vector<Id> inputs;
  for (Id id = 0; id < kernel_.body.size(); ++id) {
    if (is_needed[id] && kernel_.body[id].op == Op::kInput && is_wanted(id)) inputs.push_back(id);
  }
  return inputs;
}

PerInstruction<bool> BodyEmitter::needed(const std::vector<Id>& roots) const {
  PerInstruction<bool> known(kernel_.body);
  for (Id id = 0; id < kernel_.body.size(); ++id) {
    known[id] = cursor_.values[id] != kNone || sources_[id] != nullptr;
  }
  return find_needed(kernel_.body, roots, known);
}

void BodyEmitter::hoist(const std::vector<Id>& roots, AxisSet axes) {
  const PerInstruction<bool> wanted = needed(roots);
  for (Id id = 0; id < kernel_.body.size(); ++id) {
    if (wanted[id] && cursor_.values[id] == kNone && (dependences_[id].axes & axes) == 0 &&
        !is_output(kernel_.body[id].op)) {
      cursor_.values[id] = emit(id);
    }
  }
}

Id BodyEmitter::value(Id id) {
  if (cursor_.values[id] == kNone) hoist({id}, 0);
  return cursor_.values[id];
}

bool BodyEmitter::varies(std::size_t operand) const {
  return cursor_.in_lanes &&
         kernel_.space.operands[operand][kernel_.space.lane_axis] != Stride::kZero;
}

// The lane axis comes last, so that the rest of the sum does not change within a lane loop.
Id BodyEmitter::position(std::size_t operand) {
  Id sum = builder_.position(0);
  const auto add_axis = [&](std::size_t axis) {
    if (kernel_.space.operands[operand][axis] == Stride::kZero) return;
    sum = builder_.add(sum, builder_.multiply(cursor_.index[axis], stride(operand, axis)));
  };
  for (std::size_t axis = 0; axis < kernel_.space.rank(); ++axis) {
    if (axis != kernel_.space.lane_axis) add_axis(axis);
  }
  add_axis(kernel_.space.lane_axis);
  return sum;
}

Id BodyEmitter::as_int64(Id position) {
  return builder_.type(position) == int64 ? position : builder_.emit(Op::kCast, int64, {position});
}

Id BodyEmitter::position(std::size_t operand, Id distance) {
  if (distance == kNone) return position(operand);
  Id sum = as_int64(position(operand));
  if (builder_.program()[distance].varying && varies(operand)) {
    sum = builder_.add(
        sum, builder_.multiply(builder_.emit(Op::kLane), stride(operand, kernel_.space.lane_axis)));
  }
  return builder_.add(sum, distance);
}

Id BodyEmitter::load(std::size_t operand, Id distance) {
  const Id at = position(operand, distance);
  if (!varies(operand) || builder_.program()[at].varying)
    return builder_.emit(Op::kLoad, {bases_[operand], at});
  return builder_.emit(Op::kLoadLanes,
                       {bases_[operand], at, stride(operand, kernel_.space.lane_axis)});
}

Id BodyEmitter::emit(Id id) {
  if (sources_[id]) return sources_[id]();
  Instruction instruction = kernel_.body[id];
  const std::size_t operand = instruction.immediate;
  const std::size_t lane_axis = kernel_.space.lane_axis;
  switch (instruction.op) {
    case Op::kSelectRarely: return emit_rare_select(instruction);
    case Op::kLookup:
      return builder_.lookup(kernel_.body.tables[operand], cursor_.values[instruction.operands[0]]);
    case Op::kPair: return cursor_.values[instruction.operands[0]];
    case Op::kInvoke: {
      std::vector<Id> arguments;
      Id rest = instruction.operands[0];
      for (; kernel_.body[rest].op == Op::kPair; rest = kernel_.body[rest].operands[1])
        arguments.push_back(value(kernel_.body[rest].operands[0]));
      arguments.push_back(value(rest));
      return emit_call(builder_, *std::bit_cast<const Program*>(instruction.immediate), arguments);
    }
    case Op::kArgument:
      instruction.immediate = kernel_.space.scalar_argument(instruction.immediate);
      break;
    case Op::kInput: return load(operand, kNone);
    case Op::kGather: return load(operand, cursor_.values[instruction.operands[0]]);
    case Op::kPrevious: {
      const std::size_t axis = kernel_.space.kept_rank;
      const Id steps = builder_.emit(Op::kMin, {cursor_.index[axis], builder_.position(1)});
      return load(operand,
                  builder_.emit(Op::kNegate, {builder_.multiply(steps, stride(operand, axis))}));
    }
    case Op::kPosition: {
      const Id first = builder_.add(bases_[operand], as_int64(position(operand)));
      if (!varies(operand)) return first;
      return builder_.add(first,
                          builder_.multiply(builder_.emit(Op::kLane), stride(operand, lane_axis)));
    }
    default: instruction = with_operands(instruction, cursor_.values);
  }
  return builder_.append(instruction);
}

Id BodyEmitter::emit_rare_select(const Instruction& select) {
  const Id condition = cursor_.values[select.operands[0]];
  const Id usual = cursor_.values[select.operands[2]];
  const Id result = builder_.emit(Op::kVariable, {usual}, cursor_.in_lanes ? 1 : 0);
  const bool per_lane = builder_.program()[condition].varying;
  emit_if_rarely(builder_, per_lane ? builder_.emit(Op::kAny, {condition}) : condition, [&] {
    const Scope scope(*this);
    const Id rare = value(select.operands[1]);
    builder_.emit(Op::kWrite, {result, builder_.emit(Op::kSelect, {condition, rare, usual})});
  });
  return builder_.emit(Op::kRead, {result});
}

Id BodyEmitter::add_element(Id reduction, Id partial) {
  const Instruction& instruction = kernel_.body[reduction];
  return emit_combine(builder_, instruction, partial, value(instruction.operands[0]));
}

Id BodyEmitter::position_of(Id access) {
  const auto& [op, type, varying, operands, operand] = kernel_.body[access];
  return position(operand, op == Op::kScatter ? value(operands[1]) : kNone);
}

void BodyEmitter::store(Id output, Id streaming) {
  const auto& [op, type, varying, operands, operand] = kernel_.body[output];
  const Id stored = value(operands[0]);
  const Id buffer = bases_[operand];
  const Id at = position_of(output);
  const Stride known = kernel_.space.operands[operand][kernel_.space.lane_axis];
  if (!cursor_.in_lanes || builder_.program()[at].varying) {
    builder_.emit(Op::kStore, {buffer, at, stored});
  } else if (known == Stride::kOne && streaming != kNone) {
    builder_.emit(Op::kStreamLanes, {buffer, at, streaming, stored});
  } else {
    // An output's stride is 0 only along an axis of extent 1, where any stride will do.
    const Id step =
        varies(operand) ? stride(operand, kernel_.space.lane_axis) : builder_.position(1);
    builder_.emit(Op::kStoreLanes, {buffer, at, step, stored});
  }
}

void BodyEmitter::store_all(const std::vector<Id>& outputs, Id streaming) {
  hoist(outputs, 0);
  for (const Id output : outputs) store(output, streaming);
}

// A scan carries its last result in a variable: reloading it would double each iteration's latency.
BodyEmitter::Carried BodyEmitter::carry_results() {
  const Program& body = kernel_.body;
  Carried carried;
  for (Id id = 0; id < body.size(); ++id) {
    if (body[id].op != Op::kPrevious) continue;
    const Id variable = builder_.emit(Op::kVariable, {builder_.constant(body[id].type, 0)});
    supply(id, [this, variable] { return builder_.emit(Op::kRead, {variable}); });
    for (const Instruction& each : body.instructions) {
      if (each.op == Op::kOutput && each.immediate == body[id].immediate)
        carried.emplace_back(variable, each.operands[0]);
    }
  }
  return carried;
}

void BodyEmitter::pass_on(const Carried& carried) {
  for (const auto& [variable, result] : carried)
    builder_.emit(Op::kWrite, {variable, value(result)});
}

void BodyEmitter::for_each_in_order(const std::function<void()>& emit_point) {
  const Carried carried = carry_results();
  const std::size_t axis = kernel_.space.kept_rank;
  emit_for(builder_, builder_.position(0), extent(axis), 1, [&](Id element) {
    const Scope scope(*this);
    move_to(axis, {element});
    emit_point();
    pass_on(carried);
  });
}

void BodyEmitter::prefetch_along(Id input, std::size_t axis, Id steps) {
  const std::size_t operand = kernel_.body[input].immediate;
  const std::vector<Stride>& known = kernel_.space.operands[operand];
  if (known[kernel_.space.lane_axis] != Stride::kOne || known[axis] == Stride::kZero) return;
  const Id distance = builder_.multiply(stride(operand, axis), steps);
  builder_.emit(Op::kPrefetch, {bases_[operand], builder_.add(position(operand), distance)});
}

void BodyEmitter::prefetch_target(Id scatter, Id distance) {
  const std::size_t operand = kernel_.body[scatter].immediate;
  if (kernel_.space.operands[operand][kernel_.space.lane_axis] != Stride::kOne) return;
  builder_.emit(Op::kPrefetch, {bases_[operand], position(operand, distance)});
}

void BodyEmitter::prefetch_ahead(Id input, std::int64_t bytes, Id rows) {
  const std::size_t operand = kernel_.body[input].immediate;
  const std::vector<Stride>& known = kernel_.space.operands[operand];
  const std::size_t lanes = kernel_.space.lane_axis;
  // A row that all rows read is in cache.
  if (known[lanes] != Stride::kOne || (lanes > 0 && known[lanes - 1] == Stride::kZero)) return;
  Id distance = builder_.position(bytes / element_bytes(kernel_.body[input].type));
  if (rows != kNone) {
    distance =
        builder_.emit(Op::kSelect, {builder_.emit(Op::kEqual, {rows, builder_.position(0)}),
                                    distance, builder_.multiply(rows, stride(operand, lanes - 1))});
  }
  builder_.emit(Op::kPrefetch, {bases_[operand], builder_.add(position(operand), distance)}, 1);
}

}  // namespace frit::ir
