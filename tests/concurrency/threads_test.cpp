// `./dev test --full` also runs these under ThreadSanitizer.

#include <barrier>
#include <set>
#include <thread>

#include "runtime/disk_cache.hpp"
#include "support/programs.hpp"
#include "support/support.hpp"

namespace frit::testing {
namespace {

constexpr int kThreads = 6;
constexpr int kRounds = 25;

void on_many_threads(const std::function<void(int)>& work) {
  std::barrier start(kThreads);
  std::vector<std::jthread> threads;
  for (int number = 0; number < kThreads; ++number) {
    threads.emplace_back([&, number] {
      start.arrive_and_wait();
      work(number);
    });
  }
}

class Threads : public ::testing::TestWithParam<runtime::Jit> {
  Configuration configuration_{{.jit = GetParam()}};
};

TEST_P(Threads, EvaluateGraphsThatShareNodes) {
  for (int round = 0; round < kRounds; ++round) {
    const Tensor shared = matmul(ones({8, 8}), full({8, 8}, round)) + 1;
    on_many_threads([&](int factor) {
      EXPECT_EQ(sum(shared * factor).item<int>(), 64 * (8 * round + 1) * factor);
    });
  }
}

TEST_P(Threads, ShareAnUpdateThatIsMadeInPlace) {
  for (int round = 0; round < kRounds; ++round) {
    Tensor table = zeros({64, 64});
    eval(table);
    table = index_add(table, asarray({3, 3, 5}), ones({3, 64}));
    on_many_threads([&](int number) {
      Tensor own = table;
      own.at(7) = number;
      EXPECT_EQ(sum(own).item<int>(), 64 * (3 + number));
    });
    EXPECT_EQ(sum(table).item<int>(), 64 * 3);
  }
}

TEST_P(Threads, DifferentiateThroughSharedHistory) {
  for (int round = 0; round < kRounds; ++round) {
    const Tensor w = track(full({16}, 1.0 * round)), shared = w * w;
    on_many_threads([&](int factor) {
      expect_same(backward(sum(shared * factor))[w],
                  full({16}, 2.0 * round * factor, {.dtype = w.dtype()}));
    });
  }
}

TEST_P(Threads, ReleaseTheirOwnHistoryAndKeepWhatTheyShare) {
  const Tensor w = track(full({16}, 3.0)), shared = w * w;
  on_many_threads([&](int factor) {
    std::vector<Tensor> losses;
    for (int round = 0; round < kRounds; ++round) {
      losses.push_back(sum(shared * w * factor));
      EXPECT_EQ(backward(losses.back())[w][0].item<int>(), 27 * factor);
    }
    expect_error<ValueError>([&] { backward(losses[0]); }, {"earlier step"});
  });
}

TEST_P(Threads, MeetNewKernelsTogetherAndStartTeamsOfTheirOwn) {
  const Tensor x = normal({300, 300}, 1);
  const auto program = [&] {
    return softmax_by_hand(transpose(x, 0, 1) + erf(x))[{Slice{}, Slice{.step = 2}}] * 3;
  };
  std::array<std::string, kThreads> found;
  on_many_threads([&](int number) { found.at(number) = bits_of(program()); });
  EXPECT_EQ(std::ranges::count(found, bits_of(program())), kThreads);
}

TEST_P(Threads, ReachTheLazinessLimitOverSharedWork) {
  const Tensor shared = ones({1 << 16}) + 1, large = normal({1 << 20}, 2);
  const float top = max(large).item<float>();
  on_many_threads([&](int number) {
    Tensor total = shared[0];
    std::vector<Tensor> small;
    for (int step = 0; step < 3000; ++step) {
      total += number;
      if (step % 100 == 0) small.push_back(max(large));
    }
    EXPECT_EQ(total.item<int>(), 2 + 3000 * number);
    EXPECT_EQ(small.back().item<float>(), top);
  });
}

TEST_P(Threads, ShareAGeneratorAnElementFunctionAndAProfile) {
  const random::Generator generator(1);
  const auto doubled = elementwise([](const kernel::Value& x) {
    kernel::Variable y = x;
    kernel::loop(0, 1, 1, [&](const kernel::Value&) { y += x; });
    return y;
  });
  const Profile watched = profile();
  std::array<std::vector<double>, kThreads> drawn;
  on_many_threads([&](int number) {
    const Tensor x = random::uniform({100}, {.dtype = float64, .generator = generator});
    drawn.at(number) = doubled(x).to_vector<double>();
    EXPECT_FALSE(watched.kernels().empty());
  });
  std::set<double> all;
  for (const std::vector<double>& each : drawn) all.insert(each.begin(), each.end());
  EXPECT_EQ(all.size(), 100U * kThreads);
}

INSTANTIATE_TEST_SUITE_P(, Threads, ::testing::Values(runtime::Jit::kOff, runtime::Jit::kAlways));

TEST(DiskCache, ReadersSeeOnlyWholeEntriesWhileOthersWriteAndPrune) {
  const TemporaryFolder folder;
  const std::string content(100'000, 'x');
  std::atomic<int> hits = 0;
  on_many_threads([&](int number) {
    const runtime::DiskCache cache(folder.path(), 3 * content.size());
    for (int round = 0; round < kRounds; ++round) {
      const std::string key = std::to_string(round % 4);
      cache.store(key, content + key);
      if (number == 0) cache.prune();
      const std::optional<std::string> found = cache.load(key);
      hits += found ? 1 : 0;
      EXPECT_TRUE(!found || found == content + key);
    }
  });
  EXPECT_GT(hits, 0);
}

}  // namespace
}  // namespace frit::testing
