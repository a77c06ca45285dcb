// Checks types, scopes and which values may vary between lanes. Back ends trust their input, so
// this is what makes a faulty formula or schedule an error and never wrong code.

#include <algorithm>
#include <bit>

#include "ir/passes/passes.hpp"

namespace frit::ir {
namespace {

class Verifier {
 public:
  Verifier(const Program& program, Stage stage)
      : program_(program), stage_(stage), visible_(program) {}

  void run() {
    for (id_ = 0; id_ < program_.size(); ++id_) {
      const OpTraits& op = traits(current().op);
      require(belongs(op.stage), "it belongs to another stage");
      for (const Id each : operands_of(current())) {
        require(each >= 0 && each < id_ && visible_[each], "an operand is out of scope");
      }
      require(ir_dtype_of(current().type) == current().type, "its type is not an IR dtype");
      require(allows(op.takes, current().type), "it does not take that type");
      require(!current().varying || inside(Op::kForLanes), "it varies outside a lane loop");
      uses_memory(op.op) ? check_memory() : check_operands();
      visible_[id_] = has_result(op.op);
      if (opens_block(op.op)) open_.push_back(id_);
      if (op.op == Op::kEnd) close_block();
    }
    require(open_.empty(), "a block is left open");
  }

 private:
  const Instruction& current() const { return program_[id_]; }
  const Instruction& operand(std::size_t i) const { return program_[current().operands[i]]; }
  bool is_uniform(std::size_t i, DType type) const {
    return operand(i).type == type && !operand(i).varying;
  }
  bool belongs(Stage stage) const {
    return stage == Stage::kBoth || stage == stage_ ||
           (stage == Stage::kScheduled && stage_ != Stage::kBody);
  }
  bool inside(Op op) const {
    return std::ranges::any_of(open_, [&](Id id) { return program_[id].op == op; });
  }

  void require(bool holds, std::string_view what) const {
    if (holds) return;
    internal_error(fmt::format("instruction {} is invalid: {}\n{}", id_, what, print(program_)));
  }

  void close_block() {
    require(!open_.empty(), "there is no block to end");
    for (Id id = open_.back(); id < id_; ++id) visible_[id] = false;
    open_.pop_back();
  }

  void check_memory() const {
    const Op op = current().op;
    const Op memory = operand(0).op;
    const bool is_wide = op == Op::kLoadWide || op == Op::kStoreWide;
    const bool is_array = memory == Op::kPrivateArray || memory == Op::kSharedArray;
    const bool per_lane = traits(op).stage == Stage::kScheduled && operand(1).varying;
    const bool stages = op == Op::kStoreWide && memory == Op::kSharedArray;
    require(
        (memory == Op::kBuffer || (is_array && !is_wide) || stages) &&
            (per_lane || !operand(1).varying) &&
            (operand(1).type == int64 || (stage_ == Stage::kThreads && operand(1).type == int32)),
        "it needs a buffer and a position");
    if (is_wide) {
      return require(operand(2).op == Op::kPrivateArray && operand(2).type == current().type,
                     "it needs a private array of the buffer's type");
    }
    if (op == Op::kLoad) return;
    if (op >= Op::kLoadIf && op <= Op::kAtomic) return check_conditional_access();
    if (op == Op::kStore) {
      return require(operand(2).type == current().type && (per_lane || !operand(2).varying),
                     "it stores a wrong value");
    }
    require(inside(Op::kForLanes), "it is outside a lane loop");
    if (op == Op::kPrefetch) return;
    require(is_uniform(2, op == Op::kStreamLanes ? bool_ : int64), "its third operand is wrong");
    require(op == Op::kLoadLanes || operand(3).type == current().type, "it stores a wrong value");
  }

  void check_conditional_access() const {
    const bool is_atomic = current().op == Op::kAtomic;
    require(operand(2).type == bool_, "it needs a condition");
    require(stage_ != Stage::kLanes || operand(is_atomic ? 1 : 2).varying,
            "it is the same for all lanes");
    if (current().op == Op::kLoadIf) return;
    const DType type = operand(3).type;
    require(type == current().type ||
                (is_atomic && is_integer(type) && size_of(type) == size_of(current().type)),
            "it stores a wrong value");
  }

  void check_operands() const {
    const DType type = current().type;
    switch (current().op) {
      case Op::kCast:
      case Op::kPair:
      case Op::kInvoke: return;
      case Op::kFromFloat16:
        return require(operand(0).type == uint16 && type == float32, "it needs a uint16");
      case Op::kToFloat16:
        return require(operand(0).type == float32 && type == uint16, "it needs a float32");
      case Op::kRoundToBfloat16:
        return require(operand(0).type == float32 && type == float32, "it needs a float32");
      case Op::kBitcast:
        return require(operand(0).type != bool_ && size_of(operand(0).type) == size_of(type),
                       "the sizes differ");
      case Op::kLookup:
        return require(is_integer(operand(0).type) && size_of(operand(0).type) == 4 &&
                           current().immediate < program_.tables.size() &&
                           std::has_single_bit(program_.tables[current().immediate].entries.size()),
                       "it needs a 32-bit index and a table whose size is a power of two");
      case Op::kSelect:
      case Op::kSelectRarely:
        return require(
            operand(0).type == bool_ && operand(1).type == type && operand(2).type == type,
            "it needs a bool and two values of one type");
      case Op::kGather:
      case Op::kScatter:
        return require(program_[operands_of(current()).back()].type == int64,
                       "it needs an int64 distance");
      case Op::kShuffle:
        return require(operand(3).op == Op::kSharedArray && operand(3).type == type,
                       "it needs workgroup memory of its type");
      case Op::kRead: return require(operand(0).op == Op::kVariable, "it needs a variable");
      case Op::kWrite:
        require(operand(0).op == Op::kVariable && (operand(0).varying || !operand(1).varying),
                "it needs a variable that can hold the value");
        break;
      case Op::kAccumulate:
        require(inside(Op::kForLanes), "it is outside a lane loop");
        [[fallthrough]];
      case Op::kFold: require(operand(0).op == Op::kAccumulator, "it needs an accumulator"); break;
      case Op::kBreakIf:
        require(!open_.empty() && program_[open_.back()].op == Op::kLoop, "it is not in a loop");
        [[fallthrough]];
      case Op::kIf: return require(is_uniform(0, bool_), "it needs one bool for all lanes");
      case Op::kForLanes:
        return require(!inside(Op::kForLanes) && is_uniform(0, int64) && is_uniform(1, int64),
                       "it needs two positions, outside any other lane loop");
      default: break;
    }
    for (const Id each : operands_of(current())) {
      require(program_[each].type == operand(0).type, "its operands' types differ");
    }
  }

  const Program& program_;
  Stage stage_;
  PerInstruction<bool> visible_;
  std::vector<Id> open_;
  Id id_ = 0;
};

}  // namespace

void verify(const Program& program, Stage stage) { Verifier(program, stage).run(); }

}  // namespace frit::ir
