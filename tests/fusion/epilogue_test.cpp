// The steps that follow a matmul or a convolution tile by tile.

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

/// Unfused, no step has an epilogue.
void expect_as_unfused(const std::function<Tensor()>& program, bool has_epilogue) {
  Tensor expected;
  {
    const Configuration unfused({.fuse = false});
    eval(expected = program());
  }
  for (const int threads : {1, 2, 7}) {
    const Configuration configuration({.threads = threads});
    const Tensor found = program();
    if (threads == 2) {
      EXPECT_EQ(explain(found).find(kTogether) != std::string::npos, has_epilogue)
          << explain(found);
    }
    expect_same(found, expected);
  }
}

TEST(Epilogue, AttentionKeepsItsBitsByRowsAndByWholeMatrices) {
  for (const Shape& shape : {Shape{601, 16}, Shape{3, 331, 16}, Shape{7, 9, 47, 16}}) {
    const Tensor q = normal(shape, 1), k = normal(shape, 2), v = normal(shape, 3);
    expect_as_unfused([&] { return attention(q, k, v); }, true);
  }
}

TEST(Epilogue, AttentionsScoresNeverReachMemory) {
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

TEST(Epilogue, ABiasAnActivationAndAResidualFollowEachKindOfMatmul) {
  for (const auto& [batch, rows, k, columns] :
       std::vector<std::array<std::int64_t, 4>>{{1, 1, 300, 900},
                                                {3, 40, 300, 500},
                                                {2, 700, 20, 37},
                                                {500, 3, 3, 3},
                                                {1, 20, 20000, 30}}) {
    const Tensor x = normal({batch, rows, k}, 1), residual = normal({rows, columns}, 2);
    const Tensor bias = normal({columns}, 3);
    for (const Tensor& weight :
         {matrix_transpose(normal({columns, k}, 4)), normal({batch, k, columns}, 4)}) {
      const auto layer = [&] { return astype(tanh(matmul(x, weight) + bias), bfloat16); };
      expect_as_unfused(layer, true);
      expect_as_unfused([&] { return matmul(x, weight) + residual; }, rows != 3);
    }
  }
}

TEST(Epilogue, ANetworksImagesStayChannelsLastAndEachLayerIsOneStep) {
  const Tensor x = normal({2, 3, 20, 20}, 1), gain = normal({24, 1, 1}, 2);
  const Tensor first = normal({24, 3, 3, 3}, 3), depthwise = normal({24, 1, 3, 3}, 4);
  const auto network = [&] {
    const Tensor y = relu(conv2d(x, first, {.padding = 1}) * gain);
    return relu(conv2d(y, depthwise, {.padding = 1, .groups = 24}) + y);
  };
  expect_as_unfused(network, true);
  const Configuration configuration({});
  EXPECT_EQ(measure([&] { eval(network()); }).launches,
            3);  // The first moves the input's channels.
}

TEST(Epilogue, AResultThatIsHeldIsStillKept) {
  const Configuration configuration({});
  const Tensor a = normal({1000, 8}, 1), b = normal({8, 500}, 2);
  const Tensor product = matmul(a, b), after = sum(tanh(product), {.axis = -1});
  EXPECT_THAT(explain(after), HasSubstr(std::string(kTogether)));
  EXPECT_THAT(explain(after), Not(HasSubstr("scratch")));
  eval(after);
  EXPECT_EQ(measure([&] { eval(product); }).launches, 0);
  expect_same(product, matmul(a, b));
}

TEST(Epilogue, AStepThatReadsOtherRowsWaitsForAllOfThem) {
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

TEST(Epilogue, ALargeWeightIsNotPackedForEachSmallMatrix) {
  const Configuration configuration({});
  const Tensor mixed = matmul(normal({64, 4, 4}, 1), normal({64, 4, 1024}, 2));
  EXPECT_THAT(explain(matmul(mixed, normal({1024, 256}, 3))),
              Not(HasSubstr(std::string(kTogether))));
}

TEST(Epilogue, AnUpdateOfWhatAMatmulReadsComesAfterIt) {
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
