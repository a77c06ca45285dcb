// Control flow, memory and accumulators. A lane loop is emitted twice: a main loop several
// registers wide, to hide latency, and a masked remainder loop of one register.

#include <algorithm>

#include "backends/llvm/code.hpp"
#include "ir/schedule/cpu/schedule.hpp"

namespace frit::llvm_backend {
namespace {

using ir::Id;
using ir::Instruction;
using ir::Op;

constexpr unsigned kCells = ir::kReduceLanes;
/// A loop in a thread program is bound by latency, so it needs many lanes.
constexpr unsigned kLanesInLoop = 32;

unsigned alignment_of(DType dtype) { return static_cast<unsigned>(size_of(dtype)); }

class Emitter {
 public:
  Emitter(const Code& code, const ir::Program& program)
      : code_(code), program_(program), ends_(find_block_ends(program)), values_(program) {}

  /// Emits the instructions from `begin` up to `end`. A `kBreakIf` among them goes to `exit`.
  void emit_range(Id begin, Id end, LLVMBasicBlockRef exit) {
    for (Id id = begin; id < end; ++id) {
      const Instruction& instruction = program_[id];
      if (instruction.op == Op::kBreakIf) {
        code_.continue_if(LLVMBuildNot(code_, values_[instruction.operands[0]], ""), exit);
      } else if (opens_block(instruction.op)) {
        emit_block(id);
        id = ends_[id];
      } else if (const Id partner = second_of_pair(id, end); partner != ir::kNone) {
        emit_range(id + 1, partner, exit);
        store_pair(instruction, program_[partner]);
        id = partner;
      } else {
        values_[id] = emit(instruction);
      }
    }
  }

 private:
  void emit_block(Id id) {
    const Instruction& instruction = program_[id];
    if (instruction.op == Op::kForLanes) return emit_lane_loops(id);
    LLVMBasicBlockRef after = code_.new_block();
    LLVMBasicBlockRef next = after;
    if (instruction.op == Op::kIf) {
      Value branch = code_.continue_if(values_[instruction.operands[0]], after);
      if (instruction.immediate == 1) code_.mark_unlikely(branch);
    } else {
      next = code_.new_block();
      code_.jump(next);
    }
    emit_range(id + 1, ends_[id], after);
    code_.jump(next, after);
  }

  /// A long thread program has work enough between dependent instructions, and more lanes would
  /// only be spilled, and take longer to compile. 0 leaves all lanes to the masked loop.
  unsigned lanes_around_loop(Id begin, Id end) const {
    constexpr int kLong = 32, kVeryLong = 1024;
    int varying = 0, doubles = 0;
    for (Id id = begin; id < end; ++id) {
      varying += program_[id].varying ? 1 : 0;
      doubles += program_[id].varying && program_[id].type == float64 ? 1 : 0;
    }
    if (varying == 0 || varying > kVeryLong) return 0;
    return doubles > kLong ? kLanesInLoop / 2 : kLanesInLoop;
  }

  unsigned lanes_for(Id loop) const {
    std::size_t widest = 4;
    for (Id id = loop; id < ends_[loop]; ++id) {
      const Instruction& instruction = program_[id];
      if (instruction.op == Op::kLoop) return lanes_around_loop(id, ends_[loop]);
      if (instruction.varying) widest = std::max(widest, size_of(instruction.type));
      if (instruction.op == Op::kIf && instruction.immediate == 1) id = ends_[id];
    }
    return widest == 4 ? 32 : 16;
  }

