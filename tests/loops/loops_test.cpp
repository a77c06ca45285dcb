// The C++ spellings of the loops. The Python tests take them through every transform.

#include "support/support.hpp"

namespace frit::testing {
namespace {

TEST(Scan, GivesTheLastCarryAndTheStackedOutputs) {
  const auto step = [](const Tensor& total, const std::pair<Tensor, Tensor>& x) {
    const Tensor next = total + x.first * x.second;
    return std::pair(next, std::vector{total, next});
  };
  const std::pair xs(longs({1, 2, 3}), longs({10, 100, 1000}));
  const auto [last, ys] = scan(step, asarray(std::int64_t{0}), xs, {.reverse = true});
  EXPECT_EQ(last.item<int>(), 3210);
  expect_same(ys[0], longs({3200, 3000, 0}));
  expect_same(ys[1], longs({3210, 3200, 3000}));
}

TEST(Scan, TakesAnEmptyTupleForNoInputsOrOutputs) {
  const auto twice = [](const Tensor& x, std::tuple<> none) { return std::tuple(2 * x, none); };
  expect_same(scan(twice, asarray(1.0), std::tuple(), {.length = 5}).first, asarray(32.0));
}

TEST(ForiLoop, HasDerivativesByWhatItClosesOver) {
  const auto fourth_power = [](const Tensor& x) {
    return fori_loop(0, 4, [&](const Tensor&, const Tensor& c) { return c * x; }, asarray(1.0));
  };
  expect_same(grad(fourth_power)(asarray(3.0)), asarray(108.0));
  expect_same(grad(grad(grad(fourth_power)))(asarray(3.0)), asarray(72.0));
}

TEST(ForiLoop, WritesAtItsIndexAndTakesBatchedBounds) {
  const auto squares = [](const Tensor& count) {
    const auto body = [](const Tensor& i, Tensor x) { return x.at(i) = i * i; };
    return fori_loop(1, count, body, zeros({3}, {int64}));
  };
  expect_same(vmap(squares)(longs({3, 2})), reshape(longs({0, 1, 4, 0, 1, 0}), {2, 3}));
}

TEST(WhileLoop, CarriesADictInAnyOrder) {
  const auto body = [](const TensorDict& c) {
    return TensorDict{{"b", c.at("a") % c.at("b")}, {"a", c.at("b")}};
  };
  const TensorDict last = while_loop([](const TensorDict& c) { return c.at("b") != 0; }, body,
                                     TensorDict{{"a", asarray(48)}, {"b", asarray(18)}});
  EXPECT_EQ(last.at("a").item<int>(), 6);
}

TEST(Loops, NameACarryThatChanges) {
  const std::vector init{zeros({2}), zeros({2})};
  const auto run = [&](const std::vector<Tensor>& next) {
    return [&] { fori_loop(0, 2, [&](const Tensor&, const auto&) { return next; }, init); };
  };
  expect_error<ValueError>(run({zeros({2}), zeros({3})}), {"tensor 1 of the carry", "(3,)"});
  expect_error<TypeError>(run({zeros({2}, {int8}), zeros({2})}), {"tensor 0 of the carry", "int8"});
  expect_error<ValueError>(run({zeros({2})}), {"2 tensors", "structure"});
}

TEST(Loops, RefuseAnAssignmentToATensorOutsideTheBody) {
  Tensor count = zeros({});
  const auto body = [&](const Tensor&, const Tensor& x) { return x + (count += 1); };
  expect_error<ValueError>([&] { fori_loop(0, 3, body, zeros({})); }, {"fori_loop", "carry"});
}

TEST(Loops, AllowTheLibrarysOwnAssignmentsInTheBody) {
  nn::Linear layer(2, 2, {.bias = false});
  const auto cube = elementwise([](const kernel::Value& x) { return x * x * x; });
  const auto apply = [&](const Tensor& x, const Tensor& weight) {
    const Tensor h = nn::functional_call(layer, {{"weight", weight}}, x);
    const auto halve = [](const Tensor&, const Tensor& c) { return c / 2; };
    const Tensor mixed = nn::scaled_dot_product_attention(h, h, h);
    return std::pair(fori_loop(0, 2, halve, vmap(checkpoint(cube))(mixed)), std::tuple());
  };
  const Tensor x = normal({3, 2}, 0), weights = normal({2, 2, 2}, 1);
  const auto scanned = [&](const Tensor& w) { return sum(scan(apply, x, w).first); };
  const auto plain = [&](const Tensor& w) { return sum(apply(apply(x, w[0]).first, w[1]).first); };
  expect_same(grad(scanned)(weights), grad(plain)(weights));
}

}  // namespace
}  // namespace frit::testing
