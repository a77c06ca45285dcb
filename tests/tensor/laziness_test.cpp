#include <pthread.h>

#include <array>
#include <thread>

#include "support/programs.hpp"
#include "support/support.hpp"

namespace frit::testing {
namespace {

constexpr int kLongChain = 300000;

Tensor long_chain(Tensor x) {
  for (int i = 0; i < kLongChain; ++i) x = x + 1;
  return x;
}

TEST(Laziness, NothingRunsUntilAValueIsNeeded) {
  Tensor y;
  const Stats building = measure([&] { y = softmax_by_hand(ones({1000, 1000})); });
  EXPECT_EQ(building.launches, 0);
  EXPECT_EQ(building.peak_bytes, 0);
  EXPECT_EQ((y[{3, 4}].item<float>()), 1e-3F);
}

TEST(Laziness, ALongChainIsEvaluatedOnTheWay) {
  Tensor x;
  EXPECT_GT(measure([&] { x = long_chain(zeros({2})); }).launches, 0);
  EXPECT_EQ(x.to_vector<int>(), (std::vector{kLongChain, kLongChain}));
}

TEST(Laziness, ALongChainCanBeDifferentiated) {
  EXPECT_EQ(grad([](const Tensor& x) { return long_chain(3 * x); })(asarray(1.0)).item<float>(), 3);
}

TEST(Laziness, ALongChainWithHistoryCanBeDropped) {
  EXPECT_EQ(measure([] { long_chain(track(zeros({2}))); }).bytes_in_use, 0);
}

TEST(Laziness, ALongChainOfViewsIsFollowed) {
  Tensor x = reshape(arange(4), {2, 2});
  for (int i = 0; i <= 20000; ++i) x = transpose(x, 0, 1);
  EXPECT_EQ(x.to_vector<int>(), (std::vector{0, 2, 1, 3}));
}

TEST(Laziness, PendingWorkPinsBoundedMemory) {
  const std::vector<float> values(1 << 20, 1);
  const int steps = full_run() ? 2000 : 200;
  Tensor total = zeros({1 << 20});
  Tensor squares = total;
  const Stats stats = measure([&] {
    for (int step = 0; step < steps; ++step) {
      const Tensor fresh = asarray(values);
      squares += fresh * fresh;
      total += fresh;
    }
  });
  EXPECT_LT(stats.peak_bytes, 256 << 20);
  EXPECT_EQ((total + squares)[-1].item<int>(), 2 * steps);
}

TEST(Laziness, ManySmallResultsPinBoundedMemory) {
  const std::vector<float> values(1 << 20, 1);
  std::vector<Tensor> means;
  const Stats stats = measure([&] {
    for (int step = 0; step < 150; ++step) means.push_back(mean(asarray(values)) * step);
  });
  EXPECT_LT(stats.peak_bytes, 256 << 20);
  for (std::size_t step = 0; step < means.size(); ++step)
    EXPECT_EQ(means[step].item<std::size_t>(), step);
}

TEST(Laziness, ALogOfSmallPartsOfAStatePinsBoundedMemory) {
  using Read = Tensor (*)(const Tensor& state, std::int64_t place);
  const std::array<Read, 3> reads{
      [](const Tensor& state, std::int64_t place) { return state[place]; },
      [](const Tensor& state, std::int64_t place) { return copy(narrow(state, 0, place, 1)); },
      [](const Tensor& state, std::int64_t place) { return mean(narrow(state, 0, place, 4) * 1); },
  };
  for (const Read read : reads) {
    for (const bool is_read_before_eval : {false, true}) {
      Tensor state = asarray(std::vector<float>(1 << 20, 0));
      std::vector<Tensor> log;
      const Stats stats = measure([&] {
        for (int step = 0; step < 150; ++step) {
          state = state + 1;
          if (!is_read_before_eval) eval(state);
          log.insert(log.end(), {read(state, 0), read(state, 9)});
          eval(state);
        }
      });
      EXPECT_LT(stats.peak_bytes, 256 << 20);
      for (std::size_t i = 0; i < log.size(); ++i) EXPECT_EQ(log[i].item<std::size_t>(), i / 2 + 1);
    }
  }
}

TEST(Laziness, ALogOfElementsDoesNotHoldEveryStateAtOnce) {
  Tensor state = asarray(std::vector<float>(1 << 20, 0));
  std::vector<Tensor> log;
  const Stats stats = measure([&] {
    for (int step = 0; step < 150; ++step) {
      state = state + max(state) * 0 + 1;
      log.push_back(state[5]);
    }
    eval(stack(log));
  });
  EXPECT_LT(stats.peak_bytes, 256 << 20);
  for (std::size_t i = 0; i < log.size(); ++i) EXPECT_EQ(log[i].item<std::size_t>(), i + 1);
}

TEST(Laziness, ATotalOfSlicesPinsBoundedMemory) {
  const std::vector<float> values(1 << 20, 1);
  Tensor total = zeros({2});
  const Stats stats = measure([&] {
    for (int step = 0; step < 150; ++step) total += narrow(asarray(values), 0, step, 2);
  });
  EXPECT_LT(stats.peak_bytes, 256 << 20);
  EXPECT_EQ(total[1].item<int>(), 150);
}

TEST(Laziness, TotalsOfLargeSlicesOfTheSameBuffersPinBoundedMemory) {
  constexpr std::int64_t kLength = 1 << 20, kPart = kLength / 6;
  const std::vector<float> values(kLength, 1);
  Tensor first = zeros({}), last = first;
  const Stats stats = measure([&] {
    for (int step = 0; step < 150; ++step) {
      const Tensor fresh = asarray(values);
      first = first + narrow(fresh, 0, 0, kPart);
      last = last + narrow(fresh, 0, kLength - kPart, kPart);
    }
  });
  EXPECT_LT(stats.peak_bytes, 256 << 20);
  EXPECT_EQ((first + last)[-1].item<int>(), 300);
}

TEST(Laziness, OverlappingSlicesPinTheirBufferOnlyOnce) {
  constexpr std::int64_t kLength = 4 << 20, kTaps = 24;
  const Tensor signal = ones({kLength + kTaps});
  eval(signal);
  Tensor total = zeros({kLength});
  const Stats stats = measure([&] {
    for (std::int64_t tap = 0; tap < kTaps; ++tap) total += signal[Slice{tap, tap + kLength}];
  });
  EXPECT_EQ(stats.launches, 0);
  EXPECT_EQ(total[-1].item<int>(), kTaps);
}

TEST(Laziness, TheGradientsOfARecurrentWeightAreAddedAsTheyAreMade) {
  const Tensor weight = normal({300, 300}, 1), start = normal({1, 300}, 2);
  const auto recur = [&](const Tensor& w) {
    Tensor state = concat({start, start});
    for (int i = 0; i < 400; ++i) state = tanh(matmul(state, w));
    return sum(state);
  };
  EXPECT_LT(measure([&] { eval(grad(recur)(weight)); }).peak_bytes, weight.size() * 4 * 50);
}

TEST(Laziness, PlanningALongChainOfCopiesNeedsLittleStack) {
  const auto work = [](void*) -> void* {
    Tensor x = reshape(arange(6), {2, 3});
    for (int i = 0; i < 2001; ++i) x = reshape(transpose(x, 0, 1), {2, 3});  // Every fourth is x.
    EXPECT_EQ(x.to_vector<int>(), (std::vector{0, 3, 1, 4, 2, 5}));
    return nullptr;
  };
  const Configuration interpreted({});
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 512 << 10);
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, work, nullptr), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST(Laziness, ValuesCanBeReadWhileAThreadExits) {
  struct Reader {
    int* result;
    ~Reader() { *result = sum(arange(5)).item<int>(); }
  };
  int result = 0;
  std::jthread([&] {
    thread_local const Reader reader{&result};  // Made first, so destroyed after frit's own.
    eval(sum(arange(3)));
  }).join();
  EXPECT_EQ(result, 10);
}

TEST(Laziness, AResultOutlivesItsOperandsAndTheirSources) {
  Tensor result;
  {
    std::vector<float> source{1, 2, 3};
    result = asarray(source) * 2;
    source.assign(3, 0);
  }
  EXPECT_EQ(result.to_vector<float>(), (std::vector<float>{2, 4, 6}));
}

}  // namespace
}  // namespace frit::testing