  void emit_lane_loops(Id loop) {
    Value end = values_[program_[loop].operands[1]];
    Value counter = code_.new_cell(values_[program_[loop].operands[0]]);
    for (const bool masked : {false, true}) {
      lanes_ = masked ? code_.register_lanes() : lanes_for(loop);
      if (lanes_ == 0) continue;
      Value last = LLVMBuildSub(code_, end, code_.position(masked ? 1 : lanes_), "");
      LLVMBasicBlockRef header = code_.new_block();
      LLVMBasicBlockRef after = code_.new_block();
      code_.jump(header);
      Value first = values_[loop] = LLVMBuildLoad2(code_, code_.type(int64), counter, "");
      code_.continue_if(LLVMBuildICmp(code_, LLVMIntSLE, first, last, ""), after);
      if (masked) set_mask(LLVMBuildSub(code_, end, first, ""));
      emit_range(loop + 1, ends_[loop], nullptr);
      LLVMBuildStore(code_, LLVMBuildNSWAdd(code_, first, code_.position(lanes_), ""), counter);
      code_.jump(header, after);
    }
    lanes_ = 0;
    mask_ = active_ = nullptr;
  }

  void set_mask(Value left) {
    active_ = emit_arithmetic(code_, Op::kMin, int64, int64, {left, code_.position(lanes_)});
    Value count = code_.splat(LLVMBuildTrunc(code_, active_, code_.type(int32), ""), lanes_);
    mask_ = LLVMBuildICmp(code_, LLVMIntSLT, lane_numbers(int32), count, "");
  }

  Value lane_numbers(DType dtype) const {
    return code_.constants(dtype, lanes_, [](unsigned lane) { return lane; });
  }
  Value mask() const { return mask_ != nullptr ? mask_ : code_.constant(bool_, 1, lanes_); }
  unsigned lanes_of(const Instruction& instruction) const {
    return instruction.varying ? lanes_ : 0;
  }
  Value wide(Id id) const { return code_.splat(values_[id], lanes_); }
  Value address(const Instruction& access) const {
    return code_.element(access.type, values_[access.operands[0]], values_[access.operands[1]]);
  }

  Value emit(const Instruction& instruction) const {
    const auto [a, b, c, d] = instruction.operands;
    const DType dtype = instruction.type;
    const unsigned lanes = lanes_of(instruction);
    switch (instruction.op) {
      case Op::kConstant: return code_.constant(dtype, instruction.immediate);
      case Op::kArgument:
        return code_.from_memory(argument(instruction, code_.memory_type(dtype)), dtype);
      case Op::kBuffer: return argument(instruction, code_.pointer_type());
      case Op::kLookup:
        return emit_lookup(code_, program_.tables[instruction.immediate], values_[a]);
      case Op::kRoundToBfloat16:
        return emit_round_to_bfloat16(code_, values_[a], instruction.immediate == 1);
      case Op::kLoad:
        if (instruction.varying) return code_.from_memory(load_lanes(instruction), dtype);
        return code_.from_memory(
            code_.load(code_.memory_type(dtype), address(instruction), alignment_of(dtype)), dtype);
      case Op::kStore:
        if (instruction.varying) return store_lanes(instruction, code_.to_memory(wide(c), dtype));
        return code_.store(code_.to_memory(values_[c], dtype), address(instruction),
                           alignment_of(dtype));
      case Op::kLoadLanes: return code_.from_memory(load_lanes(instruction), dtype);
      case Op::kLoadIf:
        return code_.from_memory(code_.load_masked(dtype, address(instruction), chosen(c)), dtype);
      case Op::kStoreIf:
        return code_.store_masked(dtype, code_.to_memory(wide(d), dtype), address(instruction),
                                  chosen(c));
      case Op::kAtomic:
        emit_atomic(code_, instruction, program_[d].type, address(instruction), chosen(c), wide(d));
        return nullptr;
      case Op::kStoreLanes:
      case Op::kStreamLanes: return store_lanes(instruction, code_.to_memory(wide(d), dtype));
      case Op::kPrefetch: return prefetch(instruction);
      case Op::kVariable: return code_.new_cell(code_.splat(values_[a], lanes));
      case Op::kRead: return LLVMBuildLoad2(code_, code_.type(dtype, lanes), values_[a], "");
      case Op::kWrite: return LLVMBuildStore(code_, code_.splat(values_[b], lanes), values_[a]);
      case Op::kSelect:
        if (lanes == 0 || program_[a].varying) break;
        return code_.select(code_.splat_condition(values_[a], dtype, lanes), wide(b), wide(c));
      case Op::kLane: return lane_numbers(int64);
      case Op::kAny: return any(a);
      case Op::kAccumulator:
        return code_.new_cell(code_.splat(code_.to_memory(values_[a], dtype), kCells));
      case Op::kAccumulate: return LLVMBuildStore(code_, accumulate(instruction), values_[a]);
      case Op::kFold: return code_.from_memory(fold(a), dtype);
      default: break;
    }
    std::vector<Value> operands;
    for (const Id id : operands_of(instruction))
      operands.push_back(code_.splat(values_[id], lanes));
    return emit_arithmetic(code_, instruction.op, program_[operands_of(instruction).back()].type,
                           dtype, operands);
  }

