#include <numeric>

#include "ops/indexing/movement.hpp"
#include "support/support.hpp"

namespace frit::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::ElementsAreArray;

std::vector<int> values(const Tensor& x) { return x.to_vector<int>(); }

class Indexing : public ::testing::TestWithParam<runtime::Jit> {
 protected:
  Configuration configuration_{{.jit = GetParam()}};
  Tensor x_ = reshape(arange(12), {3, 4});
};

INSTANTIATE_TEST_SUITE_P(Tiers, Indexing,
                         ::testing::Values(runtime::Jit::kOff, runtime::Jit::kAlways));

TEST_P(Indexing, TensorsPickManyPositions) {
  EXPECT_THAT(values(x_[asarray({2, -3})]), ElementsAre(8, 9, 10, 11, 0, 1, 2, 3));
  EXPECT_THAT(values(x_[{Slice{.step = -2}, asarray({3, 0})}]), ElementsAre(11, 8, 3, 0));
  EXPECT_THAT(values(x_[{asarray({0, 2}), asarray({1, 3})}]), ElementsAre(1, 11));
  EXPECT_THAT(values(x_[x_ % 5 == 0]), ElementsAre(0, 5, 10));
}

TEST_P(Indexing, AssigningRebindsOneHandle) {
  const Tensor before = x_;
  x_.at(0) = asarray({-1, -2, -3, -4});
  x_.at({Slice{1}, 0}) += 100;
  x_.at(x_ == 6) = 0;
  x_.at({asarray({2, 2}), asarray({3, 3})}) = asarray({50, 60});
  EXPECT_THAT(values(x_), ElementsAre(-1, -2, -3, -4, 104, 5, 0, 7, 108, 9, 10, 60));
  expect_same(before, reshape(arange(12), {3, 4}));
}

TEST_P(Indexing, FunctionsTakeTheirAxisAsAnOption) {
  const Tensor index = reshape(asarray({3, 3, 0}), {3, 1});
  EXPECT_THAT(values(gather(x_, index, {.axis = 1})), ElementsAre(3, 7, 8));
  EXPECT_THAT(values(take(x_, index)), ElementsAre(3, 3, 0));
  EXPECT_THAT(values(index_add(x_[0], index[{ellipsis, 0}], asarray({10, 20, 30}))),
              ElementsAre(30, 1, 2, 33));
  EXPECT_THAT(values(concat({x_[{Slice{}, Slice{3}}], index}, {.axis = 1})),
              ElementsAre(3, 3, 7, 3, 11, 0));
  EXPECT_THAT(values(stack({x_[0], x_[2]}, {.axis = -1})), ElementsAre(0, 8, 1, 9, 2, 10, 3, 11));
}

TEST_P(Indexing, RowsAreAddedInIndexOrder) {
  const Tensor index = arange(300) * 7 % 5;
  for (const std::int64_t width : {1, 3, 70}) {
    const Tensor rows = normal({300, width}, 1);
    const std::vector<float> terms = rows.to_vector<float>();
    const auto columns = static_cast<std::size_t>(width);
    std::vector<float> expected(5 * columns);
    for (std::size_t i = 0; i < terms.size(); ++i)
      expected[i / columns * 7 % 5 * columns + i % columns] += terms[i];
    EXPECT_THAT(index_add(zeros({5, width}), index, rows).to_vector<float>(),
                ElementsAreArray(expected));
  }
}

TEST_P(Indexing, ScansMatchRunningTotalsOnEitherSideOfABlock) {
  for (const std::int64_t length : {2, 480, 481, 720, 240 * 483 + 7}) {
    for (const std::int64_t width : {1, 5}) {
      const Tensor terms = broadcast_to(reshape(arange(length) % 7, {length, 1}), {length, width});
      std::vector<int> expected = values(terms[{Slice{}, 0}]);
      std::inclusive_scan(expected.begin(), expected.end(), expected.begin());
      const Tensor totals = ops::scan(terms, 0, ops::addition());
      EXPECT_EQ(values(totals[{Slice{}, -1}]), expected) << length << " by " << width;
    }
  }
}

TEST(Gathers, AGatherFusesWithItsIndexAndItsUsers) {
  const Tensor table = normal({50, 16}, 1);
  const Tensor index = asarray({3, 49, -1});
  EXPECT_EQ(measure([&] { eval(sum(exp(table[index]) * 2, {.axis = -1})); }).launches, 1);
}

TEST(Gathers, APendingIndexIsCheckedWhenItIsEvaluated) {
  const Tensor taken = take(arange(4), arange(3) * 3);
  for (int attempt = 0; attempt < 2; ++attempt)
    expect_error<IndexError>([&] { eval(taken); }, {"take", "index 6", "size 4"});
}

}  // namespace
}  // namespace frit::testing
