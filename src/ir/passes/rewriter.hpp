#pragma once

#include "ir/core/builder.hpp"

namespace frit::ir {

/// Copies a program one instruction at a time. `rule(builder, id, instruction)` gets each one with
/// its operands already renamed, and returns what stands for it in the copy.
template <typename Rule>
Program rewrite(const Program& program, Rule rule) {
  Program copy{.instructions = {}, .tables = program.tables};
  Builder builder(copy);
  PerInstruction<Id> renamed(program, kNone);
  for (Id id = 0; id < program.size(); ++id) {
    Instruction instruction = with_operands(program[id], renamed);
    renamed[id] = rule(builder, id, instruction);
  }
  return copy;
}

}  // namespace frit::ir
