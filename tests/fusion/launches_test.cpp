#include "support/programs.hpp"
#include "support/support.hpp"

namespace frit::testing {
namespace {

using ::testing::HasSubstr;

std::int64_t launches(const std::function<Tensor()>& program) {
  return measure([&] { eval(program()); }).launches;
}

class Launches : public ::testing::TestWithParam<Shape> {
 protected:
  Tensor x_ = normal(GetParam(), 1);
  Tensor y_ = normal(GetParam(), 2);
  Tensor row_ = normal({GetParam().back()}, 3);
};

INSTANTIATE_TEST_SUITE_P(Shapes, Launches,
                         ::testing::Values(Shape{8, 512}, Shape{37, 10}, Shape{50, 3},
                                           Shape{2, 3, 100}, Shape{100000}));

TEST_P(Launches, SoftmaxIsOne) {
  EXPECT_EQ(launches([&] { return softmax_by_hand(x_); }), 1);
}
TEST_P(Launches, SoftmaxOverTheFirstAxisIsOne) {
  EXPECT_EQ(launches([&] { return softmax_by_hand(x_, 0); }), 1);
}
TEST_P(Launches, LayerNormIsOne) {
  EXPECT_EQ(launches([&] { return layer_norm(x_, row_, row_); }), 1);
}
TEST_P(Launches, NormalisingOverTheFirstAxisIsOne) {
  const ReduceOptions columns{.axis = 0, .keepdims = true};
  EXPECT_EQ(launches([&] {
              const Tensor centred = x_ - mean(x_, columns);
              return centred / sqrt(mean(centred * centred, columns) + 1e-5);
            }),
            1);
}
TEST_P(Launches, GeluIsOne) {
  EXPECT_EQ(launches([&] { return gelu_by_hand(x_); }), 1);
}
TEST_P(Launches, SquaredErrorIsOne) {
  EXPECT_EQ(launches([&] { return sum((x_ - y_) * (x_ - y_)); }), 1);
}
TEST_P(Launches, ArgmaxIsOne) {
  EXPECT_EQ(launches([&] { return argmax(x_, {.axis = -1}); }), 1);
}

TEST_P(Launches, AdamWithThreeOutputsIsOne) {
  Tensor p = x_;
  Tensor m = normal(GetParam(), 4);
  Tensor v = normal(GetParam(), 5);
  const Stats step = measure([&] {
    m = 0.9 * m + 0.1 * y_;
    v = 0.999 * v + 0.001 * y_ * y_;
    p = p - 1e-3 * m / (sqrt(v) + 1e-8);
    eval(p, m, v);
  });
  EXPECT_EQ(step.launches, 1);
}

TEST_P(Launches, ReductionsOfTwoTensorsShareTheKernelThatUsesThem) {
  const ReduceOptions rows{.axis = -1, .keepdims = true};
  EXPECT_EQ(launches([&] { return mean((x_ - mean(x_, rows)) * (y_ - mean(y_, rows)), rows); }), 1);
}

TEST_P(Launches, GradientsFuseWithTheirForwardPass) {
  EXPECT_EQ(launches([&] {
              return grad([&](const Tensor& x) { return sum(softmax_by_hand(x) * y_); })(x_);
            }),
            1);
  EXPECT_EQ(
      launches([&] { return grad([](const Tensor& x) { return sum(gelu_by_hand(x)); })(x_); }), 1);
}

TEST(Views, CostNoLaunch) {
  const Tensor x = normal({6, 8}, 1);
  EXPECT_EQ(launches([&] { return reshape(transpose(x, 0, 1)[Slice{.step = 2}], {2, 2, 6}); }), 0);
  EXPECT_EQ(launches([&] { return transpose(x + 1, 0, 1); }), 1);
  EXPECT_EQ(launches([&] { return reshape(exp(x), {8, 6})[Slice{.step = -1}] * 2; }), 1);
}

TEST(Views, OneThatAnotherNeedsCopiedCanBeAskedForToo) {
  const Tensor transposed = matrix_transpose(reshape(arange(6), {2, 3}));
  const Tensor flat = reshape(transposed, {6});
  eval(transposed, flat);
  EXPECT_EQ(transposed.to_vector<int>(), (std::vector{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(flat.to_vector<int>(), transposed.to_vector<int>());
}

TEST(Views, AFewElementsOfAHugeResultAreComputedAlone) {
  const Tensor huge = arange(std::int64_t{1} << 50) * 2;
  EXPECT_EQ(huge[-1].item<std::int64_t>(), (std::int64_t{1} << 51) - 2);
  EXPECT_EQ(huge[std::size_t{3}].item<int>(), 6);
  EXPECT_EQ(sum(huge[Slice{0, 4}] + 1).item<int>(), 16);
}

TEST(Fusion, ACostlyWeightPerRowOfAWholeReductionIsRight) {
  const Tensor x = reshape(asarray({1.0, 3.0, 5.0, 7.0}), {2, 2});
  const Tensor weights = reshape(asarray({3.0, 1.0}), {2, 1}) / 8;
  const Tensor centred = x - sum(x * weights);
  EXPECT_EQ(sum(weights * centred * centred).item<double>(), 4);
}

TEST(Fusion, AResultThatIgnoresItsReductionIsStillWritten) {
  const Tensor x = reshape(arange(200), {10, 20});
  eval(x);
  expect_same(isfinite(sum(x, {.axis = 0})), full({20}, true));
  expect_same(isfinite(sum(x, {.axis = 1})), full({10}, true));
}

TEST(Fusion, TransposedMatmulOperandsAreNotCopied) {
  const Tensor a = normal({16, 8}, 1);
  EXPECT_EQ(launches([&] { return matmul(matrix_transpose(a), a); }), 1);
}

TEST(Fusion, WithoutItEachOperationIsALaunch) {
  const Tensor x = normal({4, 16}, 1);
  const Configuration unfused({.fuse = false});
  EXPECT_EQ(launches([&] { return softmax_by_hand(x); }), 5);
}

TEST(Fusion, LongProgramsAreSplitAndStayRight) {
  std::vector<Tensor> terms;
  for (int i = 0; i < 100; ++i) terms.push_back(asarray(std::vector<int>{i, 1}));
  Tensor total = terms[0];
  for (std::size_t i = 1; i < terms.size(); ++i) total += terms[i];
  const std::int64_t count = launches([&] { return total; });
  EXPECT_GE(count, 4);  // A kernel has at most 30 operands.
  EXPECT_LE(count, 6);
  EXPECT_EQ(total.to_vector<int>(), (std::vector<int>{4950, 100}));
}

TEST(Compilations, ANewScalarOrBatchSizeCausesNone) {
  const Tensor weights = normal({32, 32}, 1);
  const Tensor row = normal({32}, 2);
  const auto step = [&](std::int64_t batch, double rate) {
    const Tensor x = normal({batch, 32}, 3);
    return measure([&] {
      const auto loss = [&](const Tensor& w) {
        return mean(square(softmax_by_hand(layer_norm(matmul(x, w), row, row)) * rate));
      };
      eval(weights - rate * grad(loss)(weights), sum(x * rate, {.axis = 0}));
    });
  };
  const Configuration compiled({.jit = runtime::Jit::kAlways});
  EXPECT_GT(step(8, 0.5).compilations, 0);
  for (const std::int64_t batch : {2, 5, 32, 33, 100, 5000}) {
    const Stats stats = step(batch, static_cast<double>(batch) - 4);
    EXPECT_EQ(stats.compilations, 0) << "batch " << batch;
    EXPECT_EQ(stats.native_compilations, 0) << "batch " << batch;
  }
}

TEST(Explain, ListsTheStepsAndRunsNothing) {
  const Tensor x = normal({4, 16}, 1);
  const Tensor y = softmax_by_hand(x * 2.5);
  std::string text;
  const Stats stats = measure([&] { text = explain(y); });
  EXPECT_EQ(stats.launches + stats.compilations, 0);
  EXPECT_THAT(text, ::testing::StartsWith("step 1: row kernel over (4,), reducing (16,)\n"));
  EXPECT_THAT(text, HasSubstr("scalar 2.5"));
  EXPECT_THAT(text, HasSubstr("reduce_max("));
  EXPECT_THAT(text, ::testing::Not(HasSubstr("step 2")));
  eval(y);
  EXPECT_EQ(explain(y), "nothing to run\n");
}

}  // namespace
}  // namespace frit::testing
