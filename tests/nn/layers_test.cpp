// The C++ forms of layers whose values Python's tests hold against PyTorch's.

#include "support/support.hpp"

namespace frit {
namespace {

using testing::expect_error;
using testing::expect_same;
using testing::normal;

bool is_near(const Tensor& a, const Tensor& b) { return max(abs(a - b)).item<double>() < 1e-5; }

TEST(Layers, ARecurrentLayerIsItsCellInALoop) {
  const nn::LSTM lstm(3, 4);
  nn::LSTMCell cell(3, 4);
  TensorDict weights;
  for (const auto& [name, value] : lstm.state_dict())
    weights.set(name.substr(0, name.size() - 3), value);
  cell.load_state_dict(weights);
  const Tensor x = normal({5, 2, 3}, 1);
  nn::RecurrentState state;
  for (int step = 0; step < 5; ++step) state = cell(x[step], state);
  const nn::Recurred whole = lstm(x);
  EXPECT_TRUE(is_near(whole.output[4], state.h));
  EXPECT_TRUE(is_near(backward(sum(whole.state.c))[lstm.weights(0).weight_hh],
                      backward(sum(state.c))[cell.weight_hh]));
  expect_error<IndexError>([&] { lstm.weights(1); }, {"1"});
}

TEST(Layers, ADecoderSeesNoLaterPositionAndNoPadding) {
  const nn::TransformerOptions options{.dim_feedforward = 16, .dropout = 0, .batch_first = true};
  const nn::TransformerEncoder encoder(8, 2, 2, options);
  const nn::TransformerDecoder decoder(8, 2, 2, options, nn::LayerNorm(8));
  EXPECT_TRUE(decoder.state_dict().contains("layers.1.multihead_attn.in_proj_weight"));
  EXPECT_TRUE(decoder.state_dict().contains("norm.bias"));
  const Tensor source = normal({1, 6, 8}, 1), target = normal({1, 5, 8}, 2);
  const nn::TransformerMasks padding{.key_padding_mask = reshape(arange(6) >= 4, {1, 6})};
  const Tensor whole = decoder(target, encoder(source, padding), {.is_causal = true}, padding);
  const Tensor part =
      decoder(narrow(target, 1, 0, 3), encoder(narrow(source, 1, 0, 4)), {.is_causal = true});
  EXPECT_TRUE(is_near(narrow(whole, 1, 0, 3), part));
}

TEST(Layers, ALossModuleKeepsItsOptionsAndItsWeight) {
  const Tensor logits = normal({3, 2}, 1), labels = testing::longs({0, 1, 1}),
               weight = arange(2) + 1.0;
  const nn::CrossEntropyOptions options{.weight = weight, .reduction = nn::Reduction::kSum};
  const nn::CrossEntropyLoss loss(options);
  expect_same(loss(logits, labels), nn::cross_entropy(logits, labels, options));
  expect_same(loss.state_dict().at("weight"), weight);
}

TEST(Layers, HooksReplaceInputsAndOutputsUntilTheyAreRemoved) {
  nn::Identity layer;
  const nn::HookHandle before =
      layer.register_forward_pre_hook([](nn::Layer&, const Tensor& x) { return x + 1; });
  layer.register_forward_hook([](nn::Layer&, const Tensor& x, const Tensor& y) { return x * y; });
  layer.register_forward_hook([](nn::Layer&, const Tensor&, const Tensor&) { return Tensor(); });
  EXPECT_EQ(layer(asarray(2)).item<int>(), 9);
  before.remove();
  EXPECT_EQ(layer(asarray(2)).item<int>(), 4);
}

TEST(Layers, GradByAModelGivesEachExamplesGradients) {
  nn::Linear model(3, 2);
  const auto loss = [&](const Tensor& x) { return sum(square(model(x))); };
  const Tensor x = normal({4, 3}, 1);
  const TensorDict each = vmap(nn::grad(model, loss))(x);
  EXPECT_TRUE(is_near(each.at("weight")[2], backward(loss(x[2]))[model.weight]));
}

}  // namespace
}  // namespace frit
