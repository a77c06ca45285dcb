#include <set>

#include "common/sampling.hpp"
#include "gpt/generator.hpp"
#include "graph/walk.hpp"
#include "support/support.hpp"
#include "tensor/internals.hpp"

namespace frit {
namespace {

using testing::expect_error;
using testing::expect_same;
using testing::normal;

struct Trainer {
  Tensor step() {
    const std::vector<Tensor> batch = batches.next();
    Tensor loss = nn::cross_entropy(model(batch[0]), batch[1]);
    Gradients gradients = backward(loss);
    nn::clip_grad_norm(gradients, model.parameters(), 1);
    optimizer.step(gradients);
    return loss;
  }

  nn::Sequential model{nn::Linear(3, 8), nn::BatchNorm1d(8), nn::ReLU(), nn::Dropout(0.2),
                       nn::Linear(8, 2)};
  optim::AdamW optimizer{model.parameters(), {.lr = optim::warm_up(3, optim::cosine(0.05, 2000))}};
  nn::Batches batches{{normal({40, 3}, 1), astype(normal({40, 3}, 1)[{Slice{}, 0}] > 0, int64)}, 8};
};

/// The nodes that its state keeps alive.
std::int32_t graph_size(const nn::Module& model) {
  const TensorDict state = model.state_dict();
  graph::Walk walk;
  const std::lock_guard lock(graph::graph_mutex());
  for (const auto& [name, value] : state) walk.add(tensor::node_of(value));
  return walk.size();
}

TEST(Training, HasFlatMemoryAndGraphsOverAThousandSteps) {
  random::seed(1);
  Trainer trainer;
  const auto first = trainer.step().item<double>();
  for (int step = 1; step < 10; ++step) trainer.step();
  const Stats early = stats();
  const std::int32_t nodes = graph_size(trainer.model);
  for (int step = 10; step < 1000; ++step) {
    trainer.step();
    ASSERT_EQ(graph_size(trainer.model), nodes) << step;
    if (trainer.batches.position() == 0) {
      ASSERT_EQ(stats().bytes_in_use, early.bytes_in_use) << step;
    }
  }
  EXPECT_EQ(stats().compilations, early.compilations);
  EXPECT_EQ(trainer.model.state_dict().at("1.num_batches_tracked").item<int>(), 1000);
  trainer.model.eval();
  EXPECT_LT(trainer.step().item<double>(), first / 2);
}

TEST(BatchNorm, StaysFlatWhenNothingIsEverRead) {
  nn::BatchNorm1d layer(3);
  const Tensor x = normal({4, 3}, 1);
  for (int call = 0; call < 3; ++call) layer(x);
  const std::int32_t nodes = graph_size(layer);
  for (int call = 0; call < 200; ++call) layer(x);
  EXPECT_EQ(graph_size(layer), nodes);
}

TEST(Checkpoint, ResumesBitForBit) {
  const testing::TemporaryFolder folder;
  const std::filesystem::path path = folder.path() / "run.safetensors";
  random::seed(2);
  Trainer unbroken;
  for (int step = 0; step < 7; ++step) unbroken.step();
  nn::save_checkpoint(path, unbroken.model, unbroken.optimizer,
                      {.batches = &unbroken.batches, .metadata = {{"note", "mine"}}});
  for (int step = 0; step < 9; ++step) unbroken.step();
  Trainer resumed;
  EXPECT_EQ(nn::load_checkpoint(path, resumed.model, resumed.optimizer, {&resumed.batches}),
            (Metadata{{"note", "mine"}}));
  for (int step = 0; step < 9; ++step) resumed.step();
  for (const auto& [name, value] : unbroken.model.state_dict())
    expect_same(resumed.model.state_dict().at(name), value);
}

TEST(Optimizer, ChangesNothingForABadLabel) {
  nn::Linear model(3, 2);
  optim::Adam optimizer(model.parameters());
  const Tensor weight = model.weight;
  const Tensor loss = nn::cross_entropy(model(normal({2, 3}, 1)), asarray({0, 1}) * 2);
  expect_error<IndexError>([&] { optimizer.step(backward(loss)); }, {"cross_entropy", "index 2"});
  expect_same(model.weight, weight);
  EXPECT_EQ(optimizer.steps(), 0);
}

TEST(Batches, LoopOverOneEpoch) {
  nn::Batches batches({arange(10)}, 4, {.seed = 1});
  std::multiset<int> seen;
  for (const std::vector<Tensor>& batch : batches) {
    for (const int each : batch[0].to_vector<int>()) seen.insert(each);
  }
  EXPECT_THAT(seen, ::testing::ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9));
  EXPECT_EQ(batches.epoch(), 1);
}

TEST(Batches, ALoopRaisesIfAnInnerOneTookItsBatches) {
  nn::Batches batches({arange(10)}, 4);
  nn::Batches::Iterator outer = batches.begin();
  EXPECT_EQ((*batches.begin())[0].size(), 4);
  expect_error<ValueError>([&] { ++outer; }, {"another loop"});
}

TEST(Group, IsOfOneWithoutMpirun) {
  const distributed::Group group = distributed::init();
  EXPECT_EQ(group.size, 1);
  const Tensor x = normal({3, 2}, 1);
  for (const Tensor& result :
       {group.all_reduce(x), group.all_gather(x), group.reduce_scatter(x), group.broadcast(x)})
    expect_same(result, x);
  expect_error<ValueError>([&] { group.broadcast(x, 1); }, {"root 1"});
}

gpt::Model small_gpt(std::int64_t context) {
  random::seed(3);
  gpt::Model model({.vocabulary = 50, .context = context, .width = 32, .layers = 2, .heads = 2});
  model.eval();
  for (const nn::Parameter& each : model.parameters()) {
    each.set(each * 8);
    eval(Tensor(each));
  }
  return model;
}

TEST(Generation, CompilesOnlyWhereTheLengthCrossesARowClass) {
  const gpt::Model model = small_gpt(256);
  gpt::Generator generator(model, {1, 2, 3}, 200);
  std::vector<int> compiled_at;
  for (int length = 3; length < 203; ++length) {
    const Stats rise = testing::measure([&] { generator.next({.temperature = 0}); });
    if (rise.compilations > 0 && length > 4) compiled_at.push_back(length);
  }
  EXPECT_THAT(compiled_at, ::testing::IsEmpty());
}

TEST(Generation, WithACacheEqualsReadingAllAgain) {
  const gpt::Model model = small_gpt(64);
  gpt::Tokens tokens{1, 2, 3};
  gpt::Generator generator(model, tokens, 0);
  while (tokens.size() < 64) tokens.push_back(generator.next({.temperature = 0}));
  const Tensor all = asarray(tokens);
  const Tensor best = argmax(model.logits(model(expand_dims(all, 0)))[0], {.axis = -1});
  expect_same(best[Slice{2, -1}], all[Slice{3}]);
}

TEST(Sampling, KeepsToTheLikeliest) {
  random::seed(4);
  const Tensor logits = log(asarray({0.1F, 0.4F, 0.2F, 0.3F}));
  const auto drawn = [&](const common::Sampling& sampling) {
    std::set<std::int64_t> seen;
    for (int i = 0; i < 200; ++i) seen.insert(common::draw(logits, sampling));
    return seen;
  };
  EXPECT_THAT(drawn({}), ::testing::ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(drawn({.top_k = 3}), ::testing::ElementsAre(1, 2, 3));
  EXPECT_THAT(drawn({.top_p = 0.6}), ::testing::ElementsAre(1, 3));
  EXPECT_THAT(drawn({.top_p = 0}), ::testing::ElementsAre(1));
}

}  // namespace
}  // namespace frit
