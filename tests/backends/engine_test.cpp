// The CPU's matmul and convolution, against plain loops that add in the documented order.

#include <sys/mman.h>

#include <cmath>
#include <numeric>
#include <random>

#include "backends/cpu/engine/matmul.hpp"
#include "backends/cpu/microkernels/emulated_fma.hpp"
#include "support/support.hpp"

namespace frit::testing {
namespace {

using runtime::VectorUnit;

Tensor turned_in_memory(const Tensor& x) { return matrix_transpose(copy(matrix_transpose(x))); }

/// Calls `check` on each vector unit, each with another number of threads.
void on_each_unit(const std::function<void()>& check) {
  for (const VectorUnit unit : {VectorUnit::kBaseline, VectorUnit::kAvx2, VectorUnit::kAvx512}) {
    const Configuration configuration({.threads = 1 + 3 * static_cast<int>(unit)});
    runtime::settings().widest_unit = unit;
    SCOPED_TRACE(fmt::format("unit {}", static_cast<int>(unit)));
    check();
  }
}

template <typename T>
class BlockedSum {
 public:
  void add(T a, T b) {
    if constexpr (std::is_floating_point_v<T>) {
      chain_ = std::fma(a, b, chain_);
    } else {
      chain_ += a * b;
    }
    if (++count_ % 256 == 0) total_ += std::exchange(chain_, 0);
  }
  T total() const { return total_ + chain_; }