  Value argument(const Instruction& instruction, Type type) const {
    Value number = code_.constant(int64, instruction.immediate);
    return code_.load(type, code_.element(int64, code_.arguments(), number), sizeof(Bits));
  }

  /// The active lanes on which a condition holds.
  Value chosen(Id condition) const { return LLVMBuildAnd(code_, wide(condition), mask(), ""); }

  Value any(Id id) const {
    if (!program_[id].varying) return values_[id];
    Id compared = id;
    while (program_[compared].type == bool_ && !operands_of(program_[compared]).empty())
      compared = program_[compared].operands[0];
    return code_.any(chosen(id), program_[compared].type);
  }

  bool has_own_positions(const Instruction& access) const {
    return program_[access.operands[1]].varying;
  }
  /// The step from lane to lane, or 0 if it is not known.
  std::int64_t stride_of(const Instruction& access) const {
    if (access.op == Op::kStreamLanes) return 1;
    if (has_own_positions(access)) return 0;
    const Instruction& stride = program_[access.operands[2]];
    return stride.op == Op::kConstant ? from_bits<std::int64_t>(stride.immediate) : 0;
  }
  bool is_consecutive(const Instruction& access) const { return stride_of(access) == 1; }
  Spaced spaced(const Instruction& access) const {
    return {code_, access.type, stride_of(access), lanes_, active_};
  }

  /// Lane 0's address if the lanes are consecutive, and otherwise each lane's.
  Value lane_addresses(const Instruction& access) const {
    if (is_consecutive(access) || has_own_positions(access)) return address(access);
    Value offsets = LLVMBuildMul(code_, lane_numbers(int64), wide(access.operands[2]), "");
    return code_.element(access.type, address(access), offsets);
  }

  /// Without a quick gather, LLVM would work out whole addresses in vectors, and then take them
  /// apart. A scalar load scales its position and adds the start at no cost.
  Value load_one_by_one(const Instruction& load) const {
    Value start = values_[load.operands[0]];
    Id positions = load.operands[1];
    if (const Instruction& sum = program_[positions];
        sum.op == Op::kAdd && !program_[sum.operands[0]].varying) {
      start = code_.element(load.type, start, values_[sum.operands[0]]);
      positions = sum.operands[1];
    }
    Value result = LLVMGetPoison(code_.memory_type(load.type, lanes_));
    for (unsigned lane = 0; lane < lanes_; ++lane) {
      Value number = code_.position(lane);
      Value at = LLVMBuildExtractElement(code_, values_[positions], number, "");
      Value element = code_.load(code_.memory_type(load.type), code_.element(load.type, start, at),
                                 alignment_of(load.type));
      result = LLVMBuildInsertElement(code_, result, element, number, "");
    }
    return result;
  }

