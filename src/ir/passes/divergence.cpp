#include "ir/passes/divergence.hpp"

#include <algorithm>

namespace frit::ir {
namespace {

/// Where a variable is first and last read.
struct ReadSpan {
  Id first = kNone, last = kNone;
};

PerInstruction<ReadSpan> find_reads(const Program& program) {
  PerInstruction<ReadSpan> reads(program);
  for (Id id = 0; id < program.size(); ++id) {
    if (program[id].op != Op::kRead) continue;
    ReadSpan& own = reads[program[id].operands[0]];
    own = {own.first == kNone ? id : own.first, id};
  }
  return reads;
}

}  // namespace

Divergence::Divergence(const Program& threads, const PerInstruction<std::optional<bool>>& given)
    : varies(threads) {
  const PerInstruction<Id> enclosing = find_enclosing_blocks(threads);
  const PerInstruction<Id> ends = find_block_ends(threads);
  const PerInstruction<ReadSpan> reads = find_reads(threads);
  // A thread that has left a loop never reads that loop's local variables again. So a loop counter
  // stays uniform, and a running value needs no masked write.
  const auto ends_with = [&](Id variable, Id block) {
    return threads[block].op == Op::kLoop && enclosing[block] == enclosing[variable] &&
           reads[variable].first > block && reads[variable].last < ends[block];
  };
  const auto is_partial = [&](Id write, Id variable) {
    for (Id block = enclosing[write]; block != enclosing[variable]; block = enclosing[block]) {
      if (varies[block] && !ends_with(variable, block)) return true;
    }
    return false;
  };
  for (bool changed = true; changed;) {
    changed = false;
    const auto mark = [&](Id id, bool holds) {
      if (holds && !varies[id]) changed = varies[id] = true;
    };
    for (Id id = 0; id < threads.size(); ++id) {
      const Instruction& each = threads[id];
      const bool inherited =
          each.op == Op::kThread || each.op == Op::kPrivateArray ||
          std::ranges::any_of(operands_of(each), [&](Id operand) { return varies[operand]; });
      if (each.op == Op::kWrite) {
        mark(id, is_partial(id, each.operands[0]));
        mark(each.operands[0], inherited || varies[id]);
      } else {
        mark(each.op == Op::kBreakIf ? enclosing[id] : id, given[id].value_or(inherited));
      }
    }
  }
}

}  // namespace frit::ir
