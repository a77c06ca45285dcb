#include "support/support.hpp"

namespace frit {
namespace {

/// It holds its layers by reference, and uses its table for the output as well.
struct TiedDecoder : nn::Layer {
  nn::Embedding& table = add("table", nn::Embedding(12, 32));
  nn::Linear& up = add("up", nn::Linear(32, 20));
  nn::Linear& down = add("down", nn::Linear(20, 32));

  Tensor forward(const Tensor& tokens) override {
    return nn::linear(down(tanh(up(table(tokens)))), table.weight);
  }
};

TEST(QuantizedModel, UsesItsBlocksThroughReferencesAndShowsThem) {
  TiedDecoder model;
  EXPECT_EQ(nn::quantize(model, "q4_0"), std::vector<std::string>{"down"});
  const QuantizedTensor table = *model.table.weight.quantized(), up = *model.up.weight.quantized();
  const Tensor tokens = arange(12);
  const Tensor hidden = tanh(nn::linear(dequantize(table), up, model.up.bias));
  testing::expect_same(model(tokens), nn::linear(model.down(hidden), table));
  nn::add_lora(model, {.rank = 2, .targets = {"up"}});
  EXPECT_EQ(nn::to_string(model.up),
            "Linear(in_features=32, out_features=20, weight='q4_0', lora_rank=2)");
}

TEST(QuantizedModel, TakesFloatsOrBlocksForOneCall) {
  nn::Linear layer(32, 4);
  const Tensor x = testing::normal({3, 32}, 1), other = testing::normal({4, 32}, 2);
  nn::quantize(layer, "q8_0");
  const Tensor before = layer(x);
  TensorDict lent = layer.parameter_dict();
  EXPECT_FALSE(lent.contains("weight"));
  lent.set("weight", other);
  testing::expect_same(nn::functional_call(layer, lent, x), nn::linear(x, other, layer.bias));
  lent.set("weight", quantize(other, "q4_0"));
  testing::expect_same(nn::functional_call(layer, lent, x),
                       nn::linear(x, quantize(other, "q4_0"), layer.bias));
  testing::expect_same(layer(x), before);
}

TEST(Lora, LearnsOnAQuantizedModelAndKeepsThatWhenMerged) {
  random::seed(0);
  TiedDecoder model;
  nn::quantize(model, "q8_0");
  optim::Adam optimizer(nn::add_lora(model, {.rank = 8, .alpha = 16}), {.lr = 0.02});
  EXPECT_EQ(optimizer.parameters().size(), 4);
  const Tensor tokens = arange(12), next = (tokens + 1) % 12;
  for (int step = 0; step < 40; ++step)
    optimizer.step(backward(nn::cross_entropy(model(tokens), next)));
  nn::merge_lora(model);
  EXPECT_EQ(model.parameters().size(), 5);
  EXPECT_EQ(argmax(model(tokens), {.axis = -1}).to_vector<int>(), next.to_vector<int>());
}

}  // namespace
}  // namespace frit
