// Matmuls and the steps after them, a strip of rows at a time.

#include "support/programs.hpp"
#include "support/support.hpp"

namespace frit::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr std::string_view kTogether = "run together";

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v) {
  const Tensor scores = matmul(q, matrix_transpose(k)) * 0.25;
  const Tensor columns = arange(k.shape()[k.ndim() - 2]);
  const Tensor rows = expand_dims(arange(q.shape()[q.ndim() - 2]), -1);
  return matmul(softmax_by_hand(where(columns <= rows, scores, -1e9)), v + 1);
}

/// Unfused, no step has a strip. The matmuls' bits do not depend on their other rows.
void expect_as_unfused(const std::function<Tensor()>& program, bool is_in_strips) {
  Tensor expected;
  {
    const Configuration unfused({.fuse = false});
    eval(expected = program());
  }
  for (const int threads : {1, 2, 3}) {
    const Configuration configuration({.threads = threads});
    const Tensor found = program();
    if (threads == 2) {
      EXPECT_EQ(explain(found).find(kTogether) != std::string::npos, is_in_strips)
          << explain(found);
    }
    expect_same(found, expected);
  }
}

TEST(Strips, AttentionKeepsItsBitsByRowsAndByWholeMatrices) {
  for (const Shape& shape : {Shape{601, 16}, Shape{3, 331, 16}, Shape{5, 9, 47, 16}}) {
    const Tensor q = normal(shape, 1), k = normal(shape, 2), v = normal(shape, 3);
    expect_as_unfused([&] { return attention(q, k, v); }, true);
  }
}

TEST(Strips, AttentionsScoresNeverReachMemory) {
  const Configuration configuration({});
  constexpr std::int64_t kLength = 2048;
  const Tensor x = normal({kLength, 8}, 1);
  const Stats rise = measure([&] {
    const Tensor result = attention(x, x, x);
    eval(result);
  });
  EXPECT_EQ(rise.matmuls, 2);
  EXPECT_LT(rise.peak_bytes, kLength * kLength * sizeof(float) / 8);
}

TEST(Strips, AResultThatIsHeldIsStillKept) {
  const Configuration configuration({});
  const Tensor a = normal({1000, 8}, 1), b = normal({8, 500}, 2);
  const Tensor product = matmul(a, b), after = sum(tanh(product), {.axis = -1});
  EXPECT_THAT(explain(after), HasSubstr(std::string(kTogether)));
  EXPECT_THAT(explain(after), Not(HasSubstr("scratch")));
  eval(after);
  EXPECT_EQ(measure([&] { eval(product); }).launches, 0);
  expect_same(product, matmul(a, b));
}

TEST(Strips, AStepThatReadsOtherRowsWaitsForAllOfThem) {
  const Tensor a = normal({600, 8}, 1), b = normal({8, 600}, 2);
  const Tensor order = flip(arange(600));
  const std::vector<std::function<Tensor(const Tensor&)>> readers{
      [](const Tensor& y) { return y + matrix_transpose(y); },
      [](const Tensor& y) { return y + flip(y, {0}); },
      [](const Tensor& y) { return y + y[0]; },
      [](const Tensor& y) { return softmax_by_hand(y, 0); },
      [](const Tensor& y) { return matmul(y, y); },
      [&](const Tensor& y) { return index_select(y, order) + 1; },
  };
  for (const auto& reader : readers) expect_as_unfused([&] { return reader(matmul(a, b)); }, false);
}

TEST(Strips, ALargeWeightIsNotPackedForEachSmallMatrix) {
  const Configuration configuration({});
  const Tensor mixed = matmul(normal({64, 4, 4}, 1), normal({64, 4, 1024}, 2));
  EXPECT_THAT(explain(matmul(mixed, normal({1024, 256}, 3))),
              Not(HasSubstr(std::string(kTogether))));
}

TEST(Strips, AnUpdateOfWhatAMatmulReadsComesAfterIt) {
  const Tensor b = normal({8, 500}, 2);
  expect_as_unfused(
      [&] {
        Tensor a = normal({1000, 8}, 1);
        const Tensor before = tanh(matmul(a, b));
        a.at(0) = 7;
        return before + matmul(a, b);
      },
      true);
}

}  // namespace
}  // namespace frit::testing
