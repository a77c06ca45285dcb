// Matmuls by the emulated cuBLAS. Operands are small whole numbers, so every dtype and every order
// of summing gives the exact result.

#include "cuda/emulated.hpp"

namespace frit::testing {
namespace {

using View = std::function<Tensor(const Tensor&)>;

Tensor as_is(const Tensor& x) { return x; }
Tensor transposed(const Tensor& x) { return transpose(x, -1, -2); }

Tensor whole_numbers(const Shape& shape, std::uint64_t seed) {
  return astype(normal(shape, seed) * 2, int32);
}

/// Compares with a matmul of integers on the CPU, and returns the number of cuBLAS's calls.
std::int64_t check(const Shape& a_shape, const View& a_view, const Shape& b_shape,
                   const View& b_view, DType dtype = float32, const char* device = "cuda:0") {
  SCOPED_TRACE(fmt::format("{} @ {} in {}", a_shape, b_shape, dtype));
  const Configuration interpreter({});
  const Tensor a = whole_numbers(a_shape, 1), b = whole_numbers(b_shape, 2);
  const std::int64_t before = machine().matmuls;
  const Tensor found =
      matmul(a_view(on_gpu(astype(a, dtype), device)), b_view(on_gpu(astype(b, dtype), device)));
  expect_same(found, astype(matmul(a_view(a), b_view(b)), dtype));
  return machine().matmuls - before;
}

TEST(Cublas, MultipliesEachFloatInEachLayoutWithOneCall) {
  for (const DType dtype : {float16, bfloat16, float32, float64}) {
    EXPECT_EQ(check({3, 5}, as_is, {5, 7}, as_is, dtype), 1);
    EXPECT_EQ(check({5, 3}, transposed, {5, 7}, as_is, dtype), 1);
    EXPECT_EQ(check({3, 5}, as_is, {7, 5}, transposed, dtype), 1);
    EXPECT_EQ(check({5, 3}, transposed, {7, 5}, transposed, dtype, "cuda:1"), 1);
  }
}

TEST(Cublas, ReadsSlicesWhereTheyLieAndLeavesVectorsToKernels) {
  const View inner = [](const Tensor& x) { return narrow(narrow(x, 0, 1, 4), 1, 3, 4); };
  const View column = [](const Tensor& x) { return narrow(x, 1, 2, 1); };
  const View row = [&](const Tensor& x) { return transposed(column(x)); };
  EXPECT_EQ(check({6, 9}, inner, {7, 8}, inner), 1);
  EXPECT_EQ(check({5}, as_is, {5, 7}, as_is), 0);
  EXPECT_EQ(check({3, 5}, as_is, {5, 4}, column), 0);
  EXPECT_EQ(check({5, 3}, row, {5, 4}, column), 0);
  EXPECT_EQ(check({5, 3}, column, {4, 6}, row), 1);
}

TEST(Cublas, IsNotAskedForEmptyMatmulsOrIntegers) {
  EXPECT_EQ(check({0, 5}, as_is, {5, 7}, as_is), 0);
  EXPECT_EQ(check({3, 0}, as_is, {0, 7}, as_is), 0);
  EXPECT_EQ(check({3, 5}, as_is, {5, 7}, as_is, int32), 0);
}

TEST(Cublas, TakesABatchInAsFewCallsAsItsStridesAllow) {
  const View swapped = [](const Tensor& x) { return transpose(x, 0, 1); };
  const View backwards = [](const Tensor& x) { return x[Slice{.step = -1}]; };
  EXPECT_EQ(check({2, 1, 4, 3, 5}, as_is, {2, 1, 4, 7, 5}, transposed), 1);
  EXPECT_EQ(check({3, 5}, as_is, {2, 4, 5, 7}, as_is), 1);
  EXPECT_EQ(check({6, 1, 3, 5}, as_is, {2, 5, 7}, as_is), 2);
  EXPECT_EQ(check({2, 1, 3, 3, 5}, as_is, {1, 4, 3, 5, 7}, as_is, float64), 6);
  EXPECT_EQ(check({2, 6, 3, 5}, swapped, {6, 2, 5, 7}, as_is, float16), 2);
  EXPECT_EQ(check({4, 3, 5}, backwards, {4, 5, 7}, as_is), 4);
  EXPECT_EQ(check({70'000, 1, 2}, as_is, {70'000, 2, 1}, as_is), 3);
}

TEST(Cublas, GetsExtentsPast32BitsWhole) {
  constexpr std::int64_t kHuge = (std::int64_t{1} << 32) + 5;
  // There is no room for such matrices, so the call is only looked at.
  const Override refusal(machine().matmul_failure, 13);
  const runtime::Matmul huge{float16, {}, 2, 3, kHuge, {kHuge + 1, 1}, {3, 1}};
  expect_error<DeviceError>(
      [&] { gpu_inside("cuda:0").multiply(huge, nullptr, nullptr, nullptr, nullptr); },
      {"cuda:0", "cublasGemmStridedBatchedEx_64", "CUBLAS_STATUS_EXECUTION_FAILED"});
  EXPECT_EQ(machine().last_matmul.k, kHuge);
  EXPECT_EQ(machine().last_matmul.b.leading, kHuge + 1);
}

TEST(Cublas, UsesTf32OnlyOnRequest) {
  const float fine = 1 + 0x1p-20F;
  const Tensor a = on_gpu(full({2, 1}, fine)), b = on_gpu(ones({1, 2}));
  EXPECT_THAT(matmul(a, b).to_vector<float>(), Each(fine));
  const Override request(runtime::settings().tf32, true);
  EXPECT_THAT(matmul(a, b).to_vector<float>(), Each(1));
}

TEST(Cublas, SumsHalvesInFloat32) {
  for (const DType dtype : {float16, bfloat16}) {
    // A sum of ones that is kept as a half stops growing at 2,048 or before.
    const Tensor row = on_gpu(ones({2, 4096}, {.dtype = dtype}));
    expect_same(matmul(row, transposed(row)), full({2, 2}, 4096, {.dtype = dtype}));
  }
}

TEST(Cublas, ReadsAndWritesHalvesWithNoKernelAroundIt) {
  const Tensor x = on_gpu(ones({8, 16}, {.dtype = float16})), w = on_gpu(x);
  const auto loss = [](const Tensor& a, const Tensor& b) { return matmul(a, transposed(b)); };
  const auto [y, pull_back] = vjp(loss, x, w);
  const Stats forward = measure([&, &result = y] { eval(result); });
  EXPECT_EQ(forward.launches, 1);
  EXPECT_LE(forward.bytes_in_use, 8 * 8 * 2 + 64);
  const auto [by_x, by_w] = pull_back(y);
  EXPECT_EQ(measure([a = by_x, b = by_w] { eval(a, b); }).launches, 2);
  expect_same(by_w, full({8, 16}, 128, {.dtype = float16}));
}

TEST(Cublas, RunsInOrderWithKernelsAndWithoutWaiting) {
  const Tensor a = whole_numbers({4, 4}, 1);
  const Tensor there = on_gpu(astype(a, float32));
  const Tensor result = matmul(there + 1, there) + 1;
  eval(result);
  EXPECT_EQ(waiting(0), 3U);
  expect_same(result, astype(matmul(a + 1, a) + 1, float32));
}

TEST(Cublas, LackOfMemoryIsAMemoryError) {
  const Tensor x = on_gpu(ones({2, 2}));
  const Override refusal(machine().matmul_failure, 3);
  expect_error<MemoryError>([&] { eval(matmul(x, x)); }, {"cuda:0", "CUBLAS_STATUS_ALLOC_FAILED"});
}

TEST(Cublas, AGeneratedKernelServesWithoutIt) {
  in_new_process([] {
    const TemporaryFolder folder;
    spoil_library(folder, "libcublas.so.13");
    EXPECT_EQ(check({3, 5}, as_is, {5, 7}, as_is), 0);
    EXPECT_THAT(info(), HasSubstr("cuBLAS: missing ("));
  });
}

TEST(Cublas, GetsBfloat16WidenedOnOlderDevices) {
  in_new_process([] {
    hardware(0).architecture = 75;
    EXPECT_EQ(check({3, 5}, as_is, {5, 7}, as_is, bfloat16), 1);
  });
}

}  // namespace
}  // namespace frit::testing
