#include "runtime/parallel.hpp"

#include <atomic>
#include <mutex>
#include <set>
#include <thread>

#include "runtime/spin.hpp"
#include "support/support.hpp"

namespace frit::testing {
namespace {

TEST(Parallel, RunsEachPartOnceAndPassesOnAnError) {
  const Configuration configuration({.threads = 3});
  std::vector<int> runs(5);
  runtime::parallel_for(5, [&](int part) { ++runs[static_cast<std::size_t>(part)]; });
  EXPECT_EQ(runs, std::vector<int>(5, 1));
  const auto throwing = [](int part) {
    if (part == 1) throw ValueError("from a thread");
  };
  expect_error<ValueError>([&] { runtime::parallel_for(2, throwing); }, {"from a thread"});
}

TEST(Parallel, UsesNoMoreThreadsThanThereIsWorkFor) {
  const Configuration configuration({.threads = 64});
  EXPECT_EQ(runtime::threads_for(1000), 1);
  EXPECT_EQ(runtime::threads_for(1e9), 64);
  std::mutex mutex;
  std::set<std::thread::id> used;
  for (int turn = 0; turn < 200; ++turn) {
    runtime::for_pieces(3, 64, [&](std::int64_t) {
      std::this_thread::yield();
      const std::lock_guard lock(mutex);
      used.insert(std::this_thread::get_id());
    });
  }
  EXPECT_LE(used.size(), 3);
}

TEST(Parallel, OtherThreadsTakeOverTheRangeOfOneThatIsStuck) {
  const Configuration configuration({.threads = 2});
  std::atomic<int> done = 0;
  runtime::for_pieces(100, 2, [&](std::int64_t piece) {
    if (piece == 0) runtime::wait_until([&] { return done == 99; });
    ++done;
  });
  EXPECT_EQ(done, 100);
}

TEST(Parallel, LongWorkIsCheckedBetweenPiecesAndGoesOnWhereItPaused) {
  static std::atomic<int> running, checks;
  for (const int threads : {1, 3}) {
    const Configuration configuration({.threads = threads});
    checks = 0;
    const runtime::Interruptible interruptible([] {
      EXPECT_EQ(running, 0);
      if (++checks == 2) throw ValueError("interrupted");
    });
    std::vector<int> runs(100'000);
    const auto work = [&](std::int64_t piece) {
      ++running;
      ++runs[piece];
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      --running;
    };
    expect_error<ValueError>([&] { runtime::for_pieces(std::ssize(runs), threads, work); },
                             {"interrupted"});
    EXPECT_EQ(std::ranges::max(runs), 1);
    EXPECT_EQ(runs.back(), 0);
  }
}

}  // namespace
}  // namespace frit::testing
