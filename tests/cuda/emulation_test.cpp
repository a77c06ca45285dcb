// The other tests mean something only if the emulation notices mistakes, so these make them.

#include <limits>

#include "cuda/emulated.hpp"

namespace frit::testing {
namespace {

using cuda::driver;
using namespace emulated;

/// Calls the driver directly, with the first GPU's context current.
class Misuse : public ::testing::Test {
 protected:
  void SetUp() override {
    synchronize();
    on_gpu(on_gpu(normal({1}, 1), "cuda:1"));  // frit's streams come first.
    for (const int index : {1, 0}) {
      cuda::query(driver().retain_context, &contexts_[index], index);
      cuda::query(driver().push_context, contexts_[index]);
      cuda::query(driver().allocate, &blocks_[index], kBytes);
    }
    cuda::query(driver().create_stream, &stream_, 1);
  }

  void TearDown() override {
    driver().synchronize(stream_);
    hardware(0).error = kSuccess;
    context_stack().size = 0;
  }

  static std::string image(std::string_view statements, int architecture = 90) {
    return Image{architecture, false, handwritten(gpu_inside("cuda:0"), statements).text}.encode();
  }

  void load(std::string_view statements) {
    cuda::query(driver().load_module, &module_, image(statements).c_str());
    cuda::query(driver().get_function, &function_, module_, gpu::kEntryName);
  }

  int launch(cuda::Address block, unsigned groups = 1, unsigned threads = 256,
             unsigned shared = 0) {
    unsigned step = 1;
    std::array<void*, 3> values{&block, &block, &step};
    const cuda::Driver::Launch shape{{groups, 1, 1}, {threads, 1, 1}, shared, stream_, nullptr, 0};
    return driver().launch(&shape, function_, values.data(), nullptr);
  }

  /// What waiting for one launch gives.
  int outcome(cuda::Address block) {
    EXPECT_EQ(launch(block), kSuccess);
    const int result = driver().synchronize(stream_);
    hardware(0).error = kSuccess;
    return result;
  }

  std::vector<unsigned> read() {
    std::vector<unsigned> words(256);
    cuda::query(driver().download, words.data(), blocks_[0], kBytes, stream_);
    cuda::query(driver().synchronize, stream_);
    return words;
  }

