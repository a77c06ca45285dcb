#include "graph/walk.hpp"
#include "support/programs.hpp"
#include "support/support.hpp"
#include "tensor/internals.hpp"

namespace frit::testing {
namespace {

enum class Reading : std::uint8_t { kBeforeBackward, kAfterUpdate, kNever };

std::int64_t graph_size(const std::vector<Tensor>& roots) {
  graph::Walk walk;
  const std::lock_guard lock(graph::graph_mutex());
  for (const Tensor& root : roots) walk.add(tensor::node_of(root));
  return walk.size();
}

/// Two layers, trained with momentum.
class Training : public ::testing::TestWithParam<Reading> {
 protected:
  Tensor loss_of(const std::vector<Tensor>& p) const {
    const Tensor hidden = gelu(layer_norm(matmul(inputs_, p[0]), p[2], p[3]));
    return -mean(targets_ * log(softmax_by_hand(matmul(hidden, p[1]))));
  }

  /// The momentum is never evaluated by name. Returns the size of the graph before evaluation.
  std::int64_t step(bool with_transform) {
    Tensor loss;
    std::vector<Tensor> gradients;
    if (with_transform) {
      std::tie(loss, gradients) =
          value_and_grad([&](const std::vector<Tensor>& p) { return loss_of(p); })(parameters_);
      read_if(Reading::kBeforeBackward, loss);
    } else {
      for (Tensor& parameter : parameters_) parameter = track(parameter);
      loss = loss_of(parameters_);
      read_if(Reading::kBeforeBackward, loss);
      const Gradients found = backward(loss);
      for (const Tensor& parameter : parameters_) gradients.push_back(found[parameter]);
    }
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      momentum_[i] = 0.9 * momentum_[i] + gradients[i];
      parameters_[i] = stop_gradient(parameters_[i] - 0.5 * momentum_[i]);
    }
    const std::int64_t size = graph_size(parameters_);
    eval(parameters_);
    read_if(Reading::kAfterUpdate, loss);
    return size;
  }

  static void read_if(Reading moment, const Tensor& loss) {
    if (GetParam() == moment) {
      EXPECT_GT(loss.item<float>(), 0);
    }
  }

  Tensor inputs_ = normal({24, 10}, 1);
  Tensor targets_ = astype(reshape(arange(24), {24, 1}) % 9 == arange(9), float32);
  std::vector<Tensor> parameters_{normal({10, 16}, 2), normal({16, 9}, 3), normal({16}, 4),
                                  normal({16}, 5)};
  std::vector<Tensor> momentum_{4, zeros({})};
};

INSTANTIATE_TEST_SUITE_P(LossIsRead, Training,
                         ::testing::Values(Reading::kBeforeBackward, Reading::kAfterUpdate,
                                           Reading::kNever));

TEST_P(Training, AStepRunsFiveMatmulsAndNothingGrows) {
  const float initial_loss = loss_of(parameters_).item<float>();
  for (const bool with_transform : {false, true}) {
    std::int64_t settled_size = 0;
    for (int number = 0; number < 20; ++number) {
      std::int64_t size = 0;
      const Stats stats = measure([&] { size = step(with_transform); });
      // Two forward, one for each weight's gradient, and one for the hidden layer's.
      EXPECT_EQ(stats.matmuls, 5) << "step " << number;
      if (number <= 4) {
        settled_size = size;
        continue;
      }
      EXPECT_EQ(size, settled_size) << "step " << number;
      EXPECT_EQ(stats.bytes_in_use, 0) << "step " << number;
      EXPECT_EQ(stats.compilations, 0) << "step " << number;
    }
  }
  EXPECT_LT(loss_of(parameters_).item<float>(), initial_loss / 4);
}

}  // namespace
}  // namespace frit::testing
