#include "backends/interpreter/bytecode.hpp"

#include <algorithm>
#include <map>

namespace frit::interpreter {
namespace {

using ir::Id;
using ir::Op;

constexpr std::size_t kWord = sizeof(Bits);
constexpr std::size_t kCacheLine = 64;

class Frame {
 public:
  std::uint32_t reserve(std::size_t bytes) {
    const std::size_t alignment = bytes > kWord ? kCacheLine : kWord;
    const std::size_t slot = (size_ + alignment - 1) / alignment * alignment;
    size_ = slot + bytes;
    return static_cast<std::uint32_t>(slot);
  }

  std::uint32_t take_tile(std::size_t element_size) {
    std::vector<std::uint32_t>& free = free_tiles_[element_size];
    // The extra line keeps tiles from falling into the same cache sets.
    if (free.empty()) return reserve(kTile * element_size + kCacheLine);
    const std::uint32_t slot = free.back();
    free.pop_back();
    return slot;
  }

  void give_back_tile(const Command& command) { free_tiles_[command.size].push_back(command.slot); }
  std::size_t size() const { return size_; }

 private:
  std::size_t size_ = 0;
  std::map<std::size_t, std::vector<std::uint32_t>> free_tiles_;
};

/// The operands from which the instruction takes a value for each lane.
std::span<const Id> lane_operands(const ir::Instruction& instruction) {
  const std::span<const Id> operands = operands_of(instruction);
  const Op op = instruction.op;
  if (op == Op::kStoreLanes || op == Op::kStreamLanes || op == Op::kAccumulate ||
      (op == Op::kStore && instruction.varying))
    return operands.last(1);
  if (op >= Op::kLoadIf && op <= Op::kAtomic) return operands.subspan(2);
  const bool takes_all = is_arithmetic(op) || op == Op::kVariable || op == Op::kWrite;
  return instruction.varying && takes_all ? operands : std::span<const Id>();
}

/// For each value, the instruction after which its tile is free. A value that a loop uses but does
/// not define stays alive to the loop's end.
ir::PerInstruction<Id> find_last_uses(const ir::Program& program,
                                      const ir::PerInstruction<Id>& ends) {
  ir::PerInstruction<Id> last(program);
  std::vector<Id> loops;
  for (Id id = 0; id < program.size(); ++id) {
    last[id] = id;
    if (program[id].op == Op::kLoop) loops.push_back(id);
    if (!loops.empty() && ends[loops.back()] == id) loops.pop_back();
    for (const Id operand : operands_of(program[id])) {
      const auto outermost = std::ranges::upper_bound(loops, operand);
      last[operand] = std::max(last[operand], outermost == loops.end() ? id : ends[*outermost]);
    }
  }
  return last;
}

void assign_slots(const ir::Program& program, const ir::PerInstruction<Id>& ends, Bytecode& code) {
  const ir::PerInstruction<Id> last_uses = find_last_uses(program, ends);
  const auto command_of = [&](Id id) -> Command& { return code.commands[id]; };
  ir::PerInstruction<std::vector<Id>> dying(program);
  Frame frame;
  for (Id id = 0; id < program.size(); ++id) {
    const ir::Instruction& instruction = program[id];
    Command& command = command_of(id);
    if (instruction.op == Op::kAccumulator) {
      command.slot =
          frame.reserve(kChunk * command.size + kWord);  // The cells, and the next one's number.
    } else if (instruction.varying && !traits(instruction.op).has_effect) {
      command.slot = frame.take_tile(command.size);
      dying[last_uses[id]].push_back(id);
    } else {
      command.slot = frame.reserve(kWord);
    }
    for (const Id operand : lane_operands(instruction)) {
      Command& source = command_of(operand);
      if (!source.instruction.varying && source.copies == kNowhere) {
        source.copies = frame.reserve(kChunk * source.size);
      }
    }
    for (const Id dead : dying[id]) frame.give_back_tile(command_of(dead));
  }
  code.frame_size = frame.size();
}

}  // namespace

Bytecode to_bytecode(const ir::Program& program, runtime::VectorUnit unit) {
  const ir::PerInstruction<Id> ends = find_block_ends(program);
  ir::PerInstruction<bool> written(program);
  for (const ir::Instruction& each : program.instructions) {
    if (writes_memory(each.op)) written[each.operands[0]] = true;
  }
  Bytecode code{.commands = {}, .tables = program.tables};
  const ir::PerInstruction<Id> enclosing = find_enclosing_blocks(program);
  for (Id id = 0; id < program.size(); ++id) {
    const ir::Instruction& instruction = program[id];
    const Op op = instruction.op;
    Command command{.instruction = instruction,
                    .size = static_cast<std::uint32_t>(size_of(instruction.type))};
    if (is_arithmetic(op)) {
      const DType from = program[operands_of(instruction).back()].type;
      const Loops loops = arithmetic_loops(op, from, instruction.type, unit);
      command.loop = instruction.varying ? loops.tile : loops.single;
    } else if (op == Op::kAccumulate || op == Op::kFold) {
      const auto combine = static_cast<Op>(program[instruction.operands[0]].immediate);
      command.loop = accumulation_loop(combine, instruction.type, unit);
      command.combine = arithmetic_loops(combine, instruction.type, instruction.type, unit).single;
    } else if (op == Op::kAtomic) {
      const DType type = program[instruction.operands[3]].type;
      command.combine =
          arithmetic_loops(static_cast<Op>(instruction.immediate), type, type, unit).single;
    } else if (op == Op::kLoadLanes) {
      command.may_alias = instruction.type != bool_ && !written[instruction.operands[0]];
    } else if (opens_block(op)) {
      command.target = ends[id];
    } else if (op == Op::kBreakIf) {
      command.target = ends[enclosing[id]];
    } else if (op == Op::kEnd) {
      command.target = enclosing[id];
    }
    code.commands.push_back(command);
  }
  assign_slots(program, ends, code);
  return code;
}

}  // namespace frit::interpreter
