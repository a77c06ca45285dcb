#pragma once

// The IR: a flat list of typed instructions in SSA form. The same structure serves two levels. A
// kernel's body (kernel.hpp) is a pure function of one point of an iteration space. A schedule
// turns that into a program with loops, loads and stores, which back ends translate one to one:
// over lanes for a CPU, or for one thread of a GPU.

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/dtype.hpp"

namespace frit::ir {

/// An instruction's position in its program, and so the name of its result.
using Id = std::int32_t;
inline constexpr Id kNone = -1;

/// A reduction adds this many interleaved sequences side by side: see `Op::kReduce`.
inline constexpr int kReduceLanes = 32;
/// And it starts them afresh after this many elements.
inline constexpr int kReduceBlock = 4096;
/// Every matmul and convolution starts a new chain of FMAs after this many terms.
inline constexpr int kContractBlock = 256;

/// Every operation is total, so it is safe on lanes that hold garbage, and exact, so back ends
/// agree to the bit. Operands are written a, b, c, d. Unless said otherwise, they have one type.
enum class Op : std::uint8_t {
  // Both levels.
  kConstant,  ///< The immediate's bits.
  kArgument,  ///< The launch argument numbered by the immediate. In a body, the scalar so numbered.
  kAdd,       ///< IEEE 754, or wrapping; likewise the next four.
  kSubtract,
  kMultiply,
  kNegate,
  kAbs,
  kDivide,     ///< Integers: rounds to zero and wraps; by zero gives 0.
  kRemainder,  ///< Exact, with the sign of a, as C's % and fmod. Integers: by zero gives 0.
  kMin,        ///< a < b ? a : b
  kMax,        ///< a > b ? a : b
  kFma,        ///< a * b + c, rounded once. Floats only, as are the next five.
  kSqrt,
  kFloor,
  kCeil,
  kTrunc,
  kRoundEven,
  kAnd,  ///< Integers and bools, as are the next three.
  kOr,
  kXor,
  kNot,
  kShiftLeft,   ///< By b modulo the width.
  kShiftRight,  ///< By b modulo the width; arithmetic if the type is signed.
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kSelect,  ///< a ? b : c
  kCast,    ///< As C++ converts. A float outside the integer's range gives an unspecified value.
  kFromFloat16,      ///< The float32 that a's bits, a uint16, stand for as a float16.
  kToFloat16,        ///< The float32 a, rounded to float16, as a uint16 of its bits.
  kRoundToBfloat16,  ///< The float32 a, rounded to bfloat16 and widened again.
  kBitcast,          ///< The same bits as another type of the same size.
  kLookup,  ///< Entry a (32 bits, modulo the table's size) of the table numbered by the immediate.

  // Bodies only.
  kSelectRarely,  ///< `kSelect`, where a seldom holds: what only b needs goes behind a branch.
  kInput,         ///< The element of the operand numbered by the immediate.
  kPosition,      ///< The int64 position that the operand numbered by the immediate maps to.
  /// Combines a over the reduced axes with the `Op` in the immediate. In each block of
  /// `kReduceBlock` elements, element i joins lane i % `kReduceLanes`. The lanes are folded, and
  /// then the blocks' results. To fold, pad to a power of two and add the upper half onto the lower
  /// until one value is left. Of floats, `kMin` and `kMax` let NaN win and put -0 below +0.
  kReduce,
  /// The sum of a * b over the reduced axis, for GPUs. Each block of `kContractBlock` terms is one
  /// ascending chain of FMAs from 0, and the blocks' sums are added to 0 in order.
  kContract,
  kOutput,  ///< Writes a to the operand numbered by the immediate.
  kGather,  ///< As `kInput`, but the int64 a positions further on.
  /// Writes a as `kOutput` does, but the int64 b positions further on. Along a reduced axis, points
  /// run in ascending order, and `kGather` sees what earlier ones wrote.
  kScatter,
  /// What `kOutput` wrote to the operand numbered by the immediate one step back along the reduced
  /// axis. It is unspecified at the first.
  kPrevious,
  kPair,  ///< For `kInvoke`, the list of a and then b, which is one value or another such list.
  /// What a thread program returns for the argument or the list a, of any types. The immediate is
  /// its address, and it lives as long as the process. It may loop, but touches no memory.
  kInvoke,

