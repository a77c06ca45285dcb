// Each allocation of an evaluation fails in turn. The evaluation must then say so, harm nothing,
// and give the right values when it is tried again.

#include <cstdio>
#include <thread>

#include "faults/heap.hpp"
#include "internal/hooks.hpp"
#include "support/programs.hpp"
#include "support/support.hpp"
#include "tensor/devices.hpp"

namespace frit::testing {
namespace {

using Tensors = std::vector<Tensor>;

struct Program {
  const char* name;
  Tensors (*build)(const Tensor& x);
  std::int64_t rows = 24;
};

void PrintTo(const Program& program, std::ostream* stream) { *stream << program.name; }

/// A computed tensor that nothing else refers to, so that it is updated in place.
Tensor own_copy(const Tensor& x) {
  Tensor own = x + 0;
  eval(own);
  return own;
}

Tensors assignments(const Tensor& x) {
  Tensor y = own_copy(x);
  for (int row = 1; row < 4; ++row) y.at(row) += y[row - 1];
  return {y, concat({y, x})};
}

/// In place on several threads, with a transposed operand, and by way of scratch memory.
Tensors changed_slices(const Tensor& x) {
  Tensor y = own_copy(x);
  const Slice top{0, 32}, most{1, std::nullopt}, all_but_last{0, -1};
  y.at(most) -= 0.5 * x[all_but_last];
  y.at({top, top}) += transpose(x[{top, top}], 0, 1);
  y.at({most, 3}) += y[{all_but_last, 3}];
  return {y};
}

Tensors training_step(const Tensor& x) {
  const Tensor w = track(x);
  const Tensor loss = mean(square(tanh(matmul(x, transpose(w, 0, 1)))));
  return {loss, w - 0.1 * backward(loss)[w]};
}

Tensors added_in_place(const Tensor& x) {
  return {scatter_add(own_copy(x), astype(x > 0, int64), x, {.axis = 1})};
}

constexpr std::array kPrograms{
    Program{"rows",
            [](const Tensor& x) -> Tensors { return {softmax_by_hand(x), sum(x, {.axis = 0})}; }},
    Program{"assignments", assignments},
    Program{"changed_slices", changed_slices, 512},
    Program{"training_step", training_step},
    Program{"added_in_place", added_in_place, 512},
    Program{"sorting",
            [](const Tensor& x) -> Tensors { return {cumulative_sum(sort(x), {.axis = 1})}; }},
};

class Allocation : public ::testing::TestWithParam<Program> {
 protected:
  /// `attempt` evaluates with a failure, and says whether there was one. It runs on a new thread,
  /// which has no working memory yet. Returns that answer.
  bool survives(const std::function<bool(const Tensors&)>& attempt, std::int64_t columns = 40) {
    const Tensor x = normal({GetParam().rows, columns}, 1);
    const std::string before = bits_of(x);
    bool has_failed = false;
    const Stats change = measure([&] {
      const Tensors results = GetParam().build(x);
      const Tensor bystander = x * 2;
      std::jthread([&] { has_failed = attempt(results); }).join();
      EXPECT_EQ(bits_of(x), before);
      expect_same(bystander, x + x);
      eval(results);
      const Tensors expected = GetParam().build(x);
      for (std::size_t i = 0; i < results.size(); ++i) expect_same(results[i], expected[i]);
    });
    EXPECT_EQ(change.bytes_in_use, 0);
    return has_failed;
  }

  /// An evaluation gets over one failure by itself, so it takes two to stop it.
  static bool with_failing_heap(const Tensors& results, std::int64_t successes, int failures = 2) {
    std::vector<const Tensor*> all;
    for (const Tensor& each : results) all.push_back(&each);
    const FailingHeap heap(successes, failures);
    try {
      eval(all);
    } catch (const MemoryError&) {
      EXPECT_EQ(failures, 2);
    }
    return FailingHeap::has_failed();
  }

 private:
  // LLVM is not written to survive a failed `new`.
  Configuration configuration_{{.libraries = false}};
};

TEST_P(Allocation, OfTheHeapMayFailInAKnownPlan) {
  for (const bool is_profiled : {false, true}) {
    std::optional<Profile> profiled;
    if (is_profiled) profiled.emplace(profile());
    std::int64_t successes = 0;
    const auto attempt = [&](const Tensors& all) { return with_failing_heap(all, successes); };
    while (survives(attempt) && !HasFailure()) ++successes;
    EXPECT_GT(successes, 10);
  }
}

TEST_P(Allocation, OfTheHeapIsTriedAgainBeforeAnErrorIsThrown) {
  std::int64_t successes = 0;
  const auto attempt = [&](const Tensors& all) { return with_failing_heap(all, successes, 1); };
  while (survives(attempt) && !HasFailure()) ++successes;
  EXPECT_GT(successes, 10);
}

TEST_P(Allocation, OfTheHeapMayFailWhileAPlanIsMade) {
  std::int64_t successes = 0, turn = 0;
  const auto attempt = [&](const Tensors& all) { return with_failing_heap(all, successes); };
  // Each turn has a size of its own, which needs a new plan.
  while (survives(attempt, 41 + turn++) && !HasFailure()) successes += full_run() ? 1 : 13;
  EXPECT_GT(successes, 50);
}

TEST_P(Allocation, OfATensorMayFail) {
  static int steps_left = 0;
  static std::int64_t limit = 0;
  const auto before_step = [] {
    if (steps_left-- == 0) runtime::settings().memory_limit = limit;
  };
  int failures = 0;
  for (int step = 0; step == 0 || steps_left < 0; ++step) {
    // The limit then rises just enough for what was refused, until the step gets through.
    const auto attempt = [&](const Tensors& results) {
      const Configuration restores_the_limit({.libraries = false});
      bool is_refused = false;
      steps_left = step;
      before_step();
      internal::evaluation_hooks().between_steps = before_step;
      try {
        eval(results);
      } catch (const MemoryError& error) {
        long long wanted = 0, used = 0;
        EXPECT_EQ(
            std::sscanf(error.what(), "cannot allocate %lld bytes on cpu: %lld", &wanted, &used),
            2);
        limit = used + wanted;
        is_refused = true;
      }
      internal::evaluation_hooks().between_steps = nullptr;
      return is_refused;
    };
    for (limit = 0; survives(attempt) && !HasFailure();) ++failures;
  }
  EXPECT_GT(failures, 0);
}

INSTANTIATE_TEST_SUITE_P(, Allocation, ::testing::ValuesIn(kPrograms),
                         ::testing::PrintToStringParamName());

TEST(Heap, WhenItRunsOutIdleBlocksAreGivenBack) {
  constexpr std::int64_t kBytes = 4 << 20;
  const auto idle = [] { return tensor::host_device().allocator().usage().idle; };
  eval(arange(kBytes / 8) + 1);
  ASSERT_GE(idle(), kBytes);
  const Tensor small = arange(3) + 1;
  std::jthread([&] {
    const FailingHeap heap(0, 1);
    eval(small);
  }).join();
  EXPECT_LT(idle(), kBytes);
  expect_same(small, arange(1, 4));
}

}  // namespace
}  // namespace frit::testing