  Value load_lanes(const Instruction& load) const {
    if (has_own_positions(load) && mask_ == nullptr && code_.unit() != runtime::VectorUnit::kAvx512)
      return load_one_by_one(load);
    if (spaced(load).can_load()) return spaced(load).load(address(load));
    Value from = lane_addresses(load);
    if (!is_consecutive(load) || mask_ != nullptr)
      return code_.load_masked(load.type, from, mask());
    return code_.load(code_.memory_type(load.type, lanes_), from, alignment_of(load.type));
  }

  /// A masked store takes AMD's processors many cycles, even if all of its lanes are active.
  Value store_remainder(DType dtype, Value value, Value to) const {
    LLVMBasicBlockRef partial = code_.new_block();
    LLVMBasicBlockRef after = code_.new_block();
    code_.continue_if(LLVMBuildICmp(code_, LLVMIntEQ, active_, code_.position(lanes_), ""),
                      partial);
    code_.store(value, to, alignment_of(dtype));
    code_.jump(after, partial);
    code_.store_masked(dtype, value, to, mask_);
    code_.jump(after);
    return nullptr;
  }

  /// Without a scatter instruction, LLVM would take each address out of a vector of them.
  Value store_one_by_one(const Instruction& store, Value value) const {
    Value to = address(store);
    for (unsigned lane = 0; lane < lanes_; ++lane) {
      code_.store(LLVMBuildExtractElement(code_, value, code_.position(lane), ""), to,
                  alignment_of(store.type));
      to = code_.element(store.type, to, values_[store.operands[2]]);
    }
    return nullptr;
  }

  Value store_lanes(const Instruction& store, Value value) const {
    if (spaced(store).can_store()) return spaced(store).store(value, address(store));
    if (!is_consecutive(store) && !has_own_positions(store) && mask_ == nullptr &&
        code_.unit() != runtime::VectorUnit::kAvx512)
      return store_one_by_one(store, value);
    Value to = lane_addresses(store);
    const unsigned alignment = alignment_of(store.type);
    if (!is_consecutive(store)) return code_.store_masked(store.type, value, to, mask());
    if (mask_ != nullptr) return store_remainder(store.type, value, to);
    if (store.op == Op::kStoreLanes || alignment * lanes_ < kCacheLine)
      return code_.store(value, to, alignment);
    LLVMBasicBlockRef plain = code_.new_block();
    LLVMBasicBlockRef after = code_.new_block();
    code_.continue_if(values_[store.operands[2]], plain);
    Value number = LLVMBuildPtrToInt(code_, to, code_.type(int64), "");
    Value misalignment = LLVMBuildAnd(code_, number, code_.position(kCacheLine - 1), "");
    LLVMBasicBlockRef misaligned = code_.new_block();
    code_.continue_if(LLVMBuildIsNull(code_, misalignment, ""), misaligned);
    code_.mark_streaming(code_.store(value, to, kCacheLine));
    code_.jump(after, misaligned);
    // A plain store has to read its line first.
    code_.prefetch(code_.element(uint8, to, code_.position(ir::kPrefetchBytes)),
                   lanes_ * element_bytes(store.type), true);
    code_.jump(plain);
    code_.store(value, to, alignment);
    code_.jump(after);
    return nullptr;
  }

  /// Two stores to every other element, with only arithmetic between them, are likely to be those
  /// of a complex number's parts.
  Id second_of_pair(Id first, Id end) const {
    const auto is_part = [&](const Instruction& each) {
      return each.op == Op::kStoreLanes && each.type == program_[first].type &&
             stride_of(each) == 2;
    };
    if (mask_ != nullptr || !is_part(program_[first])) return ir::kNone;
    Id next = first + 1;
    while (next < end && is_arithmetic(program_[next].op)) ++next;
    return next < end && is_part(program_[next]) ? next : ir::kNone;
  }

