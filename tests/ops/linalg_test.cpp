#include <cmath>
#include <vector>

#include "support/support.hpp"

namespace frit::testing {
namespace {

double distance_between(const Tensor& a, const Operand& b) {
  return max(abs(a - b)).item<double>();
}

/// The second difference: 2 on the diagonal, and -1 beside it. Its determinant is `n + 1`.
Tensor second_difference(std::int64_t n) {
  const auto line = [n](std::int64_t k) { return eye(n, {.k = k, .dtype = float64}); };
  return 2 * line(0) - line(1) - line(-1);
}

TEST(Linalg, HasTheseSpellings) {
  for (const std::int64_t n : {3, 40}) {
    const Tensor a = second_difference(n), b = sum(a, {.axis = 1});
    EXPECT_NEAR(linalg::det(a).item<double>(), static_cast<double>(n + 1), 1e-11);
    EXPECT_LT(distance_between(linalg::solve(a, b), 1), 1e-12);
    EXPECT_LT(distance_between(linalg::lu_solve(linalg::lu_factor(a), b), 1), 1e-12);
    EXPECT_LT(distance_between(linalg::lstsq(a, b).solution, 1), 1e-11);
    const Tensor u = linalg::cholesky(a, {.upper = true});
    const Tensor half = linalg::solve_triangular(u, b, {.trans = linalg::Trans::kTranspose});
    EXPECT_LT(distance_between(linalg::solve_triangular(u, half), 1), 1e-12);
    const auto [values, vectors] = linalg::eigh(a);
    const Tensor angles = arange(1, n + 1, {.dtype = float64}) * (std::acos(-1.0) / (n + 1.0));
    EXPECT_LT(distance_between(values, 2 - 2 * cos(angles)), 1e-13);
    EXPECT_LT(distance_between(linalg::matrix_norm(a, {.ord = 2}), values[-1]), 1e-13);
    EXPECT_LT(distance_between(linalg::norm(a, {.ord = linalg::NamedNorm::kNuclear}), 2 * n),
              1e-12);
    EXPECT_EQ(linalg::matrix_rank(a, {.rtol = 1e-9}).item<int>(), n);
  }
}

TEST(Linalg, NamesTheSingularMatrixOfABatch) {
  for (const std::int64_t n : {3, 40}) {
    const Tensor a = second_difference(n), inverses = linalg::inv(stack({a, 0 * a, a}));
    EXPECT_THAT([&] { eval(inverses); }, ::testing::ThrowsMessage<LinAlgError>(::testing::HasSubstr(
                                             "inv: the matrix at index (1,) of the batch")));
  }
}

}  // namespace
}  // namespace frit::testing
