// What real work asks of the driver: launches, waits and allocations.

#include "cuda/emulated.hpp"

namespace frit::testing {
namespace {

struct Counts {
  std::int64_t launches, waits, allocations, frees;
};

Counts count(const std::function<void()>& work) {
  const auto now = [] {
    gpu_inside("cuda:0").while_current([] {});  // The driver then has every launch.
    return Counts{machine().launches, machine().waits, machine().allocations, machine().frees};
  };
  const Counts before = now();
  work();
  const Counts after = now();
  return {after.launches - before.launches, after.waits - before.waits,
          after.allocations - before.allocations, after.frees - before.frees};
}

Tensor some_indices(std::int64_t count, std::int64_t limit) {
  Tensor indices = arange(count) * 7919 % limit;
  eval(indices);
  return indices;
}

TEST(Counts, ASortTakesThreeLaunchesForEachByteOfItsKeys) {
  const Tensor x = on_gpu(normal({9000}, 1));
  EXPECT_EQ(count([&] { eval(sort(x)); }).launches, 1 + 3 * 4 + 1);
  EXPECT_EQ(count([&] { eval(argsort(reshape(x, {9, 1000}))); }).launches, 2);
}

TEST(Counts, TheTop50OfAVocabularyTakeThreeLaunches) {
  const Tensor logits = normal({128'256}, 1), there = on_gpu(logits);
  const Tensor best = topk(there, 50).indices;
  EXPECT_EQ(count([&] { eval(best); }).launches, 3);
  expect_same(best, topk(logits, 50).indices);
}

TEST(Counts, AScanOfWholeBlocksGoesOverItsElementsTwice) {
  const Tensor sums = cumulative_sum(on_gpu(normal({240 * 100}, 1)));
  const Profile profiled = profile();
  eval(sums);
  std::int64_t bytes = 0;
  for (const KernelProfile& kernel : profiled.kernels()) bytes += kernel.bytes;
  EXPECT_NEAR(static_cast<double>(bytes) / (4 * 240 * 100), 4, 0.05);
}

TEST(Counts, AddingIntegersToTheirPlacesSortsNothing) {
  const Tensor bins = some_indices(5000, 7), there = on_gpu(bins);
  const Tensor counts = bincount(there);
  EXPECT_LE(count([&] { eval(counts); }).launches, 2);
  expect_same(counts, bincount(bins));
}

TEST(Counts, SmallTensorsShareALaunch) {
  std::vector<Tensor> inputs, results;
  for (int i = 0; i < 40; ++i) inputs.push_back(normal({10 + 30 * i}, i));
  for (const Tensor& each : inputs) results.push_back(tanh(on_gpu(each)));
  EXPECT_EQ(count([&] { eval(results); }).launches, 1);
  for (std::size_t i = 0; i < inputs.size(); ++i) expect_same(results[i], tanh(inputs[i]));
}

TEST(Counts, StepsThatWaitToShareALaunchKeepLittleAlive) {
  const Tensor left = on_gpu(normal({512, 1}, 1)), right = on_gpu(normal({1, 512}, 2));
  std::vector<Tensor> corners;
  for (int i = 0; i < 80; ++i) corners.push_back(narrow(matmul(left + i, right), 0, 0, 1) + 1);
  EXPECT_LT(measure([&] { eval(corners); }).peak_bytes, 40 << 20);
}

TEST(Counts, ALongForwardPassIsQueuedBeforeItsBackwardPassIsRecorded) {
  const Tensor weight = track(on_gpu(normal({8, 8}, 1)));
  const auto launches_with = [&](int layers) {
    Tensor x = weight;
    for (int i = 0; i < layers; ++i) x = tanh(matmul(x, weight));
    return count([&] { backward(sum(x)); }).launches;
  };
  EXPECT_EQ(launches_with(2), 0);
  EXPECT_GE(launches_with(100), 100);
}

TEST(Counts, AnUploadWaitsOnlyIfTheRingOfPinnedMemoryIsFull) {
  const Tensor small = normal({1000}, 1), large = astype(arange(20 << 20), int32);
  eval(small, large);
  synchronize();
  EXPECT_EQ(count([&] {
              for (int i = 0; i < 100; ++i) eval(small.to_device("cuda:0"));
            }).waits,
            0);
  const Tensor there = large.to_device("cuda:0");
  EXPECT_GT(count([&] { eval(there); }).waits, 0);
  EXPECT_TRUE(all(there.to_device("cpu") == large).item<bool>());
}

TEST(Counts, ATrainingStepOnABatchFromTheHostDoesNotWait) {
  nn::Embedding embedding(50, 16, {.device = "cuda:0"});
  optim::AdamW optimizer(embedding.parameters());
  const Tensor text = reshape(some_indices(14, 50), {2, 7});
  const auto step = [&](const Tensor& tokens) {
    const Tensor logits = nn::linear(embedding(narrow(tokens, 1, 0, 6)), embedding.weight);
    const Tensor labels = reshape(narrow(tokens, 1, 1, 6), {-1});
    optimizer.step(backward(nn::cross_entropy(reshape(logits, {-1, 50}), labels)));
  };
  step(text.to_device("cuda:0"));
  EXPECT_EQ(count([&] { step(text.to_device("cuda:0")); }).waits, 0);
  const Tensor there = on_gpu(text);
  EXPECT_EQ(count([&] { step(there); }).waits, 2);  // One for each use of the indices.
}

TEST(Counts, DecodingWaitsOnceForEachTokenAndThenAllocatesNothing) {
  const Tensor table = on_gpu(astype(normal({50, 16}, 1), bfloat16));
  const nn::RotaryEmbedding rotary(16);
  nn::KVCache cache(32);
  std::int64_t token = 0;
  const auto decode = [&] {
    const Tensor x = nn::embedding(asarray(std::vector{token}, {.device = "cuda:0"}), table);
    const Tensor turned = rotary(x, cache.length());
    const Tensor y =
        nn::scaled_dot_product_attention(turned, turned, x, {.is_causal = true, .cache = &cache});
    token = argmax(nn::linear(y, table)).item<std::int64_t>();
  };
  for (int i = 0; i < 3; ++i) decode();
  const Counts counts = count(decode);
  EXPECT_EQ(counts.waits, 1);
  EXPECT_EQ(counts.allocations + counts.frees, 0);
}

TEST(Counts, EarlierLayersOfATokenAreQueuedWhileLaterOnesAreRecorded) {
  const Tensor weight = normal({16, 16}, 1), first = normal({1, 16}, 2);
  const auto decode = [](Tensor x, const Tensor& w) {
    for (std::vector<nn::KVCache> caches(24, nn::KVCache(4)); nn::KVCache & cache : caches) {
      const Tensor y = tanh(matmul(x, w));
      x = x + nn::scaled_dot_product_attention(y, y, x, {.cache = &cache});
    }
    return x;
  };
  const Tensor first_there = on_gpu(first), weight_there = on_gpu(weight);
  Tensor last;
  const Counts early = count([&] { last = decode(first_there, weight_there); });
  EXPECT_GT(early.launches, count([&] { eval(last); }).launches);
  EXPECT_EQ(early.waits, 0);
  EXPECT_TRUE(allclose(last.to_device("cpu"), decode(first, weight), {.rtol = 1e-3}).item<bool>());
}

TEST(Counts, ChangingLengthsReuseTheSameMemory) {
  const Tensor host = zeros({4 << 20}, {.dtype = uint8});
  eval(host);
  const auto step = [&](std::int64_t length) {
    std::vector<Tensor> held;
    for (int i = 1; i <= 4; ++i) {
      for (int j = 0; j < 4; ++j) held.push_back(on_gpu(narrow(host, 0, 0, i * length)));
    }
  };
  step(1 << 20);
  const Counts counts = count([&] {
    for (int i = 0; i < 12; ++i) step((1 << 18) + i * 7 % 12 * 60'001);
  });
  EXPECT_EQ(counts.allocations + counts.frees, 0);
}

}  // namespace
}  // namespace frit::testing
