// The draws with parameters from C++. Python's tests hold them to SciPy's distributions.

#include "support/support.hpp"

namespace frit::testing {
namespace {

TEST(Distributions, HaveTheirMeans) {
  const Shape shape{20000};
  const random::Generator generator(1);
  const Tensor two = asarray(2.0);
  const auto average = [](const Tensor& x) { return mean(x).item<double>(); };
  // Each bound is about five standard errors.
  EXPECT_NEAR(average(random::bernoulli(0.25, shape, {.generator = generator})), 0.25, 0.016);
  EXPECT_NEAR(average(random::poisson(40, shape, {.generator = generator})), 40, 0.23);
  EXPECT_NEAR(average(random::exponential(shape, {.scale = two, .generator = generator})), 2, 0.07);
  EXPECT_NEAR(average(random::gamma(two, shape, {.scale = 3, .generator = generator})), 6, 0.15);
  EXPECT_NEAR(average(random::beta(two, 6, shape, {.generator = generator})), 0.25, 0.005);
  EXPECT_NEAR(average(random::choice(2, shape, {.p = asarray({3.0, 1.0}), .generator = generator})),
              0.25, 0.016);
}

TEST(Distributions, RejectionGivesTheSameBitsWhenCompiled) {
  if (!has_compiler()) GTEST_SKIP() << "this build has no compiler";
  const Tensor sizes = exp(linspace(-3, 8, 1001));
  const auto bits_with = [&](runtime::Jit jit) {
    const Configuration configuration({.jit = jit});
    const random::Generator generator(2);
    const Tensor rates = random::gamma(sizes, {}, {.generator = generator});
    return bits_of(rates + random::poisson(sizes, {}, {.generator = generator}));
  };
  EXPECT_TRUE(bits_with(runtime::Jit::kOff) == bits_with(runtime::Jit::kAlways));
}

}  // namespace
}  // namespace frit::testing
