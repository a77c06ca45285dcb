#include "ir/passes/passes.hpp"

#include "ir/core/builder.hpp"
#include "ir/schedule/cpu/schedule.hpp"
#include "support/support.hpp"

namespace frit::testing {
namespace {

using ir::Id;
using ir::Op;

class Passes : public ::testing::Test {
 protected:
  Id input() { return builder_.emit(Op::kInput, float32, {}, 0); }
  void expect_invalid(ir::Stage stage, std::string_view why) {
    expect_error<Error>([&] { verify(program_, stage); }, {why});
  }

  /// How often an instruction appears once the body is scheduled along rows.
  std::int64_t scheduled_count(Op op, bool long_rows) {
    const std::vector strides{ir::Stride::kAny, ir::Stride::kOne};
    const ir::Space space{
        .reduced_rank = 1, .lane_axis = 1, .long_rows = long_rows, .operands = {strides, strides}};
    return std::ranges::count(ir::schedule_for_cpu({space, program_}).program.instructions, op,
                              &ir::Instruction::op);
  }

  ir::Program program_;
  ir::Builder builder_{program_};
};

TEST_F(Passes, SimplifyMergesAndDropsButDoesNoAlgebra) {
  const Id first = builder_.emit(Op::kMultiply, {input(), builder_.constant(float32, 0)});
  const Id second = builder_.emit(Op::kMultiply, {input(), builder_.constant(float32, 0)});
  builder_.emit(Op::kSqrt, {first});
  builder_.emit(Op::kOutput, {builder_.emit(Op::kSubtract, {first, second})}, 1);
  EXPECT_EQ(print(simplify(program_)),
            "%0: float32 = input #0\n"
            "%1: float32 = constant 0\n"
            "%2: float32 = multiply %0 %1\n"
            "%3: float32 = subtract %2 %2\n"
            "output %3 #1\n");
}

TEST_F(Passes, ARowKernelKeepsACostlyValueUnlessRowsAreLong) {
  const Id root = builder_.emit(Op::kSqrt, {input()});
  const Id total = builder_.emit(Op::kReduce, {root}, to_bits(Op::kAdd));
  builder_.emit(Op::kOutput, {builder_.emit(Op::kSubtract, {root, total})}, 1);
  EXPECT_EQ(scheduled_count(Op::kSqrt, false), 1);
  EXPECT_EQ(scheduled_count(Op::kSqrt, true), 2);
}

TEST_F(Passes, ARowKernelKeepsTheCostlyArgumentsThatTwoCallsShare) {
  ir::Program third;
  ir::Builder function(third);
  function.emit(Op::kReturn, {function.emit(Op::kArgument, float32, {}, 2)});
  const Id shared = builder_.emit(Op::kPair, {input(), builder_.emit(Op::kSqrt, {input()})});
  const auto call = [&](Id first) {
    const Id arguments = builder_.emit(Op::kPair, {first, shared});
    return builder_.emit(Op::kInvoke, float32, {arguments}, std::bit_cast<Bits>(&third));
  };
  const Id total = builder_.emit(Op::kReduce, {call(input())}, to_bits(Op::kAdd));
  builder_.emit(Op::kOutput, {call(total)}, 1);
  EXPECT_EQ(scheduled_count(Op::kSqrt, false), 1);
}

TEST_F(Passes, ARareSideIsNotCounted) {
  const Id x = input();
  const Id rare = builder_.emit(Op::kSqrt, {x});
  builder_.emit(Op::kOutput,
                {builder_.emit(Op::kSelectRarely, {builder_.emit(Op::kNotEqual, {x, x}), rare, x})},
                1);
  EXPECT_EQ(cost_of(program_), 4);  // The input, the comparison, the select and the output.
}

TEST_F(Passes, VerifyRejectsMixedTypes) {
  builder_.emit(Op::kAdd, {input(), builder_.constant(float64, 1)});
  expect_invalid(ir::Stage::kBody, "types differ");
}

TEST_F(Passes, VerifyRejectsAnOperationOnTheWrongKind) {
  builder_.emit(Op::kNot, {input()});
  expect_invalid(ir::Stage::kBody, "does not take that type");
}

TEST_F(Passes, VerifyRejectsTheOtherStagesInstructions) {
  input();
  expect_invalid(ir::Stage::kLanes, "another stage");
}

TEST_F(Passes, VerifyRejectsAValueThatLeavesItsBlock) {
  builder_.emit(Op::kIf, {builder_.constant(bool_, true)});
  const Id inner = builder_.position(1);
  builder_.emit(Op::kEnd);
  builder_.emit(Op::kNegate, {inner});
  expect_invalid(ir::Stage::kLanes, "out of scope");
}

TEST_F(Passes, VerifyRejectsABranchThatLanesDisagreeOn) {
  const Id first = builder_.emit(Op::kForLanes, {builder_.position(0), builder_.position(9)});
  builder_.emit(Op::kIf, {builder_.emit(Op::kLess, {builder_.emit(Op::kLane), first})});
  expect_invalid(ir::Stage::kLanes, "one bool for all lanes");
}

}  // namespace
}  // namespace frit::testing
