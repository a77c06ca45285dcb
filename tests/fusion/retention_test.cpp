#include "support/programs.hpp"
#include "support/support.hpp"
#include "tensor/internals.hpp"

namespace frit::testing {
namespace {

bool is_stored(const Tensor& x) { return tensor::node_of(x).is_computed(); }

TEST(Retention, TemporariesNeverReachMemory) {
  const Tensor a = normal({300, 1000}, 1);
  const Tensor b = normal({300, 1000}, 2);
  float total = 0;
  const Stats stats = measure([&] { total = sum((a - b) * (a - b)).item<float>(); });
  EXPECT_EQ(stats.peak_bytes, sizeof(float));
  EXPECT_EQ(stats.launches, 1);
  EXPECT_NEAR(total, 2 * 300000, 6000);  // The variance of a difference of standard normals is 2.
}

TEST(Retention, ARowKernelAllocatesOnlyItsResult) {
  const Tensor x = normal({64, 512}, 1);
  EXPECT_EQ(measure([&] { eval(softmax_by_hand(x)); }).peak_bytes, 64 * 512 * 4);
}

TEST(Retention, ABackwardKernelRecomputesWhatTheForwardOneDidNotKeep) {
  const Tensor x = track(normal({64, 512}, 1));
  const Tensor weights = normal({64, 512}, 2);
  const Stats stats = measure([&] {
    const Tensor loss = sum(gelu_by_hand(x) * weights);
    eval(loss);
    eval(backward(loss)[x]);
  });
  EXPECT_EQ(stats.launches, 2);
  EXPECT_EQ(stats.peak_bytes, (64 * 512 + 1) * sizeof(float));
}

TEST(Retention, ABlockWithANormKeepsOnlyItsProductAndItsResult) {
  const Tensor x = normal({8, 16, 32, 32}, 1);
  const auto peak = [&](int depth) {
    nn::Sequential model;
    for (int i = 0; i < depth; ++i)
      model.push_back(nn::Sequential(nn::Conv2d(16, 16, 1), nn::BatchNorm2d(16), nn::ReLU()));
    return measure([&] { eval(backward(sum(model(x))).values()); }).peak_bytes;
  };
  EXPECT_LT(peak(6) - peak(2), 9 * x.size() * 4);
}

TEST(Retention, AHeldResultIsStoredOnceItsWorkIsRedone) {
  const Tensor x = normal({100}, 1);
  const Tensor held = exp(x);
  eval(sum(held));
  EXPECT_FALSE(is_stored(held));
  eval(max(held));
  EXPECT_TRUE(is_stored(held));
}

TEST(Retention, AHeldResultIsStoredRatherThanPinItsInputs) {
  const Tensor held = normal({100}, 1) + normal({100}, 2);
  EXPECT_EQ(measure([&] { eval(sum(held)); }).bytes_in_use, -400);
  EXPECT_TRUE(is_stored(held));
}

TEST(Retention, AReductionThatPendingWorkNeedsIsKept) {
  const Tensor x = normal({8, 100}, 1);
  const Tensor centred = x - mean(x, {.axis = 1, .keepdims = true});
  eval(sum(centred * centred, {.axis = 1}));
  EXPECT_THAT(explain(centred), ::testing::Not(::testing::HasSubstr("reduce")));
}

TEST(Retention, StateCarriedThroughALoopGrowsNoGraph) {
  Tensor state = zeros({4, 4});
  for (int step = 0; step < 50; ++step) {
    state = transpose(state + 1, 0, 1);
    EXPECT_EQ(sum(state).item<int>(), 16 * (step + 1));
    EXPECT_LT(std::ranges::count(explain(state), '\n'), 10);
  }
}

TEST(Retention, IntermediatesAreFreedAsThePlanRuns) {
  const Tensor weights = normal({64, 64}, 1);
  Tensor x = normal({64, 64}, 2);
  for (int layer = 0; layer < 20; ++layer) x = tanh(matmul(x, weights));
  EXPECT_LE(measure([&] { eval(x); }).peak_bytes, 2 * 64 * 64 * 4);
}

TEST(Retention, TheOrderOfOperandsDoesNotPileUpResults) {
  const Tensor weights = normal({64, 64}, 1);
  Tensor state = normal({64, 64}, 2);
  for (int step = 0; step < 50; ++step)
    state = tanh(matmul(weights, weights) + matmul(state, weights));
  EXPECT_LE(measure([&] { eval(state); }).peak_bytes, 3 * 64 * 64 * 4);
}

TEST(Retention, ATemporaryOnAMatmulIsNotStoredBesideIt) {
  const Tensor a = normal({64, 64}, 1);
  const auto layer = [&] { return matmul(a, a) + 1; };
  EXPECT_EQ(measure([&] { sum(gelu_by_hand(layer())).item<float>(); }).peak_bytes, 64 * 64 * 4 + 4);
}

TEST(Retention, AFailedEvaluationResumesWhereItStopped) {
  const Tensor a = normal({8, 8}, 1);
  const Tensor result = broadcast_to(sum(matmul(a, a)), {1 << 20}) + 1;
  const Stats first = measure([&] {
    const Configuration limited({});
    runtime::settings().memory_limit = stats().bytes_in_use + 4096;
    expect_error<MemoryError>([&] { eval(result); }, {"4194304", "FRIT_MEMORY_LIMIT"});
  });
  EXPECT_EQ(first.matmuls, 1);
  EXPECT_EQ(measure([&] { eval(result); }).matmuls, 0);
  EXPECT_EQ(result[-1].item<float>(), sum(matmul(a, a)).item<float>() + 1);
}

}  // namespace
}  // namespace frit::testing
