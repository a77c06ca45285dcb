// Convolutions by the emulated cuDNN. Operands are small whole numbers, so every dtype and every
// order of summing gives the exact result.

#include "cuda/emulated.hpp"

namespace frit::testing {
namespace {

using Convolve = std::function<Tensor(const Tensor&, const Tensor&)>;

Tensor whole_numbers(const Shape& shape, std::uint64_t seed, DType dtype) {
  return astype(astype(normal(shape, seed) * 1.5, int32), dtype);
}

Tensor grouped(const Tensor& x, const Tensor& weight) {
  return conv2d(x, weight, {.stride = {2, 3}, .padding = {1, 2}, .dilation = {1, 2}, .groups = 2});
}

/// Compares with the CPU, and returns the number of cuDNN's calls.
std::int64_t check(const Convolve& convolve, const Shape& x_shape, const Shape& weight_shape,
                   DType dtype = float32, const char* device = "cuda:0") {
  const Configuration interpreter({});
  const Tensor x = whole_numbers(x_shape, 1, dtype), weight = whole_numbers(weight_shape, 2, dtype);
  const std::int64_t before = machine().convolutions;
  // The sum of -0 alone is the library's own affair.
  const auto on_cpu = [](const Tensor& result) { return result.to_device("cpu") + 0; };
  expect_same(on_cpu(convolve(on_gpu(x, device), on_gpu(weight, device))),
              on_cpu(convolve(x, weight)));
  return machine().convolutions - before;
}

std::int64_t check_grouped(const Convolve& convolve, DType dtype = float32) {
  return check(convolve, {2, 4, 6, 9}, {6, 2, 3, 2}, dtype);
}

TEST(Cudnn, ConvolvesEachFloatWithOneCall) {
  for (const DType dtype : {float16, bfloat16, float32, float64})
    EXPECT_EQ(check_grouped(grouped, dtype), 1) << name_of(dtype);
  const Convolve sequences = [](const Tensor& x, const Tensor& w) { return conv1d(x, w); };
  EXPECT_EQ(check(sequences, {3, 7}, {2, 3, 4}, float32, "cuda:1"), 1);
}

TEST(Cudnn, GivesBothGradients) {
  for (const bool by_weight : {false, true}) {
    const Convolve derivative = [&](const Tensor& x, const Tensor& weight) {
      const Tensor a = track(x), b = track(weight), y = grouped(a, b);
      const Tensor cotangent = whole_numbers(y.shape(), 3, float32);
      return backward(sum(y.to_device("cpu") * cotangent))[by_weight ? b : a];
    };
    EXPECT_EQ(check_grouped(derivative), 1);
  }
}

TEST(Cudnn, TakesSlicesThatStartAnywhere) {
  const Convolve of_slices = [](const Tensor& x, const Tensor& weight) {
    return conv1d(x[Slice{1}], weight[Slice{1}]);
  };
  EXPECT_EQ(check(of_slices, {3, 3, 5}, {3, 3, 3}, float16), 1);
}

TEST(Cudnn, IsNotAskedForWhatItCannotDo) {
  const auto transposed = [](int output_padding) -> Convolve {
    return [=](const Tensor& x, const Tensor& weight) {
      return conv_transpose1d(x, weight,
                              {.stride = 2, .output_padding = output_padding, .dilation = 3});
    };
  };
  EXPECT_EQ(check(transposed(1), {1, 2, 4}, {2, 3, 2}), 1);
  // It cannot pad the output that much, but it takes the one phase as a convolution.
  EXPECT_EQ(check(transposed(2), {1, 2, 4}, {2, 3, 2}), 1);
  EXPECT_EQ(check(transposed(1), {0, 2, 4}, {2, 3, 2}, float16), 0);
}

TEST(Cudnn, UsesTf32OnlyOnRequest) {
  const float fine = 1 + 0x1p-20F;
  const Tensor x = on_gpu(full({1, 1, 2}, fine)), weight = on_gpu(ones({1, 1, 1}));
  EXPECT_THAT(conv1d(x, weight).to_vector<float>(), Each(fine));
  const Override request(runtime::settings().tf32, true);
  EXPECT_THAT(conv1d(x, weight).to_vector<float>(), Each(1));
}

TEST(Cudnn, RunsInOrderWithKernelsAndWithoutWaiting) {
  const Tensor x = on_gpu(reshape(asarray({1.0F, 1.0F, 1.0F, 1.0F}), {1, 1, 4}));
  const Tensor result = conv1d(x + 1, x) + 1;
  eval(result);
  EXPECT_EQ(waiting(0), 3U);
  EXPECT_EQ(result.item<float>(), 9);
}

TEST(Cudnn, FailuresNameTheDeviceAndTheCall) {
  const Tensor x = on_gpu(ones({1, 1, 2}));
  Override refusal(machine().convolution_failure, 4004);
  expect_error<MemoryError>([&] { eval(conv1d(x, x)); }, {"cuda:0", "ALLOCATION_FAILED"});
  machine().convolution_failure = 5000;
  expect_error<DeviceError>([&] { eval(conv1d(x, x)); }, {"cuda:0", "cudnnBackendExecute"});
}

TEST(Cudnn, IsPassedOverIfItHasNoReproducibleEngine) {
  const Override lack(machine().lacks_sound_engine, true);
  EXPECT_EQ(check(grouped, {3, 4, 6, 9}, {6, 2, 3, 2}), 0);
}

TEST(Cudnn, AMatmulServesWithoutIt) {
  in_new_process([] {
    const TemporaryFolder folder;
    spoil_library(folder, "libcudnn.so.9");
    EXPECT_EQ(check_grouped(grouped), 0);
    EXPECT_THAT(info(), HasSubstr("cuDNN: missing ("));
  });
}

TEST(Cudnn, AMatmulServesIfItCannotStart) {
  in_new_process([] {
    machine().cudnn_cannot_start = true;
    EXPECT_EQ(check_grouped(grouped), 0);
  });
}

TEST(Cudnn, GetsBfloat16WidenedOnOlderDevices) {
  in_new_process([] {
    hardware(0).architecture = 75;
    EXPECT_EQ(check_grouped(grouped, bfloat16), 1);
  });
}

TEST(Planning, ChoosesTheLibraryWhenItRunsAndNotAtTheCall) {
  const Tensor x = normal({1, 2, 5, 5}, 1), weight = normal({3, 2, 2, 2}, 2);
  const Tensor pending = conv2d(x.to_device("cuda:0"), weight.to_device("cuda:0"));
  EXPECT_THAT(explain({pending}), ::testing::HasSubstr("cuDNN"));
  const Configuration without({.libraries = false});
  EXPECT_THAT(explain({pending}), ::testing::Not(::testing::HasSubstr("cuDNN")));
  expect_same(pending.to_device("cpu"), conv2d(x, weight));
}

}  // namespace
}  // namespace frit::testing
