#include <fstream>
#include <iterator>

#include "support/support.hpp"

namespace frit::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Profile, ListsWhatRanUntilItStopped) {
  const Tensor x = normal({4, 100}, 1);
  Profile recording = profile();
  for (int i = 0; i < 2; ++i) eval(sum(exp(x), {.axis = -1}));
  recording.stop();
  eval(-x);
  const std::vector<KernelProfile> kernels = recording.kernels();
  ASSERT_EQ(kernels.size(), 1);
  EXPECT_THAT(kernels[0].ops, ElementsAre("exp", "reduce_add"));
  EXPECT_EQ(kernels[0].calls, 2);
  EXPECT_EQ(kernels[0].bytes, 2 * (400 + 4) * 4);
  EXPECT_THAT(to_string(recording), HasSubstr("over (4,), reducing (100,): exp, reduce_add"));

  const TemporaryFolder folder;
  recording.save_trace(folder.path() / "trace.json");
  std::ifstream file(folder.path() / "trace.json");
  EXPECT_THAT(std::string(std::istreambuf_iterator<char>(file), {}), HasSubstr(R"("bytes":1616)"));
}

}  // namespace
}  // namespace frit::testing
