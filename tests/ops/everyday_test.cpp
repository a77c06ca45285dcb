#include <tuple>
#include <vector>

#include "support/support.hpp"

namespace frit::testing {
namespace {

using ::testing::ElementsAre;

std::vector<double> numbers_in(const Tensor& x) { return x.to_vector<double>(); }

TEST(Everyday, MatricesHaveTheseSpellings) {
  const Tensor v = array({1.0, 2.0}), m = vstack({v, 3 * v});
  EXPECT_THAT(numbers_in(dot(m, v)), ElementsAre(5, 15));
  EXPECT_THAT(numbers_in(kron(v, v)), ElementsAre(1, 2, 2, 4));
  EXPECT_THAT(numbers_in(diagonal(outer(v, v), {.offset = 1})), ElementsAre(2));
  EXPECT_EQ(trace(diag(v)).item<int>(), 3);
  EXPECT_EQ(array(7, {.ndmin = 2}).shape(), (Shape{1, 1}));
}

TEST(Everyday, StatisticsHaveTheseSpellings) {
  const Tensor x = array({4.0, 1.0, 3.0, 0.0});
  EXPECT_EQ(median(x).item<double>(), 2);
  EXPECT_EQ(quantile(x, 0.5, {.method = QuantileMethod::kHigher}).item<double>(), 3);
  EXPECT_THAT(numbers_in(argpartition(x, 1)), ElementsAre(3, 1, 0, 2));
  EXPECT_THAT(numbers_in(cummax(x, {.reverse = true})), ElementsAre(4, 3, 3, 0));
  EXPECT_EQ(nanmean(x / x).item<double>(), 1);
  const auto [counts, edges] = histogram(x, {.bins = 2, .range = {{0, 8}}});
  EXPECT_THAT(numbers_in(counts), ElementsAre(3, 1));
  EXPECT_THAT(numbers_in(edges), ElementsAre(0, 4, 8));
  EXPECT_EQ(cov(x, {.bias = true}).item<double>(), 2.5);
}

TEST(Everyday, CalculusHasTheseSpellings) {
  const Tensor t = array({0.0, 1.0, 3.0}), y = t * t;
  EXPECT_THAT(numbers_in(gradient(y, {.spacing = {t}, .edge_order = 2})[0]), ElementsAre(0, 2, 6));
  EXPECT_EQ(trapezoid(y, {.dx = 2}).item<double>(), 11);
  EXPECT_THAT(numbers_in(interp(array({2.0, 4.0}), t, y, {.right = -1})), ElementsAre(5, -1));
  EXPECT_THAT(numbers_in(convolve(t, y, {.mode = Overlap::kSame})), ElementsAre(0, 1, 12));
  EXPECT_TRUE(allclose(y, 5, {.atol = 5}).item<bool>());
}

TEST(Everyday, JacobiansFollowTheStructureOfArgumentsAndResults) {
  const Tensor v = array({1.0, 2.0});
  const auto cubes = [](double scale, const Tensor& x) { return scale * sum(x * x * x); };
  EXPECT_THAT(numbers_in(hessian(cubes, {.argnums = 1})(2.0, v)), ElementsAre(12, 0, 0, 24));
  const auto [same, total] = jacfwd([](const Tensor& x) { return std::tuple(x, sum(x * x)); })(v);
  EXPECT_THAT(numbers_in(same), ElementsAre(1, 0, 0, 1));
  EXPECT_THAT(numbers_in(total), ElementsAre(2, 4));
  const auto product = [](const std::vector<Tensor>& x) { return dot(x[0], x[1]); };
  EXPECT_THAT(numbers_in(jacrev(product)(std::vector{v, 3 * v})[0]), ElementsAre(3, 6));
  EXPECT_THAT(numbers_in(hessian(product)(std::vector{v, v})[0][1]), ElementsAre(1, 0, 0, 1));
  expect_error<TypeError>([&] { jacrev(cubes)(2.0, v); }, {"jacrev", "argnums is 0"});
}

}  // namespace
}  // namespace frit::testing
