// The IR as text, for tests, error messages and people who tune schedules.

#include "ir/passes/passes.hpp"

namespace frit::ir {
namespace {

std::string immediate_text(const Instruction& instruction) {
  switch (instruction.op) {
    case Op::kConstant: return " " + to_string(decode(instruction.immediate, instruction.type));
    case Op::kReduce:
    case Op::kAtomic:
    case Op::kAccumulator:
      return fmt::format(" by {}", traits(static_cast<Op>(instruction.immediate)).name);
    case Op::kArgument:
    case Op::kLookup:
    case Op::kPosition:
    case Op::kBuffer:
    case Op::kPrivateArray:
    case Op::kSharedArray:
    case Op::kRepeat:
    case Op::kExchange:
    case Op::kIndex:
    case Op::kGroupIndex:
    case Op::kAccumulate: break;
    default:
      if (!is_access(instruction.op)) return "";
  }
  return fmt::format(" #{}", instruction.immediate);
}

}  // namespace

std::string print(const Program& program) {
  std::string text;
  std::size_t depth = 0;
  for (Id id = 0; id < program.size(); ++id) {
    const Instruction& instruction = program[id];
    if (instruction.op == Op::kEnd && depth > 0) --depth;
    text.append(2 * depth, ' ');
    if (has_result(instruction.op)) {
      text += fmt::format("%{}: {}{} = ", id, instruction.type, instruction.varying ? "[]" : "");
    }
    text += traits(instruction.op).name;
    for (const Id operand : operands_of(instruction)) text += fmt::format(" %{}", operand);
    text += immediate_text(instruction) + "\n";
    if (opens_block(instruction.op)) ++depth;
  }
  return text;
}

}  // namespace frit::ir
