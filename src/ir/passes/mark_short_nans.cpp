// Rounding to bfloat16 adds to a float's bits, which could carry a NaN over into a zero. Guarding
// against that takes three of its eight instructions. But arithmetic gives either an operand's NaN
// or the default one, so after arithmetic on bfloat16 values, a NaN has no low bits to carry from.

#include <algorithm>
#include <limits>

#include "ir/passes/passes.hpp"
#include "ir/passes/rewriter.hpp"

namespace frit::ir {
namespace {

bool is_basic_operation(Op op) {
  return op == Op::kAdd || op == Op::kSubtract || op == Op::kMultiply || op == Op::kDivide ||
         op == Op::kSqrt;
}

/// Whether a float32, if it is a NaN, is also one of bfloat16.
bool has_short_nans(const Program& program, Id id) {
  while (program[id].op == Op::kNegate || program[id].op == Op::kAbs) id = program[id].operands[0];
  const Instruction& value = program[id];
  if (value.op != Op::kBitcast) return value.op == Op::kRoundToBfloat16;
  const Instruction& bits = program[value.operands[0]];
  return bits.op == Op::kShiftLeft && program[bits.operands[1]].op == Op::kConstant &&
         program[bits.operands[1]].immediate == 16;
}

}  // namespace

Program mark_short_nans(const Program& body) {
  return rewrite(body, [](Builder& builder, Id, const Instruction& rounding) {
    if (rounding.op != Op::kRoundToBfloat16) return builder.append(rounding);
    const Program& copy = builder.program();
    Instruction exact = copy[rounding.operands[0]];
    const auto is_scalar = [&](Id id) { return id != kNone && copy[id].op == Op::kArgument; };
    if (!is_basic_operation(exact.op) || !std::ranges::all_of(operands_of(exact), [&](Id id) {
          return is_scalar(id) || has_short_nans(copy, id);
        }))
      return builder.append(rounding);
    // A scalar's NaN may be any, but it is replaced once for the whole launch.
    for (Id& id : exact.operands) {
      if (!is_scalar(id)) continue;
      const Id nan = builder.constant(float32, std::numeric_limits<double>::quiet_NaN());
      id = builder.emit(Op::kSelect, {builder.emit(Op::kEqual, {id, id}), id, nan});
    }
    return builder.emit(Op::kRoundToBfloat16, {builder.append(exact)}, 1);
  });
}

}  // namespace frit::ir
