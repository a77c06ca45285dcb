// The C++ forms of what Python's tests hold against PyTorch's optimisers and mixed precision.

#include "support/support.hpp"

namespace frit {
namespace {

using testing::expect_same;
using testing::normal;

TEST(Optim, LBFGSFindsTheFloorOfRosenbrocksValley) {
  const nn::Parameter point(zeros({2}, {float64}));
  optim::LBFGS optimizer({point},
                         {.max_iter = 100, .line_search_fn = optim::LineSearch::kStrongWolfe});
  optimizer.step([&] {
    const Tensor x = (*point)[0], y = (*point)[1];
    return square(1 - x) + 100 * square(y - square(x));
  });
  EXPECT_LT(max(abs(point - 1)).item<double>(), 1e-4);
}

TEST(Optim, AnAverageCountsAllUpdatesAlike) {
  nn::Linear model(1, 1);
  optim::AveragedModel average(nn::Linear(1, 1));
  for (const double value : {1.0, 2.0, 6.0}) {
    model.weight.set(full({1, 1}, value));
    average.update_parameters(model);
  }
  EXPECT_EQ(average.module.weight->item<double>(), 3);
}

TEST(Optim, AScalerSkipsAStepThatOverflowsInFloat16) {
  nn::Linear model(4, 4);
  const Tensor before = stop_gradient(model.weight);
  optim::SGD optimizer(model.parameters());
  optim::GradScaler scaler({.init_scale = 1e6, .backoff_factor = 1e-3});
  const auto step = [&] {
    Tensor y;
    {
      const autocast scope(float16);
      y = model(normal({2, 4}, 1));
    }
    EXPECT_EQ(y.dtype(), float16);
    Gradients gradients = backward(scaler.scale(sum(y)));
    EXPECT_EQ(gradients[model.weight].dtype(), float32);
    const bool has_stepped = scaler.step(optimizer, gradients);
    scaler.update();
    return has_stepped;
  };
  EXPECT_FALSE(step());
  expect_same(model.weight, before);
  EXPECT_TRUE(step());
  EXPECT_EQ(scaler.get_scale(), 1000);
}

}  // namespace
}  // namespace frit