  // Scheduled programs only. Positions count elements, and are int64, or for threads int32 too.
  kBuffer,    ///< The array of the instruction's type that the numbered argument points to.
  kLoad,      ///< a[b]
  kStore,     ///< a[b] = c. Unless b differs between lanes, c does not.
  kVariable,  ///< A cell that starts as a; it has a value per lane if the immediate is 1.
  kRead,      ///< The content of variable a.
  kWrite,     ///< Sets variable a to b.
  kIf,        ///< Runs up to the matching `kEnd` if a holds, which is seldom if the immediate is 1.
  kLoop,      ///< Repeats up to the matching `kEnd`.
  kBreakIf,   ///< Leaves the loop that it is directly in, if a holds.
  kEnd,
  /// c ? a[b] : 0. Over lanes c varies, and if b does not, the position is b + lane.
  kLoadIf,
  kStoreIf,  ///< Likewise, a[b] = d where c holds.
  /// Where c holds, combines d into a[b] in one step, by the `kAdd`, `kMin` or `kMax` in the
  /// immediate. Floats can only be added. d may be an integer of the elements' size, and they are
  /// then taken as such. Over lanes b varies.
  kAtomic,

  // Programs over lanes only. Control flow is the same for all lanes.
  kLoadLanes,    ///< a[b + lane * c]
  kStoreLanes,   ///< a[b + lane * c] = d
  kStreamLanes,  ///< a[b + lane] = d; if c holds, past the caches where the back end can.
  /// A hint that a[b + lane] will be read; soon if the immediate is 1. It may be out of bounds.
  kPrefetch,
  /// Runs up to the matching `kEnd` for a <= i < b, on as many lanes at once as the back end likes.
  /// Its value is lane 0's i. These loops do not nest.
  kForLanes,
  kLane,         ///< The lane's number, as int64.
  kAny,          ///< Whether a holds on any lane.
  kAccumulator,  ///< `kReduceLanes` cells that start as a, the identity of the immediate's `Op`.
  /// Combines b into accumulator a: the k-th value that it ever takes goes to cell k modulo their
  /// number. The immediate is 1 if the accumulator may take more values after this loop ends.
  kAccumulate,
  kFold,  ///< Folds the cells of accumulator a, as `kReduce` describes.

  // Programs for threads only. All threads of a workgroup must reach each barrier and exchange.
  kThread,        ///< The thread's number in its workgroup.
  kGroup,         ///< The workgroup's number.
  kPrivateArray,  ///< As many unspecified elements as the immediate says, for this thread.
  kSharedArray,   ///< The same for its workgroup.
  /// Fills the private array c from a[b] on, which is aligned to c's size or to `kWideBytes`.
  kLoadWide,
  kStoreWide,  ///< The reverse. Only this one may have workgroup memory as a.
  /// Runs up to the matching `kEnd` as often as the immediate says, unrolled. It is the counter.
  kRepeat,
  kBarrier,   ///< Waits for the workgroup's threads, and for all that they have stored.
  kExchange,  ///< a, from the thread whose number differs in the immediate's bits, all below 32.
  /// a, from thread b of the same run of 32.
  /// For devices that lack it, `lower_shuffles` needs c, this thread's number, and d, workgroup
  /// memory with an element for each thread.
  kShuffle,
  /// c, plus the products of the four signed bytes of a and b. Not every device has it.
  kDotBytes,

  // Thread programs as users write them. No back end sees these.
  kIndex,       ///< The thread's int64 index in the grid, along the axis in the immediate.
  kGroupIndex,  ///< Its workgroup's.
  kReturn,      ///< Makes a the result of `kInvoke`.
};

/// In the immediate of `kAtomic`: no other processor uses that memory meanwhile.
inline constexpr std::uint64_t kUncontended = 1 << 8;

struct Instruction {
  Op op = Op::kConstant;
  /// The result's type; for an instruction without one, that of its first operand.
  DType type = bool_;
  /// Whether the result differs between lanes. Never so in a body.
  bool varying = false;
  std::array<Id, 4> operands{kNone, kNone, kNone, kNone};
  std::uint64_t immediate = 0;

  friend bool operator==(const Instruction&, const Instruction&) = default;
};

/// Constants for `Op::kLookup`. The number of entries is a power of two.
struct Table {
  DType type = float32;
  std::vector<Bits> entries;

  friend bool operator==(const Table&, const Table&) = default;
};

struct Program {
  std::vector<Instruction> instructions;
  std::vector<Table> tables;

