// The end of a process whose other threads are still at work.

#include "runtime/exit.hpp"

#include <atomic>
#include <chrono>
#include <thread>

#include "runtime/fork.hpp"
#include "support/support.hpp"

namespace frit::testing {
namespace {

void linger() { std::this_thread::sleep_for(std::chrono::milliseconds(200)); }

TEST(Exit, DestroysNothingWhileAnotherThreadIsInAStep) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto program = [] {
    static std::atomic<bool> is_in_step = false;
    std::thread([] {
      const runtime::HoldOffForks step;
      // As a library's static object is, this is made late, and so destroyed first.
      std::atexit([] { std::fputs(is_in_step ? "too soon" : "in time", stderr); });
      is_in_step = true;
      linger();
      is_in_step = false;
    }).detach();
    while (!is_in_step) std::this_thread::yield();
    std::exit(0);
  };
  EXPECT_EXIT(program(), ::testing::ExitedWithCode(0), "in time$");
}

TEST(Exit, FinishesWhereADriversThreadLocalObjectsAreAlive) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto program = [] {
    static thread_local bool is_gone = false;
    struct State {
      ~State() { is_gone = true; }
    };
    thread_local const State state;
    runtime::call_before_exit([] { std::fputs(is_gone ? "gone" : "alive", stderr); });
    std::exit(0);
  };
  EXPECT_EXIT(program(), ::testing::ExitedWithCode(0), "alive$");
}

TEST(Exit, LetsADetachedThreadGoOnWithoutTheLibraries) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto program = [] {
    static std::atomic<int> turns = 0;
    // It comes before the libraries' static objects, and so runs after they have gone.
    std::atexit([] {
      for (const int before = turns; turns < before + 3;) std::this_thread::yield();
      std::fputs("went on", stderr);
    });
    runtime::settings().jit = runtime::Jit::kAlways;
    runtime::settings().cache_directory = "";
    std::thread([] {
      for (;; ++turns) {
        Tensor x = matmul(ones({1, 300}, {float64}), ones({300, 2}, {float64}));
        for (int i = 0; i < turns; ++i) x = abs(x);  // Each turn has a new kernel.
        if (sum(x).item<int>() != 600) std::abort();
      }
    }).detach();
    while (turns < 2) std::this_thread::yield();
    std::exit(0);
  };
  EXPECT_EXIT(program(), ::testing::ExitedWithCode(0), "went on$");
}

TEST(Exit, AStepThatNeedsALibraryRaisesOrElseStopsItsDetachedThread) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto program = [] {
    std::atexit([] {
      const auto step = [] {
        try {
          runtime::fail_at_exit("op", "libx");
        } catch (const DeviceError& error) {
          std::fprintf(stderr, "%.17s;", error.what());
        }
      };
      static std::atomic<bool> is_detached = false;
      std::thread([step] {
        while (!is_detached) std::this_thread::yield();
        step();
      }).detach();
      is_detached = true;
      linger();
      std::fputs("joined: ", stderr);
      std::thread(step).join();
    });
    std::exit(0);
  };
  EXPECT_EXIT(program(), ::testing::ExitedWithCode(0), "^joined: op: it needs libx;$");
}

}  // namespace
}  // namespace frit::testing
