#include <limits>

#include "support/support.hpp"
#include "tensor/history.hpp"

namespace frit::testing {
namespace {

bool has_history(const Tensor& x) { return tensor::Internals::history(x) != nullptr; }

Tensor derivatives(const std::function<Tensor(const Tensor&)>& f, std::initializer_list<float> at) {
  return grad([&](const Tensor& x) { return sum(f(x)); })(asarray(at));
}

TEST(Derivatives, TheUntakenSideOfAWhereAddsNothing) {
  expect_same(derivatives([](const Tensor& x) { return where(x > 0, sqrt(x), x); }, {-1, 0, 4}),
              asarray({1.0F, 1.0F, 0.25F}));
}

TEST(Derivatives, TiesShareAndAbsIsFlatAtZero) {
  expect_same(derivatives([](const Tensor& x) { return max(x); }, {2, 1, 2}),
              asarray({0.5F, 0.0F, 0.5F}));
  expect_same(derivatives([](const Tensor& x) { return maximum(x, 1); }, {0, 1, 2}),
              asarray({0.0F, 0.5F, 1.0F}));
  expect_same(derivatives([](const Tensor& x) { return abs(x); }, {-2, 0}), asarray({-1.0F, 0.0F}));
}

TEST(Derivatives, SurviveInTheTails) {
  EXPECT_FLOAT_EQ(derivatives([](const Tensor& x) { return tanh(x); }, {20}).item<float>(),
                  1.6993417e-17F);
  expect_same(derivatives([](const Tensor& x) { return gelu(x); }, {-kInfinity, kInfinity}),
              asarray({0.0F, 1.0F}));
}

TEST(Derivatives, DoNotOverflowThroughAReciprocal) {
  EXPECT_NEAR(derivatives([](const Tensor& p) { return p * log(p); }, {1e-39F}).item<float>(),
              -88.8008, 1e-3);
  expect_same(derivatives([](const Tensor& x) { return x / 0x1p-140 * 0x1p-100; }, {0}),
              asarray({0x1p40F}));
}

TEST(Derivatives, HaveTheirArgumentsDType) {
  expect_same(derivatives([](const Tensor& x) { return x * asarray({3.0}); }, {1}),
              asarray({3.0F}));
}

TEST(Grad, ChoosesItsArguments) {
  const auto f = [](const Tensor& a, const Tensor& b, int factor) { return a * b * factor; };
  const auto [value, derivative] = value_and_grad(f, 1)(asarray(2.0), asarray(3.0), 10);
  expect_same(value, asarray(60.0));
  expect_same(derivative, asarray(20.0));
  const std::vector<Tensor> both = grad(f, {1, 0})(asarray(2.0), asarray(3.0), 10);
  expect_same(both[0], asarray(20.0));
  expect_same(both[1], asarray(30.0));
}

TEST(Grad, TakesAVectorAndGivesZerosForWhatIsUnused) {
  const auto f = [](const std::vector<Tensor>& p) { return sum(p[0] * stop_gradient(p[1])); };
  const std::vector<Tensor> gradients = grad(f)(std::vector{ones({2}), full({2}, 5.0)});
  expect_same(gradients[0], full({2}, 5.0));
  expect_same(gradients[1], zeros({2}));
}

TEST(Grad, NestedTransformsDoNotConfuseTheirVariables) {
  // d/dx (x * d/dy (x + y)) is 1; mixing up x and y would give 2.
  const auto outer = [](const Tensor& x) {
    return x * grad([&](const Tensor& y) { return x + y; })(x);
  };
  expect_same(grad(outer)(asarray(5.0)), asarray(1.0));
}

TEST(Grad, HigherOrdersAreRightWhereTheCotangentIsZero) {
  const auto f = [](const Tensor& x) { return square(sin(x)); };
  expect_same(grad(grad(f))(asarray(0.0)), asarray(2.0));
}

TEST(Grad, ResultsCarryNoHistoryUnlessSomethingOutsideWantsIt) {
  const auto f = [](const Tensor& x) { return x * x * x; };
  const auto [value, derivative] = value_and_grad(grad(f))(asarray(2.0));
  EXPECT_FALSE(has_history(value) || has_history(derivative));
  const Tensor w = track(asarray(2.0));
  expect_same(backward(grad(f)(w))[w], asarray(12.0));
}

TEST(Grad, StateThatEscapesKeepsNoEarlierStepAlive) {
  Tensor average = zeros({});
  const auto step = [&] {
    grad([&](const Tensor& x) {
      average = 0.9 * average + 0.1 * mean(x);
      return sum(x);
    })(normal({1000}, 1));
    eval(average);
  };
  step();
  step();
  EXPECT_EQ(measure(step).bytes_in_use, 0);
  EXPECT_FALSE(has_history(average * 2));
}

TEST(Backward, GivesEachLeafItsGradient) {
  const Tensor w = track(asarray({1.0F, 2.0F}));
  const Tensor same_value = track(w);
  const Tensor unused = track(ones({3}));
  const Gradients gradients = backward(sum(w * w + same_value));
  expect_same(gradients[w], asarray({2.0F, 4.0F}));
  expect_same(gradients[same_value], ones({2}));
  expect_same(gradients[unused], zeros({3}));
  EXPECT_EQ(gradients.size(), 2);
  EXPECT_FALSE(gradients.contains(unused) || has_history(gradients[w]));
}

TEST(Backward, NoGradRecordsNothingButTransformsStillWork) {
  const Tensor w = track(asarray(3.0));
  {
    const no_grad scope;
    EXPECT_FALSE(has_history(w * 2));
    expect_same(grad([](const Tensor& x) { return x * x; })(w), asarray(6.0));
  }
  EXPECT_TRUE(has_history(w * 2));
}

TEST(Errors, SayWhatIsWrong) {
  const auto identity = [](const Tensor& x) { return x; };
  const Tensor w = track(ones({2}));
  expect_error<ValueError>([&] { grad(identity)(ones({2, 3})); }, {"grad", "(2, 3)"});
  expect_error<TypeError>([&] { grad(identity)(asarray(1)); }, {"grad", "int64"});
  expect_error<TypeError>([&] { grad(identity, 1)(ones({})); }, {"grad", "argument 1"});
  expect_error<ValueError>([&] { grad(identity, {0, 0})(ones({})); }, {"grad", "twice"});
  expect_error<TypeError>([] { track(arange(3)); }, {"track", "int64"});
  expect_error<ValueError>([&] { backward(w); }, {"backward", "(2,)"});
  expect_error<ValueError>([] { backward(ones({})); }, {"backward", "no tracked tensor"});
  expect_error<ValueError>([&] { backward(sum(w))[w + 1]; }, {"track"});
  expect_same(grad(identity)(ones({})), ones({}));
}

}  // namespace
}  // namespace frit::testing
