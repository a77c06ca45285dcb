// Settings and threads.

#include <cstdlib>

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
  for (const char* part : {"frit version: 0.", "vector width: ", "threads: ", "llvm: "}) {
    EXPECT_THAT(info(), ::testing::HasSubstr(part));
  }
}

}  // namespace
}  // namespace frit::testing
