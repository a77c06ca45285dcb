// The C++ spellings. The tests in Python compare values with NumPy's and PyTorch's.

#include <algorithm>
#include <thread>

#include "support/support.hpp"

namespace frit::testing {
namespace {

TEST(Composites, ReduceAndAccumulate) {
  const Tensor x = reshape(asarray({3.0F, 4.0F, 0.0F, 2.0F}), {2, 2});
  expect_same(prod(x, {.axis = 1}), asarray({12.0F, 0.0F}));
  expect_same(var(x, {.axis = -1, .correction = 1}), asarray({0.5F, 2.0F}));
  expect_same(frit::std(x, {.axis = 0}), asarray({1.5F, 1.0F}));
  expect_same(all(x, {.axis = 1}), asarray({true, false}));
  expect_same(count_nonzero(x, {.axis = {0, 1}}), asarray(3));
  expect_same(magnitude(x), asarray({5.0F, 2.0F}));
  expect_same(softmax(zeros({2, 4}), {.axis = 0}), full({2, 4}, 0.5));
  expect_same(cumulative_sum(arange(1, 4), {.include_initial = true}), longs({0, 1, 3, 6}));
}

TEST(Composites, Contract) {
  const Tensor x = reshape(arange(4), {2, 2});
  expect_same(einsum("ii", x), asarray(3));
  expect_same(einsum("ij,j->i", x, longs({10, 1})), longs({1, 23}));
  expect_same(einsum("ij,ij->j", {x, x}), longs({4, 10}));
  expect_same(tensordot(x, x), asarray(14));
  expect_same(tensordot(x, x, {.axes = 1}), reshape(longs({2, 3, 6, 11}), {2, 2}));
  expect_same(tensordot(x, x, {.axes = {{0, 1}, {1, 0}}}), asarray(13));
  expect_same(tensordot(x, longs({10, 1}), {.axes = {{0}, {0}}}), longs({2, 13}));
  expect_same(vecdot(x, x, {.axis = -2}), longs({4, 10}));
}

TEST(Composites, Rearrange) {
  const Tensor x = longs({1, 2, 3});
  expect_same(split(x, 3)[1], longs({2}));
  expect_same(split(x, {1})[1], longs({2, 3}));
  expect_same(unstack(x)[2], asarray(3));
  expect_same(flip(x), longs({3, 2, 1}));
  expect_same(roll(x, 1), longs({3, 1, 2}));
  expect_same(roll(x, {1, 1}, {.axis = {0, 0}}), longs({2, 3, 1}));
  expect_same(tile(x, {2}), longs({1, 2, 3, 1, 2, 3}));
  expect_same(repeat(x, 2), longs({1, 1, 2, 2, 3, 3}));
  expect_same(repeat(x, longs({0, 2, 1})), longs({2, 2, 3}));
  expect_same(pad(x, 1), longs({0, 1, 2, 3, 0}));
  expect_same(pad(x, {2, 0}, {.mode = PadMode::kReflect}), longs({3, 2, 1, 2, 3}));
  expect_same(pad(x[newaxis], {{0, 0}, {1, 1}}, {.constant_values = {7, 8}})[0],
              longs({7, 1, 2, 3, 8}));
}

// The first two words of Philox4x32-10 for a counter and a key of zeros, as published with it.
TEST(Random, GivesTheKnownAnswer) {
  random::seed(0);
  const Tensor drawn =
      random::integers(0, ~std::uint64_t{0}, {}, {.dtype = uint64, .endpoint = true});
  EXPECT_EQ(drawn.item<std::uint64_t>(), 0x6627E8D5E169C58DU);
}

TEST(Random, CopiesOfAGeneratorShareItsStream) {
  const random::Generator generator(9);
  const Tensor first = random::normal({2}, {.generator = generator});
  const Tensor second = random::normal({3}, {.generator = generator});
  EXPECT_EQ(generator.state(), (random::State{.seed = 9, .counter = 5}));
  expect_same(concat({first, second}), random::normal({5}, {.generator = random::Generator(9)}));
}

TEST(Random, ThreadsNeverGetTheSameBlock) {
  constexpr std::size_t kThreads = 4;
  constexpr std::size_t kDraws = 300;
  random::seed(1);
  std::vector<double> drawn(kThreads * kDraws);
  std::vector<std::thread> threads;
  for (std::size_t first = 0; first < kThreads; ++first) {
    threads.emplace_back([&drawn, first] {
      for (std::size_t i = first; i < drawn.size(); i += kThreads)
        drawn[i] = random::uniform({}, {.dtype = float64}).item<double>();
    });
  }
  for (std::thread& thread : threads) thread.join();
  const Tensor alone =
      random::uniform({drawn.size()}, {.dtype = float64, .generator = random::Generator(1)});
  std::vector<double> expected = alone.to_vector<double>();
  std::ranges::sort(drawn);
  std::ranges::sort(expected);
  EXPECT_EQ(drawn, expected);
}

}  // namespace
}  // namespace frit::testing
