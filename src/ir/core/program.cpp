#include "ir/core/program.hpp"

namespace frit::ir {
namespace {

using enum Op;
using enum Takes;
using enum Stage;

constexpr bool kEffect = true;

constexpr auto kTraits = std::to_array<OpTraits>({
    {kConstant, "constant", 0, 0},
    {kArgument, "argument", 0, 0},
    {kAdd, "add", 2, 1, kNumbers},
    {kSubtract, "subtract", 2, 1, kNumbers},
    {kMultiply, "multiply", 2, 1, kNumbers},
    {kNegate, "negate", 1, 1, kNumbers},
    {kAbs, "abs", 1, 1, kNumbers},
    {kDivide, "divide", 2, 12, kNumbers},
    {kRemainder, "remainder", 2, 100, kNumbers},
    {kMin, "min", 2, 1},
    {kMax, "max", 2, 1},
    {kFma, "fma", 3, 1, kFloats},
    {kSqrt, "sqrt", 1, 16, kFloats},
    {kFloor, "floor", 1, 2, kFloats},
    {kCeil, "ceil", 1, 2, kFloats},
    {kTrunc, "trunc", 1, 2, kFloats},
    {kRoundEven, "round_even", 1, 2, kFloats},
    {kAnd, "and", 2, 1, kIntegersAndBools},
    {kOr, "or", 2, 1, kIntegersAndBools},
    {kXor, "xor", 2, 1, kIntegersAndBools},
    {kNot, "not", 1, 1, kIntegersAndBools},
    {kShiftLeft, "shift_left", 2, 1, kIntegers},
    {kShiftRight, "shift_right", 2, 1, kIntegers},
    {kEqual, "equal", 2, 1},
    {kNotEqual, "not_equal", 2, 1},
    {kLess, "less", 2, 1},
    {kLessEqual, "less_equal", 2, 1},
    {kSelect, "select", 3, 1},
    {kCast, "cast", 1, 1},
    {kFromFloat16, "from_float16", 1, 2},
    {kToFloat16, "to_float16", 1, 2},
    {kRoundToBfloat16, "round_to_bfloat16", 1, 8},
    {kBitcast, "bitcast", 1, 0, kNumbers},
    {kLookup, "lookup", 1, 2},
    {kSelectRarely, "select_rarely", 3, 1, kAnything, kBody},
    {kInput, "input", 0, 1, kAnything, kBody},
    {kPosition, "position", 0, 2, kAnything, kBody},
    {kReduce, "reduce", 1, 1, kAnything, kBody},
    {kContract, "contract", 2, 1, kNumbers, kBody},
    {kOutput, "output", 1, 1, kAnything, kBody, kEffect},
    {kGather, "gather", 1, 4, kAnything, kBody},
    {kScatter, "scatter", 2, 4, kAnything, kBody, kEffect},
    {kPrevious, "previous", 0, 1, kAnything, kBody},
    {kPair, "pair", 2, 0, kAnything, kBody},
    {kInvoke, "invoke", 1, 250, kAnything, kBody},
    {kBuffer, "buffer", 0, 0, kAnything, kScheduled},
    {kLoad, "load", 2, 1, kAnything, kScheduled},
    {kStore, "store", 3, 1, kAnything, kScheduled, kEffect},
    {kVariable, "variable", 1, 0, kAnything, kScheduled},
    {kRead, "read", 1, 0, kAnything, kScheduled},
    {kWrite, "write", 2, 0, kAnything, kScheduled, kEffect},
    {kIf, "if", 1, 1, kAnything, kScheduled, kEffect},
    {kLoop, "loop", 0, 0, kAnything, kScheduled, kEffect},
    {kBreakIf, "break_if", 1, 1, kAnything, kScheduled, kEffect},
    {kEnd, "end", 0, 0, kAnything, kScheduled, kEffect},
    {kLoadIf, "load_if", 3, 1, kAnything, kScheduled},
    {kStoreIf, "store_if", 4, 1, kAnything, kScheduled, kEffect},
    {kAtomic, "atomic", 4, 200, kNumbers, kScheduled, kEffect},
    {kLoadLanes, "load_lanes", 3, 1, kAnything, kLanes},
    {kStoreLanes, "store_lanes", 4, 1, kAnything, kLanes, kEffect},
    {kStreamLanes, "stream_lanes", 4, 1, kAnything, kLanes, kEffect},
    {kPrefetch, "prefetch", 2, 1, kAnything, kLanes, kEffect},
    {kForLanes, "for_lanes", 2, 1, kAnything, kLanes, kEffect},
    {kLane, "lane", 0, 0, kAnything, kLanes},
    {kAny, "any", 1, 1, kAnything, kLanes},
    {kAccumulator, "accumulator", 1, 0, kAnything, kLanes},
    {kAccumulate, "accumulate", 2, 1, kAnything, kLanes, kEffect},
    {kFold, "fold", 1, 5, kAnything, kLanes},
    {kThread, "thread", 0, 0, kIntegers, kThreads},
    {kGroup, "group", 0, 0, kIntegers, kThreads},
    {kPrivateArray, "private_array", 0, 0, kAnything, kThreads},
    {kSharedArray, "shared_array", 0, 0, kAnything, kThreads},
    {kLoadWide, "load_wide", 3, 1, kAnything, kThreads, kEffect},
    {kStoreWide, "store_wide", 3, 1, kAnything, kThreads, kEffect},
    {kRepeat, "repeat", 0, 0, kIntegers, kThreads, kEffect},
    {kBarrier, "barrier", 0, 1, kAnything, kThreads, kEffect},
    {kExchange, "exchange", 1, 1, kAnything, kThreads},
    {kShuffle, "shuffle", 4, 1, kAnything, kThreads},
    {kDotBytes, "dot_bytes", 3, 1, kIntegers, kThreads},
    {kIndex, "index", 0, 0, kIntegers, kThreads},
    {kGroupIndex, "group_index", 0, 0, kIntegers, kThreads},
    {kReturn, "return", 1, 0, kAnything, kThreads, kEffect},
});
static_assert(std::ranges::is_sorted(kTraits, {}, &OpTraits::op) &&
                  kTraits.size() == static_cast<std::size_t>(kReturn) + 1,
              "kTraits is indexed by Op");

}  // namespace

const OpTraits& traits(Op op) { return kTraits[static_cast<std::size_t>(op)]; }

bool allows(Takes takes, DType type) {
  switch (takes) {
    case Takes::kNumbers: return type != bool_;
    case Takes::kFloats: return is_floating(type);
    case Takes::kIntegers: return is_integer(type);
    case Takes::kIntegersAndBools: return !is_floating(type);
    default: return true;
  }
}

PerInstruction<Id> find_block_ends(const Program& program) {
  PerInstruction<Id> ends(program, kNone);
  const PerInstruction<Id> enclosing = find_enclosing_blocks(program);
  for (Id id = 0; id < program.size(); ++id) {
    if (program[id].op == kEnd) ends[enclosing[id]] = id;
  }
  return ends;
}

PerInstruction<Id> find_enclosing_blocks(const Program& program) {
  PerInstruction<Id> enclosing(program, kNone);
  Id open = kNone;
  for (Id id = 0; id < program.size(); ++id) {
    enclosing[id] = open;
    if (opens_block(program[id].op)) open = id;
    if (program[id].op == kEnd) open = enclosing[open];
  }
  return enclosing;
}

PerInstruction<bool> find_needed(const Program& body, const std::vector<Id>& roots,
                                 const PerInstruction<bool>& known) {
  PerInstruction<bool> needed(body);
  for (const Id root : roots) needed[root] = true;
  for (Id id = body.size(); id-- > 0;) {
    if (!needed[id] || known[id]) continue;
    const auto operands = operands_of(body[id]);
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (body[id].op != kSelectRarely || i != 1) needed[operands[i]] = true;
    }
  }
  return needed;
}

int cost_of(const Program& body) {
  std::vector<Id> outputs;
  for (Id id = 0; id < body.size(); ++id) {
    if (is_output(body[id].op)) outputs.push_back(id);
  }
  const PerInstruction<bool> needed = find_needed(body, outputs, PerInstruction<bool>(body));
  int cost = 0;
  for (Id id = 0; id < body.size(); ++id) {
    // No vector unit or GPU divides integers in one instruction.
    constexpr int kCostOfIntegerDivision = 40;
    const bool divides = body[id].op == Op::kDivide || body[id].op == Op::kRemainder;
    if (needed[id])
      cost +=
          divides && is_integer(body[id].type) ? kCostOfIntegerDivision : traits(body[id].op).cost;
  }
  return cost;
}

}  // namespace frit::ir