  Id size() const { return static_cast<Id>(instructions.size()); }
  const Instruction& operator[](Id id) const { return instructions[id]; }
  bool contains(Op op) const { return std::ranges::count(instructions, op, &Instruction::op) > 0; }
};

/// A value for each instruction of a program.
template <typename T>
class PerInstruction {
 public:
  explicit PerInstruction(const Program& program, const T& initial = {})
      : cells_(program.instructions.size(), Cell{initial}) {}
  T& operator[](Id id) { return cells_[id].value; }
  const T& operator[](Id id) const { return cells_[id].value; }

 private:
  struct Cell {  // Keeps std::vector from packing bools.
    T value;
  };
  std::vector<Cell> cells_;
};

/// A program is at one of the last three. An instruction belongs to one of those, or with
/// `kScheduled` to the last two, or with `kBoth` to bodies and scheduled programs alike.
enum class Stage : std::uint8_t { kBoth, kScheduled, kBody, kLanes, kThreads };

/// Which dtypes an arithmetic operation takes.
enum class Takes : std::uint8_t { kAnything, kNumbers, kFloats, kIntegers, kIntegersAndBools };

struct OpTraits {
  Op op;
  std::string_view name;
  int operands;
  /// Its time in a vector loop, roughly, where an addition is 1.
  int cost;
  Takes takes = Takes::kAnything;
  Stage stage = Stage::kBoth;
  /// Whether it must stay even if nothing uses its result.
  bool has_effect = false;
};

const OpTraits& traits(Op op);
bool allows(Takes takes, DType type);

constexpr bool is_arithmetic(Op op) { return op >= Op::kAdd && op <= Op::kBitcast; }
constexpr bool is_comparison(Op op) { return op >= Op::kEqual && op <= Op::kLessEqual; }
constexpr bool is_reduction(Op op) { return op == Op::kReduce || op == Op::kContract; }
constexpr bool is_output(Op op) { return op == Op::kOutput || op == Op::kScatter; }
/// Whether a body's instruction reads or writes the operand that its immediate numbers.
constexpr bool is_access(Op op) {
  return op == Op::kInput || (op >= Op::kOutput && op <= Op::kPrevious);
}
/// Whether it makes the reduced axis sequential. Such a kernel has one, and no reductions.
constexpr bool needs_order(Op op) { return op == Op::kScatter || op == Op::kPrevious; }
constexpr bool writes_memory(Op op) {
  return op == Op::kStore || op == Op::kStoreIf || op == Op::kAtomic || op == Op::kStoreLanes ||
         op == Op::kStreamLanes || op == Op::kStoreWide;
}
/// Whether its first two operands are an array and a position in that.
constexpr bool uses_memory(Op op) {
  return writes_memory(op) || op == Op::kLoad || op == Op::kLoadIf || op == Op::kLoadLanes ||
         op == Op::kLoadWide || op == Op::kPrefetch;
}
constexpr bool opens_block(Op op) {
  return op == Op::kIf || op == Op::kLoop || op == Op::kForLanes || op == Op::kRepeat;
}
inline bool has_result(Op op) {
  return !traits(op).has_effect || op == Op::kForLanes || op == Op::kRepeat;
}

/// The operands that the instruction has.
inline std::span<const Id> operands_of(const Instruction& instruction) {
  return {instruction.operands.data(), static_cast<std::size_t>(traits(instruction.op).operands)};
}

/// The instruction with its operands renamed, for a copy of its program.
inline Instruction with_operands(Instruction instruction, const PerInstruction<Id>& renamed) {
  for (Id& operand : instruction.operands) {
    if (operand != kNone) operand = renamed[operand];
  }
  return instruction;
}

/// For each instruction that opens a block, the `kEnd` that closes it.
PerInstruction<Id> find_block_ends(const Program& program);

/// For each instruction, the one that opens the block that it is directly in, or `kNone`.
PerInstruction<Id> find_enclosing_blocks(const Program& program);

/// Marks what `roots` need, themselves included. The search does not go past instructions for which
/// `known` holds, nor into the rare side of a `kSelectRarely`.
PerInstruction<bool> find_needed(const Program& body, const std::vector<Id>& roots,
                                 const PerInstruction<bool>& known);

/// The summed cost of a body's instructions, without its rare branches.
int cost_of(const Program& body);

}  // namespace frit::ir
