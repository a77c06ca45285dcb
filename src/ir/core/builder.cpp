#include "ir/core/builder.hpp"

#include <algorithm>

namespace frit::ir {

Id Builder::emit(Op op, std::initializer_list<Id> operands, std::uint64_t immediate) {
  DType result = operands.size() == 0 ? bool_ : type(*operands.begin());
  if (op == Op::kSelect || op == Op::kSelectRarely) result = type(operands.begin()[1]);
  if (op == Op::kLane) result = int64;
  if (op == Op::kThread || op == Op::kGroup) result = position_type_;
  if (is_comparison(op)) result = bool_;
  return emit(op, result, operands, immediate);
}

Id Builder::emit(Op op, DType type, std::initializer_list<Id> operands, std::uint64_t immediate) {
  internal_check(std::ssize(operands) == traits(op).operands, "wrong number of operands");
  Instruction instruction{.op = op, .type = type, .immediate = immediate};
  std::ranges::copy(operands, instruction.operands.begin());
  return append(instruction);
}

Id Builder::append(Instruction instruction) {
  switch (instruction.op) {
    case Op::kLane:
    case Op::kLoadLanes: instruction.varying = true; break;
    case Op::kAny: instruction.varying = false; break;
    case Op::kVariable: instruction.varying = instruction.immediate == 1; break;
    default:
      instruction.varying = std::ranges::any_of(operands_of(instruction),
                                                [&](Id id) { return program_[id].varying; });
  }
  program_.instructions.push_back(instruction);
  return program_.size() - 1;
}

Id Builder::constant(DType type, Scalar value) {
  return emit(Op::kConstant, type, {}, encode(value, type));
}

Id Builder::lookup(const Table& table, Id index) {
  std::vector<Table>& tables = program_.tables;
  const auto number = static_cast<std::size_t>(std::ranges::find(tables, table) - tables.begin());
  if (number == tables.size()) tables.push_back(table);
  return emit(Op::kLookup, table.type, {index}, number);
}

bool Builder::is(Id id, Bits bits) const {
  return program_[id].op == Op::kConstant && program_[id].immediate == bits;
}

Id Builder::add(Id a, Id b) {
  if (is(a, 0)) return b;
  return is(b, 0) ? a : emit(Op::kAdd, {a, b});
}

Id Builder::subtract(Id a, Id b) { return is(b, 0) ? a : emit(Op::kSubtract, {a, b}); }

Id Builder::multiply(Id a, Id b) {
  if (is(a, 0) || is(b, 1)) return a;
  return is(b, 0) || is(a, 1) ? b : emit(Op::kMultiply, {a, b});
}

}  // namespace frit::ir