 private:
  T chain_ = 0, total_ = 0;
  int count_ = 0;
};

/// Of (batch, rows, k) and (batch, k, columns).
template <typename T>
Tensor matmul_by_loops(const Tensor& a, const Tensor& b) {
  const std::int64_t rows = a.shape()[1], k = a.shape()[2], columns = b.shape()[2];
  const std::vector<T> left = a.to_vector<T>(), right = b.to_vector<T>();
  std::vector<T> result;
  for (std::int64_t row = 0; row < a.shape()[0] * rows; ++row) {
    for (std::int64_t column = 0; column < columns; ++column) {
      BlockedSum<T> sum;
      const T *x = &left[row * k], *y = &right[row / rows * k * columns + column];
      for (std::int64_t i = 0; i < k; ++i) sum.add(x[i], y[i * columns]);
      result.push_back(sum.total());
    }
  }
  return reshape(asarray(result), {a.shape()[0], rows, columns});
}

/// (batch, rows, k, columns), at the edges of tiles, blocks and pieces, and for each kind of
/// kernel.
const std::vector<Shape> kMatmulSizes{
    {1, 4, 1, 8},       {1, 5, 17, 9},     {2, 7, 385, 31},  {1, 8, 16, 65},    {1, 13, 800, 50},
    {1, 55, 300, 277},  {1, 610, 33, 70},  {1, 9, 3, 3100},  {1, 1, 601, 83},   {1, 3, 259, 1100},
    {1, 130, 270, 2},   {1, 1, 5000, 1},   {1, 5, 9000, 19}, {301, 3, 3, 3},    {45, 7, 9, 2},
    {40, 1, 300, 1},    {3, 100, 20, 100}, {1, 1, 1, 1},     {1, 40, 260, 400}, {1, 1, 2048, 43},
    {1, 7, 1024, 1024}, {2, 300, 4, 3},    {2, 1, 66, 701}};

template <typename T>
void expect_matmuls_in_order(DType dtype, DType stored) {
  for (const Shape& size : kMatmulSizes) {
    SCOPED_TRACE(to_string(size));
    const auto operand = [&](const Shape& shape, int seed) {
      const Tensor x = normal(shape, seed, float64);
      Tensor own = astype(is_integer(dtype) ? astype(x * 1e9, int64) : x, stored);
      eval(own);
      return own;
    };
    const Tensor a = operand({size[0], size[1], size[2]}, 1),
                 b = operand({size[0], size[2], size[3]}, 2);
    const Tensor a_turned = turned_in_memory(a), b_turned = turned_in_memory(b);
    const Tensor expected = matmul_by_loops<T>(astype(a, dtype), astype(b, dtype));
    const auto check = [&](const Tensor& left, const Tensor& right) {
      expect_same(matmul(astype(left, dtype), astype(right, dtype)), expected);
    };
    on_each_unit([&] {
      check(a, b);
      check(a, b_turned);
      check(a_turned, b);
      check(flip(copy(flip(a))), flip(copy(flip(b))));
    });
  }
}

TEST(Engine, Float32MatmulsAddInBlocksOfFmas) { expect_matmuls_in_order<float>(float32, float32); }
TEST(Engine, Float64MatmulsAddInBlocksOfFmas) { expect_matmuls_in_order<double>(float64, float64); }
TEST(Engine, Float16OperandsAreWidenedExactly) { expect_matmuls_in_order<float>(float32, float16); }
TEST(Engine, Bfloat16OperandsAreWidenedExactly) {
  expect_matmuls_in_order<float>(float32, bfloat16);
}
TEST(Engine, IntegerMatmulsWrap) {
  expect_matmuls_in_order<std::uint32_t>(uint32, uint32);
  if (full_run()) expect_matmuls_in_order<std::uint64_t>(uint64, uint64);
}

TEST(Engine, PanelsThatALoopKeepsGiveTheSameSums) {
  for (const Shape& size : std::vector<Shape>{{20, 300, 650}, {5, 601, 37}, {310, 270, 210}}) {
    for (const DType stored : {float32, bfloat16}) {
      SCOPED_TRACE(to_string(size));
      const Tensor rows = normal({3, size[0], size[1]}, 1);
      const Tensor weight = normal({size[1], size[2]}, 2, stored);
      eval(rows, weight);
      const Tensor expected = matmul_by_loops<float>(
          rows, broadcast_to(astype(weight, float32), {3, size[1], size[2]}));
      const auto step = [&](const Tensor& carry, const Tensor& x) {
        return std::pair(carry, matmul(x, astype(weight, float32)));
      };
      on_each_unit([&] { expect_same(scan(step, zeros({}), rows).second, expected); });
    }
  }
}

TEST(Engine, AHalfPrecisionWeightIsNeverWidenedInMemory) {
  const Configuration configuration({});
  const Tensor weight = normal({1024, 1024}, 1, bfloat16);
  for (const std::int64_t rows : {1, 20}) {
    const Tensor x = normal({rows, 1024}, 2);
    const auto forwards_and_backwards = [&] {
      eval(grad(
          [&](const Tensor& own) { return sum(tanh(matmul(own, matrix_transpose(weight)))); })(x));
    };
    EXPECT_LT(measure(forwards_and_backwards).peak_bytes, weight.size());
  }
}

TEST(Engine, ASumThatUnderflowsIsPositiveZeroWithOrWithoutTrailingZeros) {
  const Tensor a = asarray(std::vector{1e-30F, 0.0F}), b = asarray(std::vector{-1e-30F, 0.0F});
  expect_same(matmul(a, b), zeros({}));
  expect_same(matmul(narrow(a, 0, 0, 1), narrow(b, 0, 0, 1)), zeros({}));
}

TEST(Engine, TakesAStrideBeyond32Bits) {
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
                std::as_writable_bytes(std::span(result)).data(), nullptr);
  EXPECT_THAT(result, ::testing::ElementsAre(123, 456));
  munmap(memory, kBytes);
}

struct ConvolutionCase {
  std::int64_t batch, groups, inputs, outputs, side, kernel, stride, padding, dilation;
};

/// The output, and the weight's gradient for a cotangent.
std::array<Tensor, 2> convolve_by_loops(const ConvolutionCase& own, const Tensor& images,
                                        const Tensor& weight, const Tensor& cotangent) {
  const std::vector<float> x = images.to_vector<float>(), w = weight.to_vector<float>();
  const std::vector<float> dy = cotangent.to_vector<float>();
  const std::int64_t side = cotangent.shape()[3], channels = own.groups * own.outputs;
  const std::int64_t taps = own.kernel * own.kernel;
  std::vector<BlockedSum<float>> by_weight(w.size());
  std::vector<float> output;
  for (std::int64_t at = 0; at < cotangent.size(); ++at) {
    const std::int64_t channel = at / side / side % channels, image = at / side / side / channels;
    BlockedSum<float> sum;
    for (std::int64_t term = 0; term < taps * own.inputs; ++term) {
      const std::int64_t tap = term / own.inputs, input = term % own.inputs;
      const std::int64_t row =
          at / side % side * own.stride + tap / own.kernel * own.dilation - own.padding;
      const std::int64_t column =
          at % side * own.stride + tap % own.kernel * own.dilation - own.padding;
      const std::int64_t plane = (image * own.groups + channel / own.outputs) * own.inputs + input;
      const bool is_inside = std::min(row, column) >= 0 && std::max(row, column) < own.side;
      const float value = is_inside ? x[(plane * own.side + row) * own.side + column] : 0;
      const std::int64_t place = (channel * own.inputs + input) * taps + tap;
      sum.add(value, w[place]);
      by_weight[place].add(value, dy[at]);
    }
    output.push_back(sum.total());
  }
  std::vector<float> gradient;
  for (const BlockedSum<float>& each : by_weight) gradient.push_back(each.total());
  return {reshape(asarray(output), cotangent.shape()), reshape(asarray(gradient), weight.shape())};
}

/// The same values in float32, from memory of that dtype that has the channels last.
Tensor stored_as(DType dtype, const Tensor& images) {
  const Tensor stored = copy(moveaxis(astype(images, dtype), 1, -1));
  eval(stored);
  return astype(moveaxis(stored, -1, 1), float32);
}

void expect_convolutions_in_order(DType stored) {
  const std::vector<ConvolutionCase> cases{
      {2, 1, 3, 20, 21, 7, 2, 3, 1}, {1, 1, 70, 37, 7, 3, 1, 1, 1}, {9, 1, 33, 8, 5, 3, 1, 2, 2},
      {2, 3, 5, 6, 9, 2, 3, 1, 1},   {3, 32, 1, 1, 12, 3, 1, 1, 1}, {2, 19, 1, 1, 13, 5, 2, 2, 1},
      {2, 4, 1, 3, 8, 3, 1, 0, 2},   {2, 1, 300, 9, 6, 1, 1, 0, 1}, {1, 1, 2, 1, 4, 2, 1, 5, 1},
      {1, 1, 1, 1, 40, 17, 1, 3, 1}, {1, 2, 1, 1, 18, 17, 1, 2, 1}, {1, 1, 30, 230, 3, 3, 1, 1, 1},
      {3, 1, 5, 16, 19, 3, 1, 1, 1}, {2, 1, 7, 48, 24, 2, 1, 0, 3}};
  for (const ConvolutionCase& own : cases) {
    SCOPED_TRACE(fmt::format("case {}", &own - cases.data()));
    const Tensor x = normal({own.batch, own.groups * own.inputs, own.side, own.side}, 1, stored);
    const Tensor weight = normal({own.groups * own.outputs, own.inputs, own.kernel, own.kernel}, 2);
    const auto convolve = [&](const Tensor& w) {
      return conv2d(stored_as(stored, x), w,
                    {{}, own.stride, own.padding, own.dilation, own.groups});
    };
    const Tensor cotangent = normal(convolve(weight).shape(), 3, stored);
    const std::array expected = convolve_by_loops(own, x, weight, cotangent);
    on_each_unit([&] {
      expect_same(convolve(weight), expected[0]);
      expect_same(std::get<0>(vjp(convolve, weight).second(stored_as(stored, cotangent))),
                  expected[1]);
    });
  }
}

TEST(Engine, ConvolutionsAddOverTapsAndThenChannels) { expect_convolutions_in_order(float32); }
TEST(Engine, HalfPrecisionImagesAreWidenedExactly) {
  expect_convolutions_in_order(bfloat16);
  if (full_run()) expect_convolutions_in_order(float16);
}

TEST(Engine, HalfPrecisionImagesAreNeverWidenedInMemory) {
  const Configuration configuration({});
  const Tensor x = stored_as(bfloat16, normal({8, 64, 64, 64}, 1)),
               weight = normal({2, 64, 3, 3}, 2);
  const auto loss = [&](const Tensor& w) { return sum(square(conv2d(x, w))); };
  EXPECT_LT(measure([&] { eval(grad(loss)(weight)); }).peak_bytes, x.size());
}

TEST(Engine, PaddingTimesAnInfiniteWeightIsNan) {
  Tensor weight = ones({1, 1, 3});
  weight.at({0, 0, 0}) = INFINITY;
  expect_same(conv1d(ones({1, 1, 2}), weight, {.padding = 1}),
              reshape(asarray(std::vector{NAN, INFINITY}), {1, 1, 2}));
}

TEST(Engine, AWeightThatComesAgainIsPackedOnceUntilItChanges) {
  const Configuration configuration({});
  const Tensor x = ones({1, 64, 3, 3});
  Tensor weight = ones({64, 64, 3, 3});
  eval(x, weight);
  const auto first_output = [&] { return conv2d(x, weight).to_vector<float>()[0]; };
  EXPECT_EQ(measure(first_output).bytes_in_use, 0);
  EXPECT_GE(measure(first_output).bytes_in_use, weight.size() * 4);
  EXPECT_LT(measure(first_output).peak_bytes, weight.size());
  weight.at({0, 0, 0, 0}) = 11;
  eval(weight);
  EXPECT_LE(measure([&] { EXPECT_EQ(first_output(), 64 * 9 + 10); }).bytes_in_use,
            -weight.size() * 4);
}

TEST(Engine, ALoopKeepsPanelsWhileItRunsAndIfThereIsRoom) {
  const Configuration configuration({});
  const Tensor start = ones({8, 1024}), weight = full({1024, 1024}, 1.0F / 1024);
  const Tensor stored = copy(weight), steps = zeros({4});
  eval(start, stored, steps);
  const auto run = [&] {
    const auto step = [&](const Tensor& x, const Tensor& own) {
      return std::pair(matmul(x, stored), own);
    };
    expect_same(scan(step, start, steps).first, start);
  };
  run();
  const auto used = measure(run);
  EXPECT_GE(used.peak_bytes, stored.size() * 4);
  EXPECT_EQ(used.bytes_in_use, 0);
  clear_cache();
  runtime::settings().memory_limit = stats().bytes_in_use + stored.size() * 2;
  run();
}

TEST(Engine, PackedWeightsGiveWayWhenMemoryIsWanted) {
  const Tensor x = ones({1, 64, 3, 3}), weight = normal({64, 64, 3, 3}, 1);
  const auto use_twice = [&] { eval(conv2d(x, weight), conv2d(x, weight)); };
  const std::int64_t bytes = weight.size() * 4;
  clear_cache();
  const Configuration configuration({});
  runtime::settings().memory_limit = stats().bytes_in_use + 3 * bytes;
  use_twice();
  EXPECT_LE(measure(clear_cache).bytes_in_use, -bytes);
  use_twice();
  EXPECT_NO_THROW(eval(arange(weight.size() * 5 / 2, {.dtype = float32})));
}

template <typename T>
void expect_emulated_fmas_round_once() {
  using Vector = cpu::VectorOf<T, 16>;
  constexpr int kDigits = std::numeric_limits<T>::digits;
  std::mt19937_64 random(1);
  // Two or three set bits make ties, which are where rounding twice errs.
  const auto draw = [&](int exponent) {
    const auto bit = [&] { return std::ldexp(T(1), -static_cast<int>(random() % kDigits)); };
    const T sign = random() % 2 == 0 ? 1 : -1;
    return sign * std::ldexp(1 + bit() - (random() % 2 == 0 ? bit() : 0), exponent);
  };
  for (int turn = 0; turn < 200'000; ++turn) {
    const int extreme = std::numeric_limits<T>::max_exponent + kDigits / 2;
    const int scale =
        turn % 4 > 0 ? 0
                     : static_cast<int>(random() % 64) - 32 + (turn % 8 == 0 ? extreme : -extreme);
    const T a = draw(scale / 2), b = draw(scale / 2);
    const T c =
        draw(scale + static_cast<int>(random() % (4 * std::uint64_t{kDigits})) - 2 * kDigits);
    const T found = cpu::emulated_fma(a - Vector{}, b - Vector{}, c - Vector{})[0];
    const T expected = std::fma(a, b, c);
    if (found != expected && !(std::isnan(found) && std::isnan(expected)))
      FAIL() << fmt::format("{:a} * {:a} + {:a}", a, b, c);
  }
}

TEST(EmulatedFma, RoundsOnce) {
  expect_emulated_fmas_round_once<float>();
  expect_emulated_fmas_round_once<double>();
}

}  // namespace
}  // namespace frit::testing
