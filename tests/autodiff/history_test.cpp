#include <cmath>
#include <vector>

#include "support/support.hpp"

namespace frit::testing {
namespace {

TEST(History, AGradientBelongsToTheParameterWhateverItsValue) {
  const nn::Parameter a(ones({})), b(ones({}));
  const Gradients gradients = backward(a + b);
  a.set(a * 0.5);
  optim::SGD({a, b}, {.lr = 0.5}).step(gradients);
  EXPECT_EQ(a->item<float>(), 0);
  EXPECT_EQ(gradients[a].item<float>(), 1);
}

TEST(History, KeptLossesKeepOnlyTheirValues) {
  const nn::Parameter weight(eye(64));
  optim::SGD optimizer({weight}, {.lr = 0.01});
  std::vector<Tensor> losses;
  Tensor total = zeros({});
  const auto bytes_after = [&](int steps) {
    for (int step = 0; step < steps; ++step) {
      losses.push_back(mean(tanh(matmul(weight, weight))));
      total += losses.back();
      optimizer.step(backward(losses.back()));
    }
    return stats().bytes_in_use;
  };
  const auto early = bytes_after(10);
  EXPECT_LT(bytes_after(40), early + (weight->size() * 4));
  EXPECT_NEAR(losses[0].item<double>(), std::tanh(1.0) / 64, 1e-7);
  expect_error<ValueError>([&] { backward(losses[0]); }, {"earlier step", "stop_gradient"});
}

TEST(History, TwoLossesShareAForwardPass) {
  const Tensor w = track(asarray(3.0)), shared = w * w;
  EXPECT_EQ(backward(shared * 2)[w].item<double>(), 12);
  EXPECT_EQ(backward(shared * shared)[w].item<double>(), 108);
}

TEST(History, AHalfPrecisionGradientIsSummedInFloat32) {
  const Tensor w = track(ones({}, {.dtype = bfloat16}));
  Tensor loss = zeros({});
  for (int use = 0; use < 600; ++use) loss += w;
  EXPECT_EQ(backward(loss)[w].item<float>(), 600);
}

TEST(History, ATrackedTensorIsNotExported) {
  expect_error<BufferError>([] { to_dlpack(track(ones({2}))); }, {"stop_gradient"});
}

}  // namespace
}  // namespace frit::testing