  /// If they turn out to be neighbours, they go as whole vectors.
  void store_pair(const Instruction& first, const Instruction& second) const {
    Value a = code_.to_memory(wide(first.operands[3]), first.type);
    Value b = code_.to_memory(wide(second.operands[3]), first.type);
    Value to = address(first);
    Value beside = code_.element(first.type, to, code_.position(1));
    LLVMBasicBlockRef apart = code_.new_block();
    LLVMBasicBlockRef after = code_.new_block();
    code_.continue_if(LLVMBuildICmp(code_, LLVMIntEQ, address(second), beside, ""), apart);
    const auto interleave = [&](unsigned place) { return place / 2 + place % 2 * lanes_; };
    code_.store(code_.shuffle(a, b, 2 * lanes_, interleave), to, alignment_of(first.type));
    code_.jump(after, apart);
    store_lanes(first, a);
    store_lanes(second, b);
    code_.jump(after);
  }

  Value prefetch(const Instruction& hint) const {
    if (mask_ == nullptr)
      code_.prefetch(address(hint), lanes_ * element_bytes(hint.type), hint.immediate == 1);
    return nullptr;
  }

  Value cells_of(Id accumulator) const {
    return LLVMBuildLoad2(code_, code_.memory_type(program_[accumulator].type, kCells),
                          values_[accumulator], "");
  }

  Value combine(Id accumulator, Value a, Value b) const {
    const DType dtype = program_[accumulator].type == bool_ ? uint8 : program_[accumulator].type;
    return emit_arithmetic(code_, static_cast<Op>(program_[accumulator].immediate), dtype, dtype,
                           {a, b});
  }

  // A narrow step adds to the first cells, and then rotates them so that the next cell comes first.
  // A fold adds cells that lie half the width apart, so no rotation changes its result.
  Value accumulate(const Instruction& instruction) const {
    const Id accumulator = instruction.operands[0];
    Value cells = cells_of(accumulator);
    Value value = code_.to_memory(wide(instruction.operands[1]), instruction.type);
    if (lanes_ == kCells) return combine(accumulator, cells, value);
    std::vector<Value> parts;
    for (unsigned first = 0; first < kCells; first += lanes_)
      parts.push_back(code_.slice(cells, first, lanes_));
    Value sum = combine(accumulator, parts[0], value);
    parts[0] = mask_ == nullptr ? sum : code_.select(mask_, sum, parts[0]);
    // Only the last step can be partial, and that matters only if more values follow.
    if (mask_ == nullptr || instruction.immediate == 0) {
      std::ranges::rotate(parts, parts.begin() + 1);
      return code_.concatenate(parts);
    }
    cells = code_.concatenate(parts);
    Value twice = code_.allocate(LLVMArrayType2(LLVMTypeOf(cells), 2));
    const unsigned alignment = alignment_of(instruction.type);
    code_.store(cells, twice, alignment);
    code_.store(cells, code_.element(instruction.type, twice, code_.position(kCells)), alignment);
    return code_.load(LLVMTypeOf(cells), code_.element(instruction.type, twice, active_),
                      alignment);
  }

  Value fold(Id accumulator) const {
    Value cells = cells_of(accumulator);
    for (unsigned half = kCells / 2; half > 0; half /= 2) {
      cells = combine(accumulator, code_.slice(cells, 0, half), code_.slice(cells, half, half));
    }
    return LLVMBuildExtractElement(code_, cells, code_.position(0), "");
  }

  const Code& code_;
  const ir::Program& program_;
  ir::PerInstruction<Id> ends_;
  ir::PerInstruction<Value> values_;
  // Within a lane loop: its width, and in the masked loop which lanes are active and how many.
  unsigned lanes_ = 0;
  Value mask_ = nullptr;
  Value active_ = nullptr;
};

}  // namespace

void emit_program(const Code& code, const ir::Program& program) {
  Emitter(code, program).emit_range(0, program.size(), nullptr);
  LLVMBuildRetVoid(code);
}

}  // namespace frit::llvm_backend