  static constexpr std::size_t kBytes = 1024;
  std::array<cuda::ContextHandle, 2> contexts_{};
  std::array<cuda::Address, 2> blocks_{};
  cuda::StreamHandle stream_ = nullptr;
  cuda::ModuleHandle module_ = nullptr;
  cuda::FunctionHandle function_ = nullptr;
};

TEST_F(Misuse, AMissingOrWrongContextIsRefused) {
  load(kAddStep);
  cuda::ContextHandle popped = nullptr;
  cuda::query(driver().pop_context, &popped);
  EXPECT_EQ(launch(blocks_[0]), kInvalidHandle);
  EXPECT_EQ(driver().synchronize(stream_), kInvalidHandle);
  EXPECT_EQ(driver().free(blocks_[0]), kInvalidValue);
  cuda::query(driver().pop_context, &popped);
  EXPECT_EQ(driver().allocate(&blocks_[0], 64), kInvalidContext);
  EXPECT_EQ(driver().pop_context(&popped), kInvalidContext);
}

TEST_F(Misuse, BadRangesAndSizesAreRefused) {
  std::array<char, kBytes> host{};
  EXPECT_EQ(driver().upload(blocks_[0] + 1, host.data(), kBytes, stream_), kInvalidValue);
  EXPECT_EQ(driver().download(host.data(), blocks_[1], 4, stream_), kInvalidValue);
  EXPECT_EQ(driver().copy_peer(blocks_[0], contexts_[1], blocks_[1], contexts_[0], 4, stream_),
            kInvalidValue);
  EXPECT_EQ(driver().free(blocks_[0] + 64), kInvalidValue);
  EXPECT_EQ(driver().allocate(&blocks_[0], 0), kInvalidValue);
}

TEST_F(Misuse, LaunchLimitsHold) {
  load(kAddStep);
  EXPECT_EQ(launch(blocks_[0], 0), kInvalidValue);
  EXPECT_EQ(launch(blocks_[0], 1U << 31), kInvalidValue);
  EXPECT_EQ(launch(blocks_[0], 1, 257), kInvalidValue);
  EXPECT_EQ(launch(blocks_[0], 1, 256, 49153), kInvalidValue);
  EXPECT_EQ(launch(blocks_[0], 1, 256, 49152), kSuccess);
}

TEST_F(Misuse, CodeForAnotherArchitectureIsRefused) {
  EXPECT_EQ(driver().load_module(&module_, image(kAddStep, 80).c_str()), kNoBinaryForGpu);
  EXPECT_EQ(driver().load_module(&module_, "not a cubin"), kInvalidImage);
}

TEST_F(Misuse, NothingIsCopiedBeforeAWaitAndFreshMemoryIsGarbage) {
  unsigned word = 0;
  cuda::query(driver().download, &word, blocks_[0], sizeof word, stream_);
  EXPECT_EQ(word, 0U);
  cuda::query(driver().synchronize, stream_);
  EXPECT_EQ(word, 0x7b7b7b7bU);
}

TEST_F(Misuse, TakingAwayWhatAWaitingLaunchNeedsFailsIt) {
  load(kAddStep);
  ASSERT_EQ(launch(blocks_[0]), kSuccess);
  cuda::query(driver().unload_module, module_);
  EXPECT_EQ(driver().synchronize(stream_), kLaunchFailed);
  EXPECT_EQ(driver().free(blocks_[0]), kLaunchFailed);
  hardware(0).error = kSuccess;
  load(kAddStep);
  ASSERT_EQ(launch(blocks_[0]), kSuccess);
  cuda::query(driver().free, blocks_[0]);
  EXPECT_EQ(driver().synchronize(stream_), kIllegalAddress);
}

TEST_F(Misuse, AKernelFaultsOutsideItsMemoryAndOnAMisalignedLoad) {
  load(kAddStep);
  EXPECT_EQ(outcome(blocks_[0] + 4), kIllegalAddress);
  EXPECT_EQ(outcome(blocks_[1]), kIllegalAddress);
  load("struct alignas(16) Four { unsigned at[4]; }; Four four = *(Four*)in; out[0] = four.at[0];");
  EXPECT_EQ(outcome(blocks_[0] + 16), kSuccess);
  EXPECT_EQ(outcome(blocks_[0] + 8), kMisalignedAddress);
  load("__shared__ unsigned all[255]; all[i] = 0;");
  EXPECT_EQ(outcome(blocks_[0]), kIllegalAddress);
}

TEST_F(Misuse, AnExchangeStaysWithinItsWarp) {
  load("out[i] = __shfl_xor_sync(0xffffffffu, __shfl_xor_sync(0xffffffffu, i, 16), 3);");
  ASSERT_EQ(outcome(blocks_[0]), kSuccess);
  const std::vector<unsigned> found = read();
  for (unsigned i = 0; i < found.size(); ++i) EXPECT_EQ(found[i], i ^ 19);
}

TEST_F(Misuse, ABarrierOrExchangeThatSomeThreadsMissFails) {
  load("if (i < 64) __syncthreads();");
  EXPECT_EQ(outcome(blocks_[0]), kLaunchFailed);
  load("if (i < 64 + in[0] % 2) __shfl_xor_sync(0xffffffffu, i, 1);");
  EXPECT_EQ(outcome(blocks_[0]), kLaunchFailed);
}

TEST_F(Misuse, AMissingBarrierGivesAWrongAnswerWhicheverThreadWrites) {
  for (const int writer : {0, 255}) {
    for (const char* barrier : {"", "__syncthreads();"}) {
      load(fmt::format("__shared__ unsigned one; if (i == {}) one = step; {} out[i] = one;", writer,
                       barrier));
      int right = 0;
      for (int run = 0; run < 2; ++run) {
        ASSERT_EQ(outcome(blocks_[0]), kSuccess);
        right += read() == std::vector<unsigned>(256, 1);
      }
      EXPECT_EQ(right, *barrier == '\0' ? 1 : 2);
    }
  }
}

TEST(EmulatedArithmetic, LosesTheSignOfANanAsNvidiasDoes) {
  const Tensor x = on_gpu(asarray(std::vector{-std::numeric_limits<float>::quiet_NaN(), -2.0F}));
  EXPECT_THAT(signbit(x).to_vector<int>(), ::testing::ElementsAre(1, 1));
  EXPECT_THAT(signbit(x + 1).to_vector<int>(), ::testing::ElementsAre(0, 1));
}

TEST_F(Misuse, TheCompilerRefusesInexactArithmeticAndTooMuchSharedMemory) {
  const cuda::Nvrtc nvrtc{cuda::open_toolkit_library("nvrtc")};
  const auto compile = [&](std::string_view statements, int option_count) {
    const std::array options{"--gpu-architecture=sm_90", "--prec-div=true", "--prec-sqrt=true",
                             "--ftz=false", "--fmad=false"};
    cuda::ProgramHandle program = nullptr;
    nvrtc.create(&program, handwritten(gpu_inside("cuda:0"), statements).text.c_str(), "", 0,
                 nullptr, nullptr);
    const int result = nvrtc.compile(program, option_count, options.data());
    nvrtc.destroy(&program);
    return std::string(nvrtc.error_name(result));
  };
  EXPECT_EQ(compile(kAddStep, 5), "NVRTC_SUCCESS");
  EXPECT_EQ(compile(kAddStep, 4), "NVRTC_ERROR_INVALID_OPTION");
  EXPECT_EQ(compile("__shared__ char all[49153]; all[i] = 0;", 5), "NVRTC_ERROR_COMPILATION");
}

}  // namespace
}  // namespace frit::testing
