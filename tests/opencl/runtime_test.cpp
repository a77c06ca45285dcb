#include <chrono>
#include <csignal>
#include <cstdlib>

#include "backends/opencl/compiler.hpp"
#include "backends/opencl/device.hpp"
#include "runtime/disk_cache.hpp"
#include "support/runtime_suite.hpp"

namespace frit::testing {
namespace {

INSTANTIATE_TEST_SUITE_P(OpenCl, Runtime, ::testing::Values("opencl:0"));

class Driver : public Runtime {
 protected:
  const opencl::Properties& properties() { return dynamic_cast<opencl::Device&>(*gpu_).properties; }
};
INSTANTIATE_TEST_SUITE_P(OpenCl, Driver, ::testing::Values("opencl:0"));

/// Builds and runs a kernel, and gives the number of times that it was compiled.
std::int64_t compilations_to_run(gpu::Device& device) {
  const Words words(device);
  const Stats stats = measure(
      [&] { launch(*device.build(handwritten(device, kAddStep)), words.at(), words.at(), 7); });
  EXPECT_THAT(words.read(), ::testing::Each(7));
  return stats.native_compilations;
}

TEST_P(Driver, KeepsBinariesAndReplacesOneThatIsRefused) {
  const Configuration configuration({});
  const TemporaryFolder folder;
  runtime::settings().cache_directory = folder.path();
  opencl::Properties disguised = properties();
  disguised.platform_name = "Any but PoCL";
  static auto* const device = new opencl::Device(8, disguised);
  EXPECT_EQ(compilations_to_run(*device), 1);
  EXPECT_EQ(compilations_to_run(*device), 0);
  const opencl::Compiler compiler{.properties = disguised, .context = nullptr, .name = ""};
  runtime::DiskCache(folder.path())
      .store(compiler.cache_key(handwritten(*gpu_, kAddStep).text), std::string(1000, 'x'));
  EXPECT_EQ(compilations_to_run(*device), 1);
  EXPECT_EQ(compilations_to_run(*device), 0);
}

TEST_P(Driver, HoldsNoMoreThanTheDeviceHasAndReusesWhatIsFreed) {
  opencl::Properties small = properties();
  small.memory_bytes = 10 << 20;
  small.largest_block = 4 << 20;
  static auto* const device = new opencl::Device(9, small);
  runtime::CachingAllocator& allocator = device->allocator();
  expect_error<MemoryError>([&] { allocator.allocate(5 << 20); }, {"4194304 in one piece"});
  {
    const runtime::Buffer first(allocator, 4 << 20), second(allocator, 4 << 20);
    expect_error<MemoryError>([&] { allocator.allocate(3 << 20); }, {"opencl:9", "3145728"});
  }
  const std::vector<std::uint32_t> values(3 << 18, 11);
  EXPECT_EQ(Words(*device, values).read(), values);
}

TEST_P(Driver, AThreadWaitsForItsWorkAsItEnds) {
  using Clock = std::chrono::steady_clock;
  const Words words(*gpu_);
  const auto slow = gpu_->build(
      handwritten(*gpu_, "uint x = i; for (uint n = 0; n < step; ++n) x = x * x + n; out[i] = x;"));
  Clock::time_point launched;
  std::jthread([&] {
    launch(*slow, words.at(), words.at(), 2'000'000);
    launched = Clock::now();
  }).join();
  const Clock::time_point ended = Clock::now();
  gpu_->synchronize();
  EXPECT_LT(Clock::now() - ended, ended - launched);
}

TEST_P(Driver, LetsTheProcessExitWithWorkWaiting) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto launch_and_exit = [&] {
    const Words words(*gpu_);
    // A new text each time, so that the driver is still compiling.
    const std::string statement = fmt::format("out[i] = in[i] + {}u;", getpid());
    runtime::settings().cache_directory = "";
    const auto function = gpu_->build(handwritten(*gpu_, statement));
    for (int i = 0; i < 100; ++i) launch(*function, words.at(), words.at(), 0);
    std::exit(0);
  };
  EXPECT_EXIT(launch_and_exit(), ::testing::ExitedWithCode(0), "");
}

TEST_P(Driver, IsLeftAloneByADetachedThreadOnceTheProcessExits) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto program = [] {
    static std::atomic<int> turns = 0;
    std::thread([] {
      for (const Device gpu("opencl");; ++turns) eval(arange(3, {.device = gpu}) * 2);
    }).detach();
    while (turns < 2) std::this_thread::yield();
    std::atexit([] {
      const int before = turns;
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
      std::fputs(turns <= before + 1 ? "stopped" : "went on", stderr);
    });
    std::exit(0);
  };
  EXPECT_EXIT(program(), ::testing::ExitedWithCode(0), "stopped$");
}

TEST_P(Driver, LeavesSignalsToTheirHandlers) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto program = [] {
    static volatile std::sig_atomic_t handled = 0;
    constexpr std::array kSignals{SIGUSR1, SIGUSR2, SIGINT, SIGTERM, SIGHUP};
    for (const int signal : kSignals) std::signal(signal, [](int) { handled = handled + 1; });
    static_cast<void>(sum(arange(3, {.device = Device("opencl")})).item<int>());
    for (const int signal : kSignals) std::raise(signal);
    std::exit(handled);
  };
  EXPECT_EXIT(program(), ::testing::ExitedWithCode(5), "");
}

}  // namespace
}  // namespace frit::testing
