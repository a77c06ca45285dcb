#include <sys/mman.h>

#include <numeric>

#include "backends/cpu/matmul.hpp"
#include "support/support.hpp"

namespace frit::testing {
namespace {

using runtime::VectorUnit;

Tensor turned_in_memory(const Tensor& x) { return matrix_transpose(copy(matrix_transpose(x))); }

// Small whole numbers make every order of additions exact.
TEST(BlockedMatmul, IsRightAtEveryEdgeOfTilesAndBlocks) {
  const std::vector<Shape> sizes{{4, 1, 8},     {5, 17, 9},     {7, 385, 31},   {8, 16, 65},
                                 {13, 800, 50}, {55, 400, 277}, {151, 33, 130}, {9, 3, 3100}};
  for (const Shape& size : sizes) {
    const Tensor a = astype(normal({size[0], size[1]}, 1) * 4, int32);
    const Tensor b = astype(normal({size[1], size[2]}, 2) * 4, int32);
    const Tensor expected = matmul(a, b);
    eval(expected);
    for (const VectorUnit unit : {VectorUnit::kBaseline, VectorUnit::kAvx2, VectorUnit::kAvx512}) {
      const Configuration configuration({.threads = 1 + static_cast<int>(unit)});
      runtime::settings().widest_unit = unit;
      for (const DType dtype : {float32, float64}) {
        const Tensor left = astype(a, dtype), right = astype(b, dtype);
        SCOPED_TRACE(to_string(size));
        expect_same(astype(matmul(left, right), int32), expected);
        expect_same(astype(matmul(turned_in_memory(left), turned_in_memory(right)), int32),
                    expected);
      }
    }
  }
}

TEST(BlockedMatmul, ARowsBitsDependOnNeitherThreadsLayoutNorOtherRows) {
  const Tensor a = normal({70, 500}, 1), b = normal({500, 90}, 2);
  const Tensor expected = matmul(a, b);
  eval(expected);
  for (const int threads : {1, 3, 4}) {
    const Configuration configuration({.threads = threads});
    expect_same(matmul(turned_in_memory(a), turned_in_memory(b)), expected);
    expect_same(matmul(narrow(a, 0, 11, 5), b), narrow(expected, 0, 11, 5));
  }
}

TEST(BlockedMatmul, TakesAMatrixVectorProductWhoseStrideIsTooLargeForCblas) {
  constexpr std::int64_t kStride = (std::int64_t{1} << 31) + 5;
  constexpr std::size_t kBytes = (kStride + 3) * sizeof(double);
  void* const memory = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) GTEST_SKIP() << "the system refuses 16 GiB of addresses";
  auto* const left = static_cast<double*>(memory);
  std::iota(left, left + 3, 1);
  std::iota(left + kStride, left + kStride + 3, 4);
  const std::array<double, 3> right{100, 10, 1};
  std::array<double, 2> result{};
  cpu::multiply({float64, {}, 2, 1, 3, {kStride, 1}, {1, 1}}, static_cast<std::byte*>(memory),
                std::as_bytes(std::span(right)).data(),
                std::as_writable_bytes(std::span(result)).data());
  EXPECT_THAT(result, ::testing::ElementsAre(123, 456));
  munmap(memory, kBytes);
}

}  // namespace
}  // namespace frit::testing
