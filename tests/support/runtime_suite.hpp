#pragma once

// What every GPU's runtime must do. One file of each test program includes this, and
// instantiates `Runtime` with the names of devices.

#include <sys/wait.h>
#include <unistd.h>

#include <numeric>
#include <thread>

#include "support/handwritten_kernel.hpp"
#include "support/programs.hpp"

namespace frit::testing {

class Runtime : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    try {
      gpu_ = &gpu_inside(GetParam());
    } catch (const DeviceError& error) {
      // Only the emulated devices are sure to be there.
      if (!std::string_view(GetParam()).starts_with("opencl")) throw;
      GTEST_SKIP() << error.what();
    }
  }

  std::unique_ptr<gpu::Function> add_step() { return gpu_->build(handwritten(*gpu_, kAddStep)); }

  gpu::Device* gpu_ = nullptr;
};

TEST_P(Runtime, IsListedAndDescribed) {
  EXPECT_THAT(devices(), ::testing::Contains(Device(GetParam())));
  EXPECT_THAT(info(), ::testing::HasSubstr(fmt::format("{}: found (", GetParam())));
}

TEST_P(Runtime, TensorsComeBackAsTheyWent) {
  for (const DType dtype : {bool_, int8, float16, float32, int64, complex64}) {
    for (const std::int64_t length : {0, 1, 7, 100'003}) {
      const Tensor x = astype(normal({length}, 1) * 50, dtype);
      const Tensor there = x.to_device(GetParam());
      eval(there);
      expect_same(there.to_device("cpu"), x);
    }
  }
}

// The CPU's compiler is at work too, since a driver may bring another LLVM into the process.
TEST_P(Runtime, ThreadsGetTheBitsOfTheCpuFromSlices) {
  const Configuration configuration(
      {.jit = has_compiler() ? runtime::Jit::kAlways : runtime::Jit::kOff});
  const auto program = [](const Tensor& x, int start) {
    return softmax_by_hand(sqrt(abs(narrow(x, 0, start, 3))));
  };
  const Tensor x = normal({7, 101}, 2);
  const Tensor there = x.to_device(GetParam());
  std::vector<std::jthread> threads;
  for (int start = 1; start <= 3; ++start) {
    threads.emplace_back(
        [&, start] { expect_same(program(there, start).to_device("cpu"), program(x, start)); });
  }
}

TEST_P(Runtime, CopiesAtAnyOffsetLeaveTheirNeighboursAlone) {
  std::vector<std::byte> expected(40, std::byte{0xFF});
  const runtime::Buffer block(gpu_->allocator(), std::ssize(expected));
  gpu_->upload(block.data(), expected.data(), block.bytes());
  int next = 0;
  for (int offset = 8; offset < 13; ++offset) {
    for (int size = 1; size < 10; ++size) {
      for (int i = 0; i < size; ++i) expected[offset + i] = static_cast<std::byte>(next++);
      gpu_->upload(block.data() + offset, &expected[offset], size);
      std::vector<std::byte> found(expected.size() - offset + 3);
      gpu_->download(found.data(), block.data() + offset - 3, std::ssize(found));
      EXPECT_THAT(found,
                  ::testing::ElementsAreArray(expected.begin() + offset - 3, expected.end()));
    }
  }
}

TEST_P(Runtime, KernelsTakeAddressesWithinBlocks) {
  std::vector<std::uint32_t> values(600);
  std::iota(values.begin(), values.end(), 0);
  const Words in(*gpu_, values), out(*gpu_, values);
  launch(*add_step(), out.at(3), in.at(70), 1000, 2);
  std::iota(&values[3], &values[3 + 512], 1070);
  EXPECT_EQ(out.read(), values);
}

TEST_P(Runtime, AnUploadWaitsForEarlierUsersOfItsBlock) {
  const Words out(*gpu_);
  const auto function = add_step();
  for (const std::uint32_t value : {5U, 9U}) {
    const Words in(*gpu_, std::vector(ir::kGroupSize, value));
    if (value == 5) launch(*function, out.at(), in.at(), 1);
  }
  EXPECT_THAT(out.read(), ::testing::Each(6));
}

TEST_P(Runtime, ThreadsShareAFunctionForMoreLaunchesThanMayWait) {
  const auto function = add_step();
  std::vector<std::jthread> threads;
  for (std::uint32_t step = 1; step <= 4; ++step) {
    threads.emplace_back([&, step] {
      const Words sums(*gpu_);
      for (int i = 0; i < 300; ++i) launch(*function, sums.at(), sums.at(), step);
      EXPECT_THAT(sums.read(), ::testing::Each(300 * step));
    });
  }
}

TEST_P(Runtime, AFailedBuildGivesTheLog) {
  expect_error<DeviceError>([&] { gpu_->build(handwritten(*gpu_, "out[i] = nowhere_declared;")); },
                            {GetParam(), "nowhere_declared"});
}

TEST_P(Runtime, WorksOnAfterARequestForTooMuchMemory) {
  expect_error<MemoryError>([&] { gpu_->allocator().allocate(std::int64_t{1} << 45); },
                            {GetParam(), "35184372088832"});
  const Words words(*gpu_);
  launch(*add_step(), words.at(), words.at(), 3);
  EXPECT_THAT(words.read(), ::testing::Each(3));
}

TEST_P(Runtime, AForkGetsErrorsAndItsParentGoesOn) {
  const Words words(*gpu_);
  auto function = add_step();
  launch(*function, words.at(), words.at(), 2);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    const auto expect_refusal = [](const std::function<void()>& call) {
      expect_error<DeviceError>(call, {"forked"});
    };
    expect_refusal([&] { words.read(); });
    expect_refusal([&] { launch(*function, words.at(), words.at(), 1); });
    expect_refusal([&] { add_step(); });
    expect_refusal([&] { gpu_->allocator().allocate(3'333'333); });
    function.reset();
    _exit(HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_THAT(words.read(), ::testing::Each(2));
}

}  // namespace frit::testing
