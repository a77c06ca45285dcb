// What the GPU schedule chooses. Its results are compared with the CPU's in tests/backends.

#include "ir/schedule/gpu/schedule.hpp"

#include "ir/core/threads.hpp"
#include "ir/passes/passes.hpp"
#include "support/support.hpp"

namespace frit::testing {
namespace {

using ir::GpuArgument;
using ir::GpuMapping;
using ir::Id;
using ir::Op;
using ir::Stride;
using Form = GpuMapping::Form;

constexpr ir::GpuTarget kWithExchanges{true, std::int64_t{48} << 10};
constexpr ir::GpuTarget kLeast{false, ir::kLeastSharedBytes};
constexpr Bits kAligned = 4096;

ir::Kernel negation(DType dtype) {
  const std::vector strides{Stride::kAny, Stride::kOne};
  ir::Kernel kernel{{.kept_rank = 2, .lane_axis = 1, .operands = {strides, strides}}, {}};
  ir::Builder builder(kernel.body);
  builder.emit(Op::kOutput, {builder.emit(Op::kNegate, {builder.emit(Op::kInput, dtype, {}, 0)})},
               1);
  return kernel;
}

/// `x - sum(x)` along rows, after a sum of `x` as each of the other dtypes has been taken off.
ir::Kernel centring(DType dtype, const std::vector<DType>& others = {}) {
  ir::Kernel kernel = negation(dtype);
  kernel.space.kept_rank = kernel.space.reduced_rank = 1;
  kernel.body = {};
  ir::Builder builder(kernel.body);
  Id x = builder.emit(Op::kInput, dtype, {}, 0);
  const auto centre = [&](Id values) {
    const Id total = builder.emit(Op::kReduce, {values}, to_bits(Op::kAdd));
    x = builder.emit(Op::kSubtract, {x, builder.emit(Op::kCast, dtype, {total})});
  };
  for (const DType other : others) centre(builder.emit(Op::kCast, other, {x}));
  centre(x);
  builder.emit(Op::kOutput, {x}, 1);
  return kernel;
}

/// A launch on two matrices with contiguous rows.
struct Choice {
  Choice(const ir::Kernel& kernel, Bits rows, Bits columns, const ir::GpuTarget& target = kLeast,
         Bits input = kAligned)
      : space(kernel.space),
        arguments{rows, columns, input, columns, 1, kAligned, columns, 1},
        mapping(ir::GpuMapper(kernel, target).choose(arguments)),
        steps(schedule_for_gpu(kernel, mapping, target)) {}

  Bits operator[](GpuArgument which) const { return arguments[argument_number(space, which)]; }
  std::int64_t count(Op op) const {
    return std::ranges::count(steps[0].program.instructions, op, &ir::Instruction::op);
  }

