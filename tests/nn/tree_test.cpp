// Walking a model, replacing its children, its outline, and transforms over its named tensors.

#include <array>
#include <map>
#include <sstream>

#include "support/support.hpp"

namespace frit {
namespace {

using ::testing::ElementsAre;
using testing::expect_error;
using testing::expect_same;
using testing::normal;

struct Network : nn::Layer {
  nn::Sequential& body = add("body", nn::Sequential(nn::Linear(2, 3), nn::Tanh()));
  nn::Child<nn::Layer> head = add_replaceable<nn::Layer>("head", nn::Linear(3, 1));

  Tensor forward(const Tensor& x) override { return head(body(x)); }
};

/// Takes a layer in, as an adapter does.
struct Doubled : nn::Layer {
  explicit Doubled(nn::Linear layer) : base(add("base", std::move(layer))) {}
  Tensor forward(const Tensor& x) override { return 2 * base(x); }

  nn::Linear& base;
};

std::vector<std::string> paths_in(const auto& entries) {
  std::vector<std::string> paths;
  for (const auto& [path, value] : entries) paths.push_back(path);
  return paths;
}

TEST(ModuleTree, ListsParentsFirstAndAppliesToChildrenFirst) {
  Network model;
  EXPECT_THAT(paths_in(model.named_modules()), ElementsAre("", "body", "body.0", "body.1", "head"));
  EXPECT_THAT(paths_in(model.named_children()), ElementsAre("body", "head"));
  EXPECT_THAT(model.children(), ElementsAre(&model.body, &*model.head));
  EXPECT_EQ(model.modules()[2], &model.submodule("body.0"));
  std::vector<std::string> visited;
  model.apply([&](nn::Module& each) { visited.push_back(each.class_name()); });
  EXPECT_THAT(visited, ElementsAre("Linear", "Tanh", "Sequential", "Linear", "Network"));
  expect_error<IndexError>([&] { model.submodule("body.2"); }, {"Network", "'body.2'"});
}

TEST(ModuleTree, AReplacementIsCalledAndSaved) {
  Network first;
  first.replace("body.1", nn::ReLU());
  first.replace("head", nn::Identity());
  Network model = std::move(first);
  const Tensor x = normal({4, 2}, 1);
  expect_same(model(x), relu(model.body[0](x)));
  EXPECT_THAT(paths_in(model.state_dict()), ElementsAre("body.0.weight", "body.0.bias"));
}

TEST(ModuleTree, LayersCanBeWrappedDuringAWalk) {
  Network model;
  const Tensor x = normal({4, 2}, 1);
  const Tensor expected = 2 * model.head(tanh(2 * model.body[0](x)));
  optim::SGD optimizer(model.parameters());
  for (const auto& [path, module] : model.named_modules()) {
    if (auto* linear = dynamic_cast<nn::Linear*>(module))
      model.replace(path, Doubled(std::move(*linear)));
  }
  expect_same(model(x), expected);
  EXPECT_EQ(model.named_parameters()[0].first, "body.0.base.weight");
  optimizer.step(backward(sum(model(x))));
}

TEST(ModuleTree, RefusesAReplacementThatTheModelCouldNotUse) {
  Network model;
  expect_error<ValueError>([&] { model.replace("body", nn::Sequential()); },
                           {"'body' by reference", "add_replaceable"});
  expect_error<TypeError>([&] { model.replace("head", nn::Module()); }, {"a Module", "'head'"});
  EXPECT_EQ(model.parameters().size(), 4);
}

TEST(ModuleTree, AReplacedLayerCannotBeCalledAndHasNoTensors) {
  nn::Sequential model;
  nn::LayerNorm& old = model.push_back(nn::LayerNorm(2));
  model.replace("0", nn::RMSNorm(2));
  expect_error<ValueError>([&] { old(ones({2})); }, {"LayerNorm", "replaced"});
  EXPECT_FALSE(old.weight.defined());
}

TEST(ModuleTree, AReplacementIsNotLeftUntrained) {
  Network model;
  optim::SGD optimizer(model.parameters());
  const nn::Linear& head = model.replace("head", nn::Linear(3, 2));
  const Gradients gradients = backward(sum(model(ones({2}))));
  expect_error<ValueError>([&] { optimizer.step(gradients); }, {"replaced 'head.weight'"});
  optimizer.add_param_group(head.parameters(), {});
  optimizer.step(gradients);
  EXPECT_EQ(optimizer.steps(), 1);
}

TEST(ModuleDict, FindsItsModulesByName) {
  nn::ModuleDict<nn::Layer> heads;
  heads.insert("b", nn::Linear(2, 1, {.bias = false}));
  heads.insert("a", nn::ReLU());
  EXPECT_THAT(paths_in(heads.named_children()), ElementsAre("b", "a"));
  EXPECT_THAT(paths_in(heads.state_dict()), ElementsAre("b.weight"));
  EXPECT_EQ(heads.size(), 2);
  EXPECT_TRUE(heads.contains("a") && !heads.contains("c"));
  heads.replace("a", nn::Identity());
  EXPECT_EQ(heads["a"](asarray(-1.0F)).item<float>(), -1);
  expect_error<IndexError>([&] { heads["c"]; }, {"ModuleDict", "'c'"});
  expect_error<ValueError>([&] { heads.insert("a", nn::Tanh()); }, {"'a' already"});
}

TEST(ModuleDict, APathIntoOneOfItsModulesIsNoKey) {
  nn::ModuleDict<nn::Sequential> heads;
  heads.insert("a", nn::Sequential(nn::ReLU()));
  EXPECT_FALSE(heads.contains("a.0"));
  expect_error<IndexError>([&] { heads["a.0"]; }, {"ModuleDict", "'a.0'"});
}

TEST(Containers, ALoopSeesTheCurrentModules) {
  nn::ModuleList<nn::Layer> list;
  nn::ModuleDict<nn::Layer> dict;
  nn::Sequential sequence(nn::ReLU{});
  list.push_back(nn::ReLU());
  dict.insert("0", nn::ReLU());
  for (nn::Module* each : std::array<nn::Module*, 3>{&list, &dict, &sequence})
    each->replace("0", nn::LeakyReLU(2));
  Tensor x = asarray(-1.0F);
  for (const auto& layer : list) x = layer(x);
  for (const auto& [name, layer] : dict) x = layer(x);
  for (const auto& layer : sequence) x = layer(x);
  EXPECT_EQ(x.item<float>(), -8);
}

TEST(Containers, AReplacedRotaryEmbeddingCannotBeCalled) {
  nn::Sequential model;
  const nn::RotaryEmbedding& old = model.push_back(nn::RotaryEmbedding(2));
  model.replace("0", nn::RotaryEmbedding(2, {.base = 10}));
  expect_error<ValueError>([&] { old(ones({3, 2})); }, {"RotaryEmbedding", "replaced"});
}

TEST(NamedTensors, AModelNeedsOnlyAForward) {
  struct Affine : nn::Module {
    nn::Parameter& gain = add_parameter("gain", ones({}));
    Tensor forward(const Tensor& x, double shift) const { return x * gain + shift; }
  };
  nn::ModuleList<Affine> list;
  Affine& model = list.push_back(Affine());
  const Tensor x = asarray(2.0F);
  EXPECT_EQ(nn::functional_call(model, {{"gain", asarray(3.0F)}}, x, 1).item<float>(), 7);
  EXPECT_EQ((*list.begin())(x, 1).item<float>(), 3);
}

// tests/python/nn/test_layer_classes.py expects the same text of `repr`.
TEST(Outline, IsPythonsRepr) {
  nn::ModuleDict<nn::Module> model;
  model.insert("body", nn::Sequential(nn::Conv2d(1, 2, {3, 5}, {.padding = std::nullopt}),
                                      nn::BatchNorm2d(2), nn::MaxPool2d(2), nn::GELU(),
                                      nn::LayerNorm(4), nn::ReLU()));
  model.insert("attention", nn::MultiheadAttention(4, 2));
  std::ostringstream text;
  text << model;
  EXPECT_EQ(text.str(), R"(ModuleDict(
  (body): Sequential(
    (0): Conv2d(in_channels=1, out_channels=2, kernel_size=(3, 5), stride=1, padding='same', dilation=1, groups=1, padding_mode='zeros')
    (1): BatchNorm2d(num_features=2, eps=1e-05, momentum=0.1, track_running_stats=True)
    (2): MaxPool2d(kernel_size=2, padding=0, dilation=1, return_indices=False, ceil_mode=False)
    (3): GELU(approximate='none')
    (4): LayerNorm(normalized_shape=4, eps=1e-05)
    (5): ReLU()
  )
  (attention): MultiheadAttention(
    embed_dim=4, num_heads=2, dropout=0.0, add_zero_attn=False, batch_first=False
    (out_proj): Linear(in_features=4, out_features=4)
  )
))");
}

TEST(NamedTensors, GradientsOfAFunctionalCallAreThoseOfBackward) {
  Network model;
  const Tensor x = normal({4, 2}, 1);
  const auto loss = [&](const TensorDict& weights, const Tensor& input) {
    return sum(nn::functional_call(model, weights, input));
  };
  const TensorDict found = grad(loss)(model.parameter_dict(), x);
  const TensorDict recomputed = grad(checkpoint(loss))(model.parameter_dict(), x);
  const TensorDict by_example =
      vmap(grad(loss), {.in_axes = {std::nullopt, 0}})(model.parameter_dict(), x);
  const Gradients expected = backward(sum(model(x)));
  EXPECT_EQ(found.size(), 4);
  for (const auto& [name, parameter] : model.named_parameters()) {
    expect_same(found.at(name), expected[parameter]);
    expect_same(recomputed.at(name), expected[parameter]);
    const Tensor total = sum(by_example.at(name), {.axis = 0});
    EXPECT_LT(max(abs(total - expected[parameter])).item<double>(), 1e-5) << name;
  }
}

TEST(NamedTensors, VmapRunsAnEnsemble) {
  nn::Linear layer(1, 1, {.bias = false});
  const auto run = [&](const TensorDict& weights) {
    return nn::functional_call(layer, weights, full({1}, 3.0));
  };
  const TensorDict stacked{{"weight", reshape(asarray({1.0F, 2.0F}), {2, 1, 1})}};
  expect_same(vmap(run)(stacked), reshape(asarray({3.0F, 6.0F}), {2, 1}));
}

TEST(NamedTensors, AFunctionalCallRefusesWhatItWouldLose) {
  nn::BatchNorm1d layer(2);
  const Tensor x = normal({4, 2}, 1);
  const auto call = [&](const TensorDict& tensors) { nn::functional_call(layer, tensors, x); };
  expect_error<ValueError>([&] { call({{"wieght", ones({2})}}); },
                           {"no parameter or buffer 'wieght'"});
  expect_error<ValueError>([&] { call({{"weight", ones({3})}}); }, {"weight must have shape (2,)"});
  expect_error<ValueError>([&] { call(layer.state_dict()); }, {"would be lost"});
  layer.bias = layer.weight;
  expect_error<ValueError>([&] { call({{"weight", ones({2})}, {"bias", ones({2})}}); },
                           {"'bias' is tied"});
  call({{"weight", zeros({2})}});
  expect_same(layer.weight, ones({2}));
  EXPECT_EQ(layer.num_batches_tracked->item<int>(), 1);
}

TEST(NamedTensors, TangentsAndCotangentsAreMatchedByName) {
  const auto dict = [](const char* first, float x, const char* second, float y) {
    return TensorDict{{first, asarray(x)}, {second, asarray(y)}};
  };
  const auto f = [](const TensorDict& x) {
    return TensorDict{{"p", 2 * x.at("a")}, {"q", 3 * x.at("b")}};
  };
  const TensorDict primal = dict("a", 1, "b", 1);
  EXPECT_EQ(jvp(f, primal, dict("b", 10, "a", 1)).second.at("q").item<float>(), 30);
  const auto pullback = vjp(f, primal).second;
  EXPECT_EQ(std::get<0>(pullback(dict("q", 10, "p", 1))).at("b").item<float>(), 30);
  expect_error<ValueError>([&] { jvp(f, primal, dict("a", 1, "c", 1)); }, {"jvp", "'c'"});
  expect_error<ValueError>([&] { pullback({{"p", asarray(1.0F)}}); }, {"vjp", "'q'"});
}

TEST(NamedTensors, AMapIsATreeToo) {
  using Map = std::map<std::string, Tensor>;
  const auto f = [](const Map& x, const Tensor& y) { return x.at("a") * x.at("b") * y; };
  const Map x{{"a", asarray(2.0F)}, {"b", asarray(3.0F)}};
  const auto [value, gradients] = value_and_grad(f)(x, asarray(5.0F));
  EXPECT_EQ(value.item<float>(), 30);
  EXPECT_EQ(gradients.at("a").item<float>(), 15);
  expect_error<TypeError>([&] { grad(f, 1)(x, asarray(5.0F)); }, {"is a dict", "{1}"});
}

}  // namespace
}  // namespace frit
