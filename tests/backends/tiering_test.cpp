#include "backends/cpu/host.hpp"
#include "backends/cpu/tiered_program.hpp"
#include "ir/core/builder.hpp"
#include "platform/machine.hpp"
#include "runtime/background.hpp"
#include "support/support.hpp"

namespace frit::testing {
namespace {

using runtime::Jit;

/// Stores a number through its first argument.
ir::Program store_program(int number) {
  ir::Program program;
  ir::Builder builder(program);
  builder.emit(ir::Op::kStore, {builder.emit(ir::Op::kBuffer, int32, {}, 0), builder.position(0),
                                builder.constant(int32, number)});
  return program;
}

int result_of(const cpu::TieredProgram& program, cpu::TieredProgram::Entry entry) {
  int result = 0;
  const Bits address = to_bits(&result);
  program.run(entry, &address);
  return result;
}

/// What a launch of that length finds once the background has done what the launch before asked.
cpu::TieredProgram::Entry second_tier_for(cpu::TieredProgram& program, double nanoseconds) {
  EXPECT_EQ(program.choose_tier(nanoseconds), nullptr);
  runtime::finish_background_work();
  return program.choose_tier(nanoseconds);
}

class Tiering : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!has_compiler()) GTEST_SKIP() << "this build has no LLVM";
    runtime::settings().cache_directory = folder_.path();
  }

  Configuration configuration_{{.jit = Jit::kAuto}};
  TemporaryFolder folder_;
};

TEST_F(Tiering, AProgramIsInterpretedUntilItsTimeAddsUp) {
  cpu::TieredProgram program(store_program(7));
  EXPECT_EQ(second_tier_for(program, 1000), nullptr);
  EXPECT_EQ(result_of(program, nullptr), 7);
  program.add_interpreted_time(100'000'000);
  const auto entry = second_tier_for(program, 1000);
  ASSERT_NE(entry, nullptr);
  EXPECT_EQ(result_of(program, entry), 7);
}

TEST_F(Tiering, OneLongLaunchHasItCompiledInTheBackground) {
  cpu::TieredProgram program(store_program(7));
  EXPECT_NE(second_tier_for(program, 1e9), nullptr);
}

TEST_F(Tiering, TheSettingOverridesBoth) {
  cpu::TieredProgram program(store_program(7));
  runtime::settings().jit = Jit::kAlways;
  EXPECT_NE(program.choose_tier(0), nullptr);
  runtime::settings().jit = Jit::kOff;
  EXPECT_EQ(program.choose_tier(1e9), nullptr);
}

TEST_F(Tiering, CodeFromTheDiskCacheIsNotBuiltAgain) {
  const auto builds_for = [](int number) {
    return measure([&] {
             cpu::TieredProgram program(store_program(number));
             EXPECT_EQ(result_of(program, second_tier_for(program, 1e9)), number);
           })
        .native_compilations;
  };
  EXPECT_EQ(builds_for(1), 1);
  EXPECT_EQ(builds_for(1), 0);
  EXPECT_EQ(builds_for(2), 1);
}

TEST(Streaming, OutputsLargerThanTheCacheAreWholeAtAnyAlignment) {
  const Configuration compiled({.jit = Jit::kAlways});
  const std::int64_t rows = platform::last_cache_bytes() / 8 / 1003 + 2;
  const Tensor values = reshape(arange(rows), {rows, 1}) * 1003 + arange(1003);
  eval(values);
  EXPECT_EQ(sum(reshape(values, {-1}) == arange(rows * 1003)).item<std::int64_t>(), rows * 1003);
}

}  // namespace
}  // namespace frit::testing
