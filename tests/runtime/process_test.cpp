// What frit does to its process, and the process to frit.

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <csignal>
#include <thread>

#include "runtime/disk_cache.hpp"
#include "support/programs.hpp"
#include "support/support.hpp"

namespace frit::testing {
namespace {

/// The status of a child that ends with 0 if `check` holds. A hang counts as a failure.
int in_child(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    _exit(check() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

TEST(Fork, AChildComputesAfterItsParentUsedThreads) {
  const Configuration threads({.jit = runtime::Jit::kAlways, .threads = 2});
  ASSERT_EQ(sum(ones({1 << 22})).item<int>(), 1 << 22);
  EXPECT_EQ(in_child([] { return sum(arange(1 << 22) > 0).item<int>() == (1 << 22) - 1; }), 0);
}

TEST(Fork, AChildComputesWhateverOtherThreadsWereDoing) {
#if defined(__SANITIZE_ADDRESS__)
  GTEST_SKIP() << "AddressSanitizer's own allocator may be locked in the child";
#endif
  const Configuration compiled({.jit = runtime::Jit::kAlways, .threads = 1});
  const auto work = [](int size) {
    Tensor x = random::uniform({size}) >= 0;
    x.at(0) = false;
    return sum(x).item<int>() == size - 1;
  };
  ASSERT_TRUE(work(2));
  std::vector<std::jthread> busy;
  for (int i = 0; i < 2; ++i) {
    busy.emplace_back([&](const std::stop_token& stop) {
      for (int turn = 0; !stop.stop_requested(); ++turn) EXPECT_TRUE(work(2 + turn % 5000));
    });
  }
  for (int round = 0; round < 100; ++round) ASSERT_EQ(in_child([&] { return work(77); }), 0);
}

TEST(Exit, IsCleanWithLiveTensors) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto program = [] {
    static Tensor pending, computed;  // Made before frit's own objects, so destroyed after them.
    std::atexit([] { std::fprintf(stderr, "total %d", sum(pending).item<int>()); });
    computed = track(matmul(ones({64, 64}), ones({64, 64})));
    eval(computed);
    pending = computed[0] + 1;
    std::exit(0);
  };
  EXPECT_EXIT(program(), ::testing::ExitedWithCode(0), "total 4160$");
}

/// A matmul of few rows, a convolution and its gradients, of small whole numbers.
std::vector<Tensor> work_for_libraries() {
  const auto whole = [](const Shape& shape) { return round(normal(shape, 1) * 2); };
  const Tensor x = track(whole({2, 4, 7, 9})), weight = track(whole({6, 2, 3, 2}));
  const Tensor y =
      conv2d(x, weight, {.stride = {2, 3}, .padding = {1, 2}, .dilation = {1, 2}, .groups = 2});
  const auto derivatives = backward(sum(y * whole(y.shape())));
  return {y, derivatives[x], derivatives[weight], matmul(whole({2, 280}), whole({280, 300}))};
}

TEST(Exit, EvaluatesAfterTheLibrariesHaveDestroyedTheirStaticObjects) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto program = [] {
    static std::vector<Tensor> pending;
    static std::vector<std::vector<int>> expected;
    std::atexit([] {
      const std::vector<Tensor> late = work_for_libraries();
      for (std::size_t i = 0; i < expected.size(); ++i) {
        std::fputs(late[i].to_vector<int>() == expected[i] ? "+" : "-", stderr);
        std::fputs(pending[i].to_vector<int>() == expected[i] ? "+" : "-", stderr);
      }
      std::fprintf(stderr, " total %d", sum(arange(100) ^ 1).item<int>());
    });
    runtime::settings().jit = runtime::Jit::kAlways;
    runtime::settings().cache_directory = "";
    for (const Tensor& each : work_for_libraries()) expected.push_back(each.to_vector<int>());
    pending = work_for_libraries();
    std::exit(0);
  };
  EXPECT_EXIT(program(), ::testing::ExitedWithCode(0), "\\+{8} total 4950$");
}

TEST(FloatMode, ChangesNoResultAndIsLeftAsItWas) {
  const Tensor x = normal({1 << 17}, 1);
  const auto program = [&] { return sum(exp(x) / 3) + x * x; };
  for (const runtime::Jit jit : {runtime::Jit::kOff, runtime::Jit::kAlways}) {
    const Configuration tier({.jit = jit});
    const std::string expected = bits_of(program());
    const Tensor found = program();
    std::fesetround(FE_UPWARD);
    eval(found);
    volatile float one = 1;
    volatile float next = one + 1e-10F;
    std::fesetround(FE_TONEAREST);
    EXPECT_GT(next, 1);
    EXPECT_TRUE(bits_of(found) == expected);
  }
}

TEST(FullDisk, LeavesTheCacheAsItWas) {
  const TemporaryFolder folder;
  const runtime::DiskCache cache(folder.path());
  cache.store("key", "old");
  const auto store_too_much = [&] {
    const rlimit little{1000, 1000};
    setrlimit(RLIMIT_FSIZE, &little);
    cache.store("key", std::string(5000, 'x'));
    return true;
  };
  EXPECT_EQ(in_child(store_too_much), 0);
  EXPECT_EQ(cache.load("key"), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(Kill, DuringAWriteLeavesAWholeEntry) {
  const TemporaryFolder folder;
  const runtime::DiskCache cache(folder.path(), 0);
  const std::string content(4 << 20, 'x');
  cache.store("key", content);
  for (int round = 1; round <= 10; ++round) {
    const auto write_until_killed = [&]() -> bool {
      ualarm(700 * round, 0);
      for (;;) cache.store("key", content);
    };
    EXPECT_EQ(in_child(write_until_killed), SIGALRM);
    EXPECT_TRUE(cache.load("key") == content);
  }
  cache.prune();
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

}  // namespace
}  // namespace frit::testing
