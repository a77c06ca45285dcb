// CUDA's runtime, on the emulation in tests/emulation/cuda.

#include <dlfcn.h>

#include <optional>

#include "cuda/emulated.hpp"
#include "platform/library.hpp"
#include "runtime/spin.hpp"
#include "support/runtime_suite.hpp"

namespace frit::testing {
namespace {

INSTANTIATE_TEST_SUITE_P(Cuda, Runtime, ::testing::Values("cuda:0", "cuda:1"));

void add_step(gpu::Device& device, const Words& words, Bits step) {
  launch(*device.build(handwritten(device, kAddStep)), words.at(), words.at(), step);
}

TEST(Listing, StartsNoDeviceAndUsingOneStartsThatAlone) {
  in_new_process([] {
    for (const char* part :
         {"cuda: found (2 devices)", "cuda:1: found (Emulated GPU 80, sm_80, ",
          "CUDA driver: found (for CUDA 13.0)", "NVRTC: found (", "cuBLAS: found ("})
      EXPECT_THAT(info(), HasSubstr(part));
    synchronize();
    EXPECT_FALSE(hardware(0).is_retained || hardware(1).is_retained);
    on_gpu(normal({3}, 1), "cuda:1");
    EXPECT_FALSE(hardware(0).is_retained);
    ASSERT_EQ(hardware(1).streams.size(), 1U);
    EXPECT_FALSE(hardware(1).streams.front().is_blocking);
  });
}

void expect_missing(std::initializer_list<std::string_view> causes) {
  expect_error<DeviceError>([] { Device{"cuda"}; }, causes);
  EXPECT_THAT(info(), HasSubstr("cuda: missing ("));
}

TEST(Listing, SaysThatTheDriverIsMissing) {
  if (std::filesystem::exists("/dev/nvidiactl")) GTEST_SKIP() << "this machine has a real driver";
  in_new_process([] {
    platform::driver_folders().clear();
    expect_missing({"cuda is not available"});
  });
}

TEST(Listing, SaysWhyTheDriverDoesNotServe) {
  in_new_process([] {
    machine().init_result = emulated::kNoDevice;
    expect_missing({"cuInit", "CUDA_ERROR_NO_DEVICE"});
  });
  in_new_process([] {
    machine().driver_version = 11080;
    expect_missing({"CUDA 11", "needs 12"});
  });
}

TEST(Listing, NeedsNvrtc) {
  in_new_process([] {
    const TemporaryFolder folder;
    spoil_library(folder, "libnvrtc.so.13");
    expect_missing({"NVRTC", "libnvrtc.so.13"});
  });
}

TEST(Listing, FindsTheLibrariesOfPythonsPackagesWithTheirSiblings) {
  in_new_process([] {
    namespace fs = std::filesystem;
    const TemporaryFolder packages, only_driver;
    const fs::path emulation = platform::driver_folders().at(0);
    const fs::path wheel = packages.path() / "nvidia/cu13/lib";
    fs::create_directories(wheel);
    fs::create_symlink(emulation / "libcuda.so.1", only_driver.path() / "libcuda.so.1");
    for (const char* file : {"libnvrtc.so.13", "libcublas.so.13"})
      fs::create_symlink(emulation / file, wheel / file);
    fs::copy_file(emulation / "libnccl.so.2", wheel / "libcublasLt.so.13");
    platform::driver_folders() = {only_driver.path()};
    platform::package_folders() = {packages.path()};
    gpu_inside("cuda:0").matmul_library(float32);
    EXPECT_NE(dlopen((wheel / "libcublasLt.so.13").c_str(), RTLD_LAZY | RTLD_NOLOAD), nullptr);
    EXPECT_THAT(info(), HasSubstr((wheel / "libnvrtc.so.13)").string()));
    EXPECT_THAT(info(), HasSubstr((wheel / "libcublas.so.13)").string()));
  });
}

TEST(Listing, PassesOverAToolkitThatIsTooNewForTheDriver) {
  in_new_process([] {
    const TemporaryFolder folder;
    spoil_library(folder, "libnvrtc.so.13");
    std::filesystem::create_symlink(platform::driver_folders()[1] + "/libnvrtc.so.13",
                                    folder.path() / "libnvrtc.so.12");
    machine().driver_version = 12040;
    EXPECT_THAT(info(), HasSubstr((folder.path() / "libnvrtc.so.12)").string()));
  });
}

TEST(Contexts, TheCallersOwnIsLeftCurrentEvenAfterAnError) {
  const Tensor x = normal({5}, 1);
  const Tensor there = on_gpu(x);
  EXPECT_EQ(emulated::context_stack().size, 0U);
  cuda::ContextHandle foreign = nullptr, popped = nullptr;
  cuda::query(cuda::driver().retain_context, &foreign, 1);
  cuda::query(cuda::driver().push_context, foreign);
  expect_same(there + 1, x + 1);
  expect_same(there.to_device("cuda:1"), x);
  const Override refusal(machine().launch_failure, emulated::kLaunchOutOfResources);
  EXPECT_THROW(eval(there + 1), DeviceError);
  cuda::query(cuda::driver().pop_context, &popped);
  EXPECT_EQ(popped, foreign);
  EXPECT_EQ(emulated::context_stack().size, 0U);
}

TEST(Streams, EvaluationDoesNotWaitAndSynchronizeDoes) {
  Tensor first = on_gpu(normal({5}, 1)), second = on_gpu(normal({5}, 1), "cuda:1");
  for (int i = 0; i < 3; ++i) {
    first = first + 1;
    second = second + 1;
    eval(first, second);
  }
  EXPECT_EQ(waiting(0), 3U);
  synchronize("cuda:0");
  EXPECT_EQ(waiting(0), 0U);
  EXPECT_EQ(waiting(1), 3U);
  synchronize();
  EXPECT_EQ(waiting(1), 0U);
}

TEST(Peers, ACopyComesAfterEarlierWorkAndBeforeLaterWorkOnBothDevices) {
  gpu::Device &from = gpu_inside("cuda:0"), &to = gpu_inside("cuda:1");
  const auto add_there = from.build(handwritten(from, kAddStep));
  const auto add_here = to.build(handwritten(to, kAddStep));
  const auto events = [] { return hardware(0).events.size() + hardware(1).events.size(); };
  const std::size_t events_before = events();
  for (const bool source_first : {false, true}) {
    const Words source(from), target(to);
    launch(*add_there, source.at(), source.at(), 1);
    launch(*add_here, target.at(), target.at(), 10);
    runtime::copy(to, from_bits<std::byte*>(target.at()), from, from_bits<std::byte*>(source.at()),
                  std::int64_t{4} * ir::kGroupSize);
    launch(*add_there, source.at(), source.at(), 100);
    launch(*add_here, target.at(), target.at(), 1000);
    EXPECT_GE(std::min(waiting(0), waiting(1)), 2U);
    if (source_first) from.synchronize();
    EXPECT_THAT(target.read(), Each(1001));
    EXPECT_THAT(source.read(), Each(101));
  }
  EXPECT_EQ(events(), events_before);
}

TEST(Peers, ThreadsCopyInBothDirectionsAtOnce) {
  const Tensor x = normal({300}, 1);
  std::vector<std::jthread> threads;
  for (int start = 0; start < 4; ++start) {
    threads.emplace_back([&, start] {
      Tensor there = x, here = x;
      for (int i = start; i < start + 10; ++i) {
        there = there.to_device(i % 2 == 0 ? "cuda:0" : "cuda:1") + 1;
        here = here + 1;
      }
      expect_same(there, here);
    });
  }
}

TEST(Memory, AWarmLoopAsksTheDriverForNothing) {
  const Tensor x = on_gpu(normal({1000}, 1));
  eval(x + 1);
  const std::int64_t before = machine().allocations;
  for (int i = 0; i < 10; ++i) eval(x + 1);
  EXPECT_EQ(machine().allocations, before);
}

TEST(Memory, IdleBlocksMakeRoomOnceTheirWorkIsDone) {
  in_new_process([] {
    constexpr std::int64_t kLength = 1 << 14;
    hardware(0).memory.capacity = 3 * kLength * 4;
    const Tensor x = normal({kLength}, 1);
    const Tensor result = on_gpu(x) + 1;
    eval(result);
    ASSERT_EQ(waiting(0), 1U);
    on_gpu(normal({2 * kLength}, 1));  // It fits only without the block that the kernel reads.
    expect_same(result, x + 1);
  });
}

TEST(Memory, IdleBlocksMakeRoomForWhatTheDriverItselfNeeds) {
  in_new_process([] {
    hardware(0).memory.capacity = 1 << 20;
    machine().module_bytes = 1 << 19;
    on_gpu(normal({3 << 16}, 1));
    ASSERT_EQ(hardware(0).memory.in_use(), 3 << 18);
    const Tensor x = normal({5}, 1);
    expect_same(on_gpu(x) + 1, x + 1);
  });
}

TEST(Memory, EvaluationResumesWhenThereIsRoomAgain) {
  in_new_process([] {
    constexpr std::int64_t kLength = 1 << 14;
    hardware(0).memory.capacity = 2 * kLength * 4;
    const Tensor x = normal({kLength}, 1);
    const Tensor there = on_gpu(x), result = there + 1;
    std::optional<Tensor> ballast = on_gpu(x);
    expect_error<MemoryError>([&] { eval(result); }, {"cuda:0", "65536 bytes"});
    ballast.reset();
    expect_same(result, x + 1);
  });
}

TEST(Failures, AFailedCompileGivesTheLogAndIsNotRemembered) {
  const Override no_cache(runtime::settings().cache_directory, "");
  const Tensor x = normal({5}, 1);
  const Tensor result = floor(on_gpu(x));
  {
    const Override failure(machine().compile_failure, "ptxas fatal: no registers");
    expect_error<DeviceError>([&] { eval(result); },
                              {"cuda:0", "nvrtcCompileProgram", "ptxas fatal: no registers"});
  }
  expect_same(result, floor(x));
}

TEST(Failures, ARefusedLaunchNamesTheDeviceTheCallAndTheCause) {
  const Tensor x = normal({5}, 1);
  const Tensor result = on_gpu(x, "cuda:1") + 1;
  {
    const Override refusal(machine().launch_failure, emulated::kLaunchOutOfResources);
    expect_error<DeviceError>([&] { eval(result); },
                              {"cuda:1", "cuLaunchKernel", "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"});
  }
  expect_same(result, x + 1);
}

TEST(Failures, AKernelsFaultShowsAtTheNextWaitAndSparesTheOtherDevice) {
  in_new_process([] {
    gpu::Device& device = gpu_inside("cuda:0");
    const Words words(device);
    const auto function = device.build(handwritten(device, kAddStep));
    launch(*function, words.at(1), words.at(), 1);
    expect_error<DeviceError>([&] { words.read(); },
                              {"cuda:0", "cuStreamSynchronize", "CUDA_ERROR_ILLEGAL_ADDRESS"});
    expect_same(on_gpu(ones({3}), "cuda:1"), ones({3}));
  });
}

/// Launches one function many times, and returns how many of those the driver has not been given.
std::int64_t add_ones(gpu::Function& function, const Words& words, int count) {
  const std::int64_t before = machine().launches;
  for (int i = 0; i < count; ++i) launch(function, words.at(), words.at(), 1);
  return before + count - machine().launches;
}

TEST(Launcher, ALongRunReachesTheDriverUnaskedAndInOrder) {
  in_new_process([] {
    gpu::Device& device = gpu_inside("cuda:0");
    const Words words(device), copy(device);
    const auto function = device.build(handwritten(device, kAddStep));
    const std::int64_t before = machine().launches;
    add_ones(*function, words, 6000);
    launch(*function, copy.at(), words.at(), 7);
    runtime::wait_until([&] { return machine().launches == before + 6001; });
    add_ones(*function, words, 50);
    EXPECT_THAT(words.read(), Each(6050));
    EXPECT_THAT(copy.read(), Each(6007));
    add_ones(*function, words, 50);  // These may be waiting at the exit.
  });
}

TEST(Launcher, NothingWaitsOnceAnotherLibraryHasTheMemory) {
  in_new_process([] {
    gpu::Device& device = gpu_inside("cuda:0");
    const Words words(device);
    const auto function = device.build(handwritten(device, kAddStep));
    device.order_before(-1);
    for (int i = 0; i < 100; ++i) EXPECT_EQ(add_ones(*function, words, 1), 0);
  });
}

TEST(Launcher, ARefusalInALongRunIsNotLost) {
  in_new_process([] {
    gpu::Device& device = gpu_inside("cuda:0");
    const Words words(device);
    const auto function = device.build(handwritten(device, kAddStep));
    add_ones(*function, words, 8);
    machine().launch_failure = emulated::kLaunchOutOfResources;
    expect_error<DeviceError>([&] { add_ones(*function, words, 1), words.read(); },
                              {"cuda:0", "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"});
  });
}

TEST(Modules, OneIsUnloadedAfterItsLaunchesHaveRun) {
  gpu::Device& device = gpu_inside("cuda:0");
  const Words words(device);
  const std::size_t before = hardware(0).modules.size();
  add_step(device, words, 4);
  EXPECT_EQ(hardware(0).modules.size(), before);
  EXPECT_THAT(words.read(), Each(4));
}

TEST(Modules, StaticObjectsMayOutliveTheDriver) {
  in_new_process([] {
    static std::unique_ptr<gpu::Function> function;
    static Tensor kept;
    gpu::Device& device = gpu_inside("cuda:0");
    function = device.build(handwritten(device, kAddStep));
    kept = on_gpu(normal({5}, 1)) + 1;
    eval(kept);
  });
}

TEST(Modules, ASecondProcessFindsTheCodeOfEachArchitectureOnDisk) {
  std::optional<TemporaryFolder> folder;
  if (std::getenv("FRIT_TEST_SHARED_CACHE") == nullptr)
    setenv("FRIT_TEST_SHARED_CACHE", folder.emplace().path().c_str(), 1);
  const auto expect_compilations = [](const char* device, std::int64_t count) {
    runtime::settings().cache_directory = std::getenv("FRIT_TEST_SHARED_CACHE");
    const Tensor result = on_gpu(asarray(std::vector<float>{1, 2}), device) + 1;
    EXPECT_EQ(measure([&] { eval(result); }).native_compilations, count);
    EXPECT_EQ(result.to_vector<float>(), (std::vector<float>{2, 3}));
  };
  in_new_process([&] { expect_compilations("cuda:0", 1); });
  in_new_process([&] {
    expect_compilations("cuda:0", 0);
    expect_compilations("cuda:1", 1);
  });
  unsetenv("FRIT_TEST_SHARED_CACHE");
}

TEST(Architectures, ANewerOneThanNvrtcKnowsGetsPtxAndAnOlderOneAnError) {
  in_new_process([] {
    hardware(0).architecture = 120;
    hardware(1).architecture = 70;
    const Tensor x = normal({5}, 1);
    expect_same(on_gpu(x) + 1, x + 1);
    expect_error<DeviceError>([&] { eval(on_gpu(x, "cuda:1") + 1); }, {"cuda:1", "sm_70", "older"});
  });
}

TEST(Halves, ANanKeepsItsSignThroughTheConversionInstructions) {
  const Tensor x = astype(asarray(std::vector<float>{-NAN, NAN}), float16);
  const std::vector<bool> signs{true, false};
  EXPECT_EQ(signbit(on_gpu(x)).to_vector<bool>(), signs);
  EXPECT_EQ(signbit(astype(on_gpu(astype(x, float32)), float16).to_device("cpu")).to_vector<bool>(),
            signs);
}

}  // namespace
}  // namespace frit::testing
