#include "support/support.hpp"

namespace frit {
namespace {

using ::testing::ElementsAre;
using testing::expect_error;
using testing::expect_same;
using testing::normal;

struct Model : nn::Module {
  nn::Embedding& table = add("table", nn::Embedding(5, 4));
  nn::Sequential& body = add(
      "body", nn::Sequential(nn::Linear(4, 4, {.bias = false}), nn::BatchNorm1d(4), nn::ReLU()));
  nn::Linear& head = add("head", nn::Linear(4, 5));
  nn::Parameter& gain = add_parameter("gain", ones({5}));
  nn::Buffer& scratch = add_buffer("scratch", nn::Buffer(zeros({2}), false));

  Tensor operator()(const Tensor& tokens) const { return head(body(table(tokens))) * gain; }
};

std::vector<std::string> names_of(const auto& entries) {
  std::vector<std::string> names;
  names.reserve(entries.size());
  for (const auto& [name, value] : entries) names.push_back(name);
  return names;
}

TEST(Module, NamesItsStateAsPyTorchDoes) {
  const Model model;
  EXPECT_THAT(names_of(model.state_dict()),
              ElementsAre("gain", "table.weight", "body.0.weight", "body.1.weight", "body.1.bias",
                          "body.1.running_mean", "body.1.running_var", "body.1.num_batches_tracked",
                          "head.weight", "head.bias"));
  EXPECT_EQ(model.parameters().size(), 7);
  EXPECT_EQ(model.named_buffers().size(), 4);
}

TEST(Module, KeepsItsMembersWhenMoved) {
  auto first = std::make_unique<Model>();
  const Tensor before = (*first)(asarray({1, 2, 3}));
  const Model second = std::move(*first);
  first = nullptr;
  expect_same(second(asarray({1, 2, 3})), before);
}

TEST(Module, TiesByAssignment) {
  Model model;
  model.head.weight = model.table.weight;
  EXPECT_EQ(model.parameters().size(), 6);
  TensorDict state;
  for (const auto& [name, value] : model.state_dict()) {
    if (name != "head.weight") state.set(name, ones_like(value));
  }
  model.load_state_dict(state);
  expect_same(model.head.weight, ones({5, 4}));
}

TEST(Module, ListsEveryFaultOfAStateAndLoadsNothing) {
  nn::Linear layer(2, 3);
  const Tensor bias = layer.bias;
  expect_error<ValueError>(
      [&] { layer.load_state_dict({{"bias", zeros({4})}, {"a", zeros({})}, {"b", zeros({})}}); },
      {"missing: weight", "unexpected: a", "unexpected: b", "bias has shape (4,), not (3,)"});
  const Tensor broken = take(normal({3, 2}, 1), arange(3) + 1, {.axis = 0});
  expect_error<IndexError>(
      [&] { layer.load_state_dict({{"bias", zeros({3})}, {"weight", broken}}); }, {"index 3"});
  expect_same(layer.bias, bias);
}

TEST(Module, ConvertsFloatsAlone) {
  Model model;
  model.to(bfloat16);
  for (const auto& [name, value] : model.state_dict())
    EXPECT_EQ(value.dtype(), name.ends_with("tracked") ? int64 : bfloat16) << name;
  EXPECT_EQ(model(asarray({0, 1})).dtype(), bfloat16);
  expect_error<TypeError>([&] { model.to(int32); }, {"floating-point"});
}

TEST(Module, PassesItsModeDown) {
  Model model;
  model.eval();
  EXPECT_FALSE(model.body[1].training());
  model(asarray({0, 1}));
  EXPECT_EQ(model.state_dict().at("body.1.num_batches_tracked").item<int>(), 0);
  model.train();
  model(asarray({0, 1}));
  EXPECT_EQ(model.state_dict().at("body.1.num_batches_tracked").item<int>(), 1);
}

TEST(Module, RefusesANameTwice) {
  struct Twice : nn::Module {
    Twice() {
      add("a", nn::ReLU());
      add_parameter("a", ones({1}));
    }
  };
  expect_error<ValueError>([] { Twice(); }, {"'a' already"});
}

TEST(Parameter, StandsForItsTensor) {
  const nn::Parameter weight(asarray({1.0F, 2.0F}));
  expect_same(backward(sum(weight * weight + exp(0 * weight)))[weight], asarray({2.0F, 4.0F}));
  weight.set_requires_grad(false);
  expect_error<ValueError>([&] { backward(sum(weight)); }, {"no tracked tensor"});
  expect_error<ValueError>([&] { weight.set(ones({3})); }, {"(2,)", "(3,)"});
}

// Python's layers, which are checked against PyTorch's, call the same functions.
TEST(Layers, PassTheirOptionsOn) {
  const Tensor x = normal({2, 4, 5, 6}, 1);
  nn::Conv2d conv(4, 6, {3, 2},
                  {.stride = 2, .padding = Spatial{1, 0}, .dilation = {1, 2}, .groups = 2});
  expect_same(conv(x), conv2d(x, conv.weight, {*conv.bias, 2, {1, 0}, {1, 2}, 2}));
  nn::ConvTranspose2d back(4, 2, 3,
                           {.stride = 3, .padding = 1, .output_padding = 2, .dilation = 2});
  expect_same(back(x), conv_transpose2d(x, back.weight, {*back.bias, 3, 1, 2, 1, 2}));
  EXPECT_EQ(nn::Conv1d(5, 2, 4, {.padding = std::nullopt})(x[0]).shape(), (Shape{4, 2, 6}));
  expect_same(nn::LayerNorm({5, 6}, {.eps = 0.5})(x), nn::layer_norm(x, {5, 6}, {.eps = 0.5}));
  expect_same(nn::RMSNorm(6, {.eps = 0.5})(x), nn::rms_norm(x, {6}, {}, 0.5));
  expect_same(nn::GroupNorm(2, 4, {.eps = 0.5})(x), nn::group_norm(x, 2, {.eps = 0.5}));
  expect_same(nn::Sequential(nn::GELU(), nn::SiLU(), nn::Tanh(), nn::LeakyReLU(0.5), nn::Sigmoid(),
                             nn::Identity(), nn::AdaptiveAvgPool2d(1), nn::Flatten())(x),
              mean(sigmoid(leaky_relu(tanh(silu(gelu(x))), 0.5)), {.axis = {2, 3}}));
}

TEST(Containers, AnIndexPastTheEndIsAnIndexError) {
  const nn::Sequential layers(nn::Linear(2, 2));
  expect_error<IndexError>([&] { layers[1]; }, {"Sequential", "index 1", "size 1"});
  expect_error<IndexError>([] { nn::ModuleList<nn::Linear>()[0]; }, {"ModuleList", "size 0"});
  expect_error<IndexError>([&] { optim::SGD(layers.parameters()).options(2); }, {"SGD", "index 2"});
}

TEST(MultiheadAttention, WithOneHeadIsAttentionBetweenItsProjections) {
  nn::MultiheadAttention layer(4, 1, {.dropout = 0.5, .bias = false, .batch_first = true});
  layer.eval();
  const Tensor x = normal({2, 3, 4}, 1);
  const std::vector<Tensor> parts = split(nn::linear(x, layer.in_proj_weight), 3, {.axis = -1});
  const Tensor expected = layer.out_proj(
      nn::scaled_dot_product_attention(parts[0], parts[1], parts[2], {.is_causal = true}));
  EXPECT_LT(max(abs(layer(x, x, x, {.is_causal = true}).output - expected)).item<double>(), 1e-6);
}

}  // namespace
}  // namespace frit