  ir::Space space;
  std::vector<Bits> arguments;
  GpuMapping mapping;
  std::vector<ir::GpuStep> steps;
};

TEST(GpuSchedule, AThreadMovesSixteenBytesAtOnce) {
  for (const auto& [dtype, width] : {std::pair{int16, 8}, {float32, 4}, {float64, 2}}) {
    const Choice choice(negation(dtype), 3, 64);
    EXPECT_EQ(choice.mapping.width, width);
    EXPECT_EQ(choice[GpuArgument::kTasks], 3 * 64 / width);
    EXPECT_EQ(choice.count(Op::kLoadWide), 1);
    EXPECT_EQ(choice.count(Op::kStoreWide), 1);
    EXPECT_TRUE(choice[GpuArgument::kWideLoads] && choice[GpuArgument::kWideStores]);
  }
}

TEST(GpuSchedule, MisalignmentChangesAnArgumentAndNotTheKernel) {
  const Choice shifted(negation(float32), 3, 64, kLeast, kAligned + 4);
  EXPECT_FALSE(shifted[GpuArgument::kWideLoads]);
  EXPECT_TRUE(shifted[GpuArgument::kWideStores]);
  const Choice odd(negation(float32), 3, 65);
  EXPECT_FALSE(odd[GpuArgument::kWideLoads] || odd[GpuArgument::kWideStores]);
  EXPECT_EQ(odd[GpuArgument::kTasks], 3 * 17);
  EXPECT_TRUE(shifted.mapping == odd.mapping);
}

TEST(GpuSchedule, PositionsHave32BitsUnlessOneCouldOverflow) {
  for (const ir::Kernel& kernel : {negation(float32), centring(float32)}) {
    const Choice small(kernel, 1 << 20, 1024);
    EXPECT_EQ(small.mapping.position_type, int32);
    EXPECT_EQ(
        std::ranges::count(small.steps[0].program.instructions, int64, &ir::Instruction::type), 0);
    EXPECT_EQ(Choice(kernel, 1 << 21, 1024).mapping.position_type, int64);
  }
}

TEST(GpuSchedule, RowsFallIntoAFewClasses) {
  const auto expect = [](Bits shortest, Bits longest, const GpuMapping& expected) {
    const Bits input = expected.width == 1 ? kAligned + 4 : kAligned;
    for (const Bits length : {shortest, longest})
      EXPECT_TRUE(Choice(centring(float32), 5, length, kLeast, input).mapping == expected)
          << length;
  };
  expect(2, 32, {Form::kHeld, 8, 4});
  expect(33, 128, {Form::kHeld, 32, 4});
  expect(129, 512, {Form::kHeld, 32, 16});
  expect(513, 1024, {Form::kHeld, 32, 32});
  expect(1025, 4096, {Form::kHeld, 256, 16});
  expect(4097, 1 << 20, {Form::kStepped, 256, 16});
  expect(1 << 21, 1 << 24, {Form::kStepped, 32, 16});
  expect(4, 32, {Form::kHeld, 8, 1, 4});
  expect(68, 128, {Form::kHeld, 8, 4, 4});
  expect(260, 512, {Form::kHeld, 32, 4, 4});
  expect(516, 768, {Form::kHeld, 32, 6, 4});
  expect(3076, 4096, {Form::kHeld, 256, 4, 4});
  expect(4100, 8192, {Form::kHeld, 256, 8, 4});
  expect(8196, 1 << 24, {Form::kStepped, 256, 4, 4});
}

TEST(GpuSchedule, AReductionOfHalvesLoadsSixteenBytesAtOnceAlongRowsAndAcrossThem) {
  ir::Kernel columns = centring(int16);
  columns.space.lane_axis = 0;
  for (auto& strides : columns.space.operands) strides = {Stride::kOne, Stride::kAny};
  for (const Bits length : {64, 1024, 1 << 16}) {
    const Choice along(centring(int16), 5, length);
    EXPECT_EQ(along.mapping.width, 8);
    EXPECT_EQ(along.count(Op::kLoadWide), 1);
    std::vector<Bits> across{1 << 17, length, kAligned, 1, 1 << 17, kAligned, 1, 1 << 17};
    EXPECT_EQ(ir::GpuMapper(columns, kLeast).choose(across).width, 8);
  }
}

TEST(GpuSchedule, ATransposedInputGoesThroughTiles) {
  ir::Kernel kernel = negation(float32);
  kernel.space.operands[0] = {Stride::kAny, Stride::kAny};
  const auto mapping_for = [&](Bits rows, Bits row_stride) {
    std::vector<Bits> arguments{rows, 100, kAligned, row_stride, 300, kAligned, 100, 1};
    return ir::GpuMapper(kernel, kLeast).choose(arguments).form;
  };
  EXPECT_EQ(mapping_for(100, 1), Form::kTiled);
  EXPECT_EQ(mapping_for(100, 2), Form::kElements);
  EXPECT_EQ(mapping_for(3, 1), Form::kElements);
}

TEST(GpuSchedule, AWarpReadsItsRowOnceAndNeedsNoBarrier) {
  const Choice choice(centring(float32), 5, 511, kWithExchanges);
  const ir::Program& program = choice.steps[0].program;
  EXPECT_EQ(std::ranges::count_if(program.instructions,
                                  [&](const ir::Instruction& each) {
                                    return each.op == Op::kLoad &&
                                           program[each.operands[0]].op == Op::kBuffer;
                                  }),
            1);
  EXPECT_EQ(choice.count(Op::kExchange), 5);
  EXPECT_EQ(choice.count(Op::kBarrier), 0);
  EXPECT_EQ(Choice(centring(float32), 5, 511).count(Op::kExchange), 0);
}

TEST(GpuSchedule, ARowThatWorkgroupMemoryCannotHoldIsStreamed) {
  const ir::Kernel kernel = centring(float64, {float32});
  EXPECT_EQ(Choice(kernel, 5, 4096, kWithExchanges).mapping.team, ir::kGroupSize);
  EXPECT_EQ(Choice(kernel, 5, 4096).mapping.form, Form::kStreamed);
}

TEST(GpuSchedule, ALongRowTakesAStepForEachPassAndEachFold) {
  const Choice choice(centring(float32), 5, 3 * 4096 + 1);
  EXPECT_EQ(choice[GpuArgument::kTasks], 5 * 4);
  ASSERT_EQ(choice.steps.size(), 3);
  EXPECT_EQ(choice.steps[1].count, GpuArgument::kAllFolders);
}

TEST(GpuSchedule, ThreadsAndLanesDoNotMix) {
  const Choice choice(negation(float32), 3, 64);
  expect_error<Error>([&] { verify(choice.steps[0].program, ir::Stage::kLanes); },
                      {"another stage"});
}

}  // namespace
}  // namespace frit::testing
