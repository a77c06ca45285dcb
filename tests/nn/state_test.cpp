#include "support/support.hpp"

namespace frit {
namespace {

using testing::expect_error;
using testing::expect_same;
using testing::normal;

/// The same function and weights, whatever the order of declaration.
struct Pair : nn::Module {
  Pair(bool is_reversed, bool is_tied) {
    if (!is_reversed) a = &add("a", nn::Linear(3, 3));
    b = &add("b", nn::Linear(3, 3));
    if (is_reversed) a = &add("a", nn::Linear(3, 3));
    int seed = 0;
    for (const nn::Parameter& each : {a->weight, a->bias, b->weight, b->bias})
      each.set(normal(each->shape(), ++seed));
    if (is_tied) b->weight = a->weight;
  }

  void train_with(optim::Optimizer& optimizer) const {
    for (int step = 0; step < 3; ++step)
      optimizer.step(backward(sum(square((*b)(tanh((*a)(normal({4, 3}, 9))))))));
  }

  nn::Linear *a = nullptr, *b = nullptr;
};

void expect_alike(const Pair& model, const Pair& other) {
  for (const auto& [name, value] : model.state_dict())
    expect_same(other.state_dict().at(name), value);
}

TEST(OptimizerState, FindsItsParameterInAReorderedModel) {
  for (const bool is_tied : {false, true}) {
    const Pair saved(false, is_tied);
    Pair resumed(true, is_tied);
    optim::Adam first(saved.parameters(), {.lr = 0.1}), second(resumed.named_parameters());
    saved.train_with(first);
    resumed.load_state_dict(saved.state_dict());
    second.load_state_dict(first.state_dict());
    saved.train_with(first);
    resumed.train_with(second);
    expect_alike(saved, resumed);
  }
}

TEST(OptimizerState, OfOtherParametersIsRefused) {
  const Pair model(false, false);
  const std::vector<nn::Parameter> all = model.parameters();
  optim::Adam other({all[2], all[3]});
  expect_error<ValueError>(
      [&] { other.load_state_dict(optim::Adam({all[0], all[1]}).state_dict()); },
      {"missing: the state of 'b.weight'", "unexpected: the state of 'a.bias'"});
}

TEST(Checkpoint, NamesParametersThatNoModuleListed) {
  const testing::TemporaryFolder folder;
  const std::filesystem::path path = folder.path() / "run.safetensors";
  const Pair saved(false, false);
  Pair resumed(true, false);
  optim::Adam first({saved.a->weight, saved.b->weight});
  optim::Adam second({resumed.b->weight, resumed.a->weight});
  saved.train_with(first);
  nn::save_checkpoint(path, saved, first);
  nn::load_checkpoint(path, resumed, second);
  saved.train_with(first);
  resumed.train_with(second);
  expect_alike(saved, resumed);
}

TEST(Optimizer, AddsUpSmallStepsInAHalfParameter) {
  const nn::Parameter weight(ones({1}, {.dtype = bfloat16}));
  optim::AdamW optimizer({weight}, {.lr = 1e-3, .weight_decay = 0.1});
  for (int step = 0; step < 300; ++step) optimizer.step(backward(sum(weight)));
  EXPECT_NEAR(weight->item<double>(), 0.675, 1.0 / 512);
}

TEST(Optimizer, StartsALateMomentumFromTheWholeGradient) {
  const nn::Parameter weight(zeros({1}));
  optim::SGD optimizer({weight}, {.lr = 1, .dampening = 0.5});
  optim::SGDOptions& options = optimizer.options();
  for (int group = 0; group < 20; ++group)
    optimizer.add_param_group({nn::Parameter(ones({1}))}, {});
  optimizer.step(backward(sum(weight)));
  options.momentum = 0.9;
  optimizer.step(backward(sum(weight)));
  EXPECT_EQ(weight->item<double>(), -2);
}

TEST(Optimizer, RefusesToLeaveAReplacementUntrained) {
  const Pair model(false, false);
  optim::SGD optimizer(model.parameters());
  model.b->weight = model.a->weight;
  model.train_with(optimizer);
  model.b->bias = nn::Parameter(zeros({3}));
  expect_error<ValueError>([&] { model.train_with(optimizer); }, {"replaced 'b.bias'"});
  optimizer.add_param_group({model.b->bias}, {});
  model.train_with(optimizer);
  EXPECT_EQ(optimizer.steps(), 6);
}

TEST(Clipping, DoesNotOverflow) {
  const nn::Parameter weight(zeros({4}));
  Gradients gradients = backward(sum(weight * 1e20));
  EXPECT_FLOAT_EQ(nn::clip_grad_norm(gradients, {weight}, 1).item<float>(), 2e20F);
  expect_same(gradients[weight], asarray({0.5F, 0.5F, 0.5F, 0.5F}));
}

TEST(Module, LoadsBatchNormWithoutItsCount) {
  nn::BatchNorm1d layer(2);
  layer(normal({3, 2}, 1));
  const Tensor value = asarray({3.0F, 4.0F});
  layer.load_state_dict(
      {{"weight", value}, {"bias", value}, {"running_mean", value}, {"running_var", value}});
  expect_same(layer.running_var, value);
  EXPECT_EQ(layer.num_batches_tracked->item<int>(), 1);
}

TEST(Module, RefusesTwoPartsWithOnePath) {
  struct Ambiguous : nn::Module {
    Ambiguous() {
      add("a", nn::Linear(1, 1));
      add_parameter("a.bias", ones({1}));
    }
  };
  expect_error<ValueError>([] { Ambiguous().state_dict(); }, {"path 'a.bias'"});
}

}  // namespace
}  // namespace frit
