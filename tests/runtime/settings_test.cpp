// Settings and threads.

#include <cstdlib>

#include "runtime/congestion.hpp"
#include "runtime/parallel.hpp"
#include "support/support.hpp"

namespace frit::testing {
namespace {

runtime::Settings settings_with(const char* name, const char* value) {
  runtime::settings();  // The real ones are read before the environment changes.
  setenv(name, value, 1);
  const auto forget = [](const char* variable) { unsetenv(variable); };
  const std::unique_ptr<const char, decltype(forget)> cleanup(name, forget);
  return runtime::settings_from_environment();
}

TEST(Settings, ComeFromTheEnvironment) {
  EXPECT_EQ(settings_with("FRIT_JIT", "always").jit, runtime::Jit::kAlways);
  EXPECT_FALSE(settings_with("FRIT_FUSE", "0").fuse);
  EXPECT_FALSE(settings_with("FRIT_LIBRARIES", "0").libraries);
  EXPECT_EQ(settings_with("FRIT_CPU", "avx2").widest_unit, runtime::VectorUnit::kAvx2);
  EXPECT_EQ(settings_with("FRIT_MEMORY_LIMIT", "5000000000").memory_limit, 5000000000);
}

TEST(Settings, AValueThatMeansNothingIsAnError) {
  expect_error<ValueError>([] { settings_with("FRIT_JIT", "yes"); },
                           {"FRIT_JIT", "yes", "auto, off, always"});
  expect_error<ValueError>([] { settings_with("FRIT_MEMORY_LIMIT", "2G"); },
                           {"FRIT_MEMORY_LIMIT", "2G"});
}

TEST(Info, NamesEachPart) {
  for (const char* part :
       {"frit version: 0.", "vector width: ", "threads: ", "llvm: ", "oneDNN: "}) {
    EXPECT_THAT(info(), ::testing::HasSubstr(part));
  }
}

TEST(Parallel, RunsEachPartOnceAndPassesOnAnError) {
  std::vector<int> runs(5);
  runtime::parallel_for(5, [&](int part) { ++runs[static_cast<std::size_t>(part)]; });
  EXPECT_EQ(runs, std::vector<int>(5, 1));
  const auto throwing = [](int part) {
    if (part == 1) throw ValueError("from a thread");
  };
  expect_error<ValueError>([&] { runtime::parallel_for(2, throwing); }, {"from a thread"});
}

TEST(Congestion, RepeatedStallsKeepShortWorkOnOneThreadForAWhile) {
  constexpr std::int64_t kMillisecond = 1'000'000;
  runtime::Congestion congestion;
  congestion.record(100 * kMillisecond, 4 * kMillisecond);
  EXPECT_FALSE(congestion.advises_one_thread(101 * kMillisecond, 1e4));
  congestion.record(105 * kMillisecond, 4 * kMillisecond);
  EXPECT_TRUE(congestion.advises_one_thread(106 * kMillisecond, 1e4));
  EXPECT_FALSE(congestion.advises_one_thread(106 * kMillisecond, 1e8));
  EXPECT_FALSE(congestion.advises_one_thread(200 * kMillisecond, 1e4));
  congestion.record(200 * kMillisecond, 0);
  EXPECT_FALSE(congestion.is_wary());
}

}  // namespace
}  // namespace frit::testing
