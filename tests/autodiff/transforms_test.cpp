// The C++ spellings of vjp, jvp, vmap and checkpoint, and graphs too deep to recurse on. The Python
// tests take every op through them.

#include "support/support.hpp"

namespace frit::testing {
namespace {

TEST(Vjp, GivesACotangentForEachPrimal) {
  const auto f = [](const Tensor& x, const std::vector<Tensor>& p) {
    return std::pair(x * p[0], x + p[1]);
  };
  const auto [result, pullback] = vjp(f, asarray(2.0), std::vector{asarray(3.0), asarray(4.0)});
  expect_same(result.second, asarray(6.0));
  const auto [by_x, by_p] = pullback({asarray(10.0), asarray(1.0)});
  expect_same(by_x, asarray(31.0));
  expect_same(by_p[0], asarray(20.0));
  expect_same(by_p[1], asarray(1.0));
}

TEST(Jvp, TakesOneArgumentOrATuple) {
  const auto cube = [](const Tensor& x) { return x * x * x; };
  expect_same(jvp(grad(cube), asarray(2.0), asarray(10.0)).second, asarray(120.0));
  const auto [value, change] =
      jvp([](const Tensor& x, const Tensor& y) { return x * y; },
          std::tuple(asarray(2.0), asarray(3.0)), std::tuple(asarray(10.0), asarray(1.0)));
  expect_same(value, asarray(6.0));
  expect_same(change, asarray(32.0));
}

TEST(Vmap, GivesPerExampleValuesAndGradients) {
  const auto loss = [](const Tensor& w, const Tensor& x, int factor) {
    return factor * sum(w * x);
  };
  const Tensor w = asarray({1.0F, 2.0F});
  const Tensor x = reshape(arange(6.0), {2, 3});
  const auto [values, derivatives] =
      vmap(value_and_grad(loss), {.in_axes = {std::nullopt, 1, std::nullopt}, .out_axes = {0, -1}})(
          w, x, 2);
  expect_same(values, asarray({12.0F, 18.0F, 24.0F}));
  expect_same(derivatives, 2 * x);
}

TEST(Transforms, CallAFunctionThatChangesItsState) {
  const auto counting = [calls = 0](const Tensor& x) mutable { return x * ++calls; };
  const auto derivatives = vmap(grad(checkpoint(counting)));
  expect_same(derivatives(ones({2})), full({2}, 1.0));
  expect_same(derivatives(ones({2})), full({2}, 2.0));
  expect_same(jvp(counting, ones({}), ones({})).second, ones({}));
  expect_same(vjp(counting, ones({})).first, ones({}));
}

TEST(Transforms, SayWhatIsWrong) {
  const auto same = [](const auto& x) { return x; };
  const Tensor x = ones({2});
  expect_error<ValueError>([&] { vmap(same, {.in_axes = {0, 0}})(x); }, {"in_axes", "2", "1"});
  expect_error<ValueError>([&] { vmap(same, {.out_axes = {0, 0}})(x); }, {"out_axes", "2", "1"});
  expect_error<ValueError>([&] { jvp(same, std::vector{x}, std::vector{x, x}); },
                           {"jvp", "2 tangents for 1"});
  expect_error<ValueError>([&] { vmap([](const Tensor& y) { return y * y.item<float>(); })(x); },
                           {"no value", "vmap"});
}

TEST(Transforms, TakeAChainOfThreeHundredThousandOps) {
  constexpr int kLength = 300'000;
  const Tensor x = asarray({1.0F, 2.0F});
  const auto chain = [](Tensor y, const Tensor& step) {
    for (int i = 0; i < kLength; ++i) y = y + step;
    return y;
  };
  const auto staged = [&](const Tensor& step) {
    return vmap(checkpoint(chain), {.in_axes = {0, std::nullopt}})(x, step);
  };
  const auto [value, derivative] =
      value_and_grad([&](const Tensor& step) { return sum(staged(step)); })(ones({}));
  EXPECT_EQ(value.item<float>(), 2 * kLength + 3);
  EXPECT_EQ(derivative.item<float>(), 2 * kLength);
  const auto from = [&](const Tensor& y) { return chain(y, ones({})); };
  expect_same(jvp(from, x, x).second, x);
}

TEST(Vmap, BoundsWhatItsBatchLeavesPending) {
  const auto often = [](Tensor y) {
    for (int i = 0; i < 1000; ++i) y = reshape(y * 0.5 + sum(y), {-1, 1})[{Slice{}, 0}];
    return y;
  };
  EXPECT_GT(measure([&] { vmap(often)(zeros({2, 3})); }).launches, 0);
}

TEST(Transforms, CarryExamplesAndGradientsBetweenDevices) {
  for (const Device gpu : sample_of_gpus(0)) {
    const auto f = [&](const Tensor& x) { return sum(square(x.to_device(gpu))); };
    const Tensor x = normal({2, 3}, 1);
    expect_same(vmap(grad(checkpoint(f)))(x), 2 * x);
  }
}

}  // namespace
}  // namespace frit::testing
