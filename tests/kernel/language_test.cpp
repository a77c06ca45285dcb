// The C++ spellings. tests/python/kernel/test_kernels.py and its neighbours go through the
// meanings.

#include "support/support.hpp"

namespace frit::kernel {
namespace {

using testing::expect_error;
using testing::expect_same;
using testing::normal;
using Tensors = std::vector<Tensor>;

template <int kPower>
Value power(const Value& x) {
  if constexpr (kPower == 1) {
    return x;
  } else {
    return x * power<kPower - 1>(x);
  }
}

TEST(ElementFunction, TakesHelpersAndMathFunctionsAndFuses) {
  const auto f = elementwise(
      [](const auto& x, const auto& y) { return frit::exp(x) * power<3>(y) + tanh(x); });
  const Tensor x = normal({5, 1}, 1), y = normal({7}, 2);
  const Tensor found = sum(f(x + 1, y), {.axis = 1});
  expect_same(found, sum(exp(x + 1) * (y * (y * y)) + tanh(x + 1), {.axis = 1}));
  const Tensor wide = normal({64}, 3), fused = f(wide * 2, wide) - 1;
  EXPECT_EQ(testing::measure([&] { eval(fused); }).launches, 1);
}

TEST(ElementFunction, BranchesHaveDerivatives) {
  const auto f = elementwise([](const Value& x) {
    Variable y = x;
    when(x > 0, [&] { y = sqrt(x); }, [&] { y *= 3; });
    return y;
  });
  const Tensor x = asarray({-2.0F, 4.0F});
  expect_same(f(x), asarray({-6.0F, 2.0F}));
  expect_same(grad([&](const Tensor& v) { return sum(f(v)); })(x), asarray({3.0F, 0.25F}));
}

TEST(ElementFunction, GivesSeveralResultsAndTakesSlopesByHand) {
  const auto both = elementwise([](const Value& x) { return std::pair(x + 1, x > 0); });
  const auto [next, is_positive] = both(asarray({-1, 2}));
  expect_same(next, asarray({0, 3}));
  expect_same(is_positive, asarray({false, true}));

  const auto root = elementwise(
      [](const Value& x) {
        Variable y = x;
        loop_while([&] { return y * y > x; }, [&] { y -= 1; });
        return y;
      },
      [](const Value&, const Value& y) { return 0.5 / y; });
  const auto [value, derivative] =
      value_and_grad([&](const Tensor& x) { return sum(root(x)); })(asarray({4.0F, 16.0F}));
  EXPECT_EQ(value.item<float>(), 6);
  expect_same(derivative, asarray({0.25F, 0.125F}));
  EXPECT_THAT(root.source("metal", derivative), ::testing::HasSubstr("for (;;)"));
}

// With a loop and two results, it runs as a whole kernel.
TEST(ElementFunction, ItsFloatsFollowItsOperandsAndNotItsResults) {
  const auto f = elementwise([](const Value& x, const Value& offset) {
    Variable total(0.0);
    loop(3, [&](const Value&) { total += x; });
    return std::pair(total, astype(total, float64) + offset);
  });
  const auto [totals, shifted] = f(asarray({1.0F, 2.0F}), 0.1);
  expect_same(totals, asarray({3.0F, 6.0F}));
  EXPECT_EQ(shifted.to_vector<double>(), (std::vector{3 + double{0.1F}, 6 + double{0.1F}}));
}

TEST(Variable, ACopyIsAnotherAndAValueIsAMoment) {
  const auto f = elementwise([](const Value& x) {
    Variable a = x, b = a;
    const Value before = a;
    loop(3, [&](const Value&) { a += b; });
    b = a;
    a = 0;
    return std::tuple(a, b, before);
  });
  EXPECT_EQ(stack(frit::detail::tensors_in(f(asarray(2)))).to_vector<int>(),
            (std::vector{0, 8, 2}));
}

TEST(Kernel, ParameterTypesSayWhatIsConstant) {
  int traces = 0;
  const Kernel scale("scale", [&](const Array& x, const Value& factor, int times, const Array& y) {
    ++traces;
    Variable value = x[global_index()];
    for (int i = 0; i < times; ++i) value *= factor;
    y.at(global_index()) += value;
  });
  const Tensor x = asarray({1.0F, 2.0F});
  expect_same(scale({{x}}, x, 2, 3)[0], asarray({9.0F, 18.0F}));
  expect_same(scale({{x}}, x, 3, 3)[0], asarray({28.0F, 56.0F}));
  EXPECT_EQ(traces, 1);
  expect_same(scale({{x}}, x, asarray(3.0F), 1)[0], asarray({4.0F, 8.0F}));
  expect_same(x, asarray({1.0F, 2.0F}));

  expect_error<TypeError>([&] { scale({{x}}, x, 2); }, {"scale", "4 parameters", "2 arguments"});
  expect_error<TypeError>([&] { scale({{x}}, 1, 2, 3); }, {"argument 0", "needs a tensor"});
  expect_error<TypeError>([&] { scale({{x}}, x, x, 3); }, {"argument 1", "Declare it as an Array"});
  expect_error<TypeError>([&] { scale({{x}}, x, 2, x); }, {"argument 2", "compile-time constant"});
  expect_error<TypeError>([&] { scale({{x}}, x, 2, 1.5); }, {"scale", "1.5", "int32"});
  expect_error<IndexError>([&] { eval(scale({{zeros({3})}}, x, 2, 1)); },
                           {"scale: index 2", "axis 0 of argument 0", "size is 2"});
}

TEST(Kernel, LinesHaveGeometry) {
  const Kernel geometry("geometry", [](const Array& x, const Array& y) {
    const Line v{x[0], x[1], 0};
    y.at(0) = Line{normalize(v), magnitude(v), dot(v, -v), v[1]};
  });
  expect_same(geometry({.outputs = {zeros({6})}, .grid = {{1}}}, asarray({3.0F, 4.0F}))[0],
              asarray({0.6F, 0.8F, 0.0F, 5.0F, -25.0F, 4.0F}));
}

TEST(Kernel, AValueCannotLeaveItsBranchOrItsKernel) {
  std::vector<Value> kept;
  const auto f = elementwise([&](const Value& x) {
    when(x < 0, [&] { kept.emplace_back(-x); });
    return kept[0];
  });
  expect_error<ValueError>([&] { f(ones({2})); }, {"escaped from the branch", "Variable"});
  expect_error<ValueError>([&] { exp(kept[0]); }, {"escaped from its kernel"});
}

TEST(CustomOp, HostCodeSeesStridesAndFillsSeveralOutputs) {
  const CustomOp op({
      .name = "sum_and_first",
      .launch =
          [](const Tensors& in) { return Launch{{zeros({in[0].shape()[0]}), full({}, 7.0)}}; },
      .cpu =
          [](const std::vector<Memory>& in, const std::vector<OutputMemory>& out) {
            const auto* x = static_cast<const float*>(in[0].data);
            for (std::int64_t i = 0; i < in[0].shape[0]; ++i) {
              for (std::int64_t j = 0; j < in[0].shape[1]; ++j)
                static_cast<float*>(out[0].data)[i] +=
                    x[i * in[0].strides[0] + j * in[0].strides[1]];
            }
            *static_cast<float*>(out[1].data) += static_cast<float>(in[0].strides[1]);
          },
  });
  const Tensor x = reshape(asarray({1.0F, 2.0F, 3.0F, 4.0F, 5.0F, 6.0F}), {2, 3});
  const Tensors results = op(matrix_transpose(x));
  expect_same(results[0], asarray({5.0F, 7.0F, 9.0F}));
  EXPECT_EQ(results[1].item<float>(), 7 + 3);
  expect_error<DeviceError>([&] { op(x.to_device("cuda")); },
                            {"sum_and_first", "no forward for cuda:0"});
  expect_error<TypeError>([&] { backward(sum(op(track(x))[0])); },
                          {"sum_and_first", "no derivative"});
}

TEST(Variable, TakesWritesThroughAPlainReference) {
  const auto bump = [](Tensor& value) { value += 1; };
  const auto f = elementwise([&](const Value& x) {
    Variable n = x, lanes = Line{x, 0};
    loop(3, [&](const Value&) { bump(n); });
    when(x > 1, [&] { lanes.at(1) = n; });
    return lanes[1];
  });
  expect_same(f(asarray({1.0F, 2.0F})), asarray({0.0F, 5.0F}));
  const auto g = elementwise([&](const Value& x) {
    Variable n = x;
    when(x > 1, [&] { bump(n); });
    return n;
  });
  expect_same(g(asarray({1.0F, 2.0F})), asarray({1.0F, 3.0F}));
}

TEST(Value, ABodyCannotAssignToATensorFromOutside) {
  using Change = std::function<void(Tensor&, Tensor&)>;
  using Body = std::function<void()>;
  const std::vector<Change> changes{
      [](Tensor& t, Tensor& other) { t = other; },
      [](Tensor& t, Tensor& other) { t += other; },
      [](Tensor& t, Tensor&) { t = zeros_like(t); },
      [](Tensor& t, Tensor&) { t.at(ellipsis) = 1; },
      [](Tensor& t, Tensor& other) { std::swap(t, other); },
  };
  const std::vector<std::function<void(const Value&, const Body&)>> blocks{
      [](const Value& x, const Body& body) { when(x < 0, body); },
      [](const Value& x, const Body& body) { when(x < 0, nullptr, body); },
      [](const Value&, const Body& body) { loop(3, [&](const Value&) { body(); }); },
      [](const Value& x, const Body& body) { loop_while([&] { return x < 0; }, body); },
      [](const Value& x, const Body& body) { when(x < 0, [&] { when(x < -1, body); }); },
  };
  for (const auto& block : blocks) {
    for (const Change& change : changes) {
      for (const bool is_constant : {false, true}) {
        const auto f = elementwise([&](const Value& x) {
          Tensors both{is_constant ? ones({}) : x * 2, exp(x)};
          block(x, [&] { change(both[0], both[1]); });
          return x;
        });
        expect_error<ValueError>([&] { f(ones({2})); }, {"from outside", "Make that a Variable"});
      }
    }
  }
}

TEST(Value, ABodyMayAssignToItsOwnTensors) {
  const auto f = elementwise([](const Value& x) {
    auto step = x + 0;
    step *= 2;
    Variable total(0, x.dtype());
    loop(3, [&](const Value&) {
      Tensors parts{x, x, step};
      parts.erase(parts.begin());
      std::swap(parts[0], parts[1]);
      when(x > 1, [&] {
        Tensor own = parts[0];
        own += 1;
        total += Tensor(std::move(own));
      });
      parts[1] = -parts[1];
      total += parts[1];
    });
    step = total;
    return step;
  });
  expect_same(f(asarray({1, 2})), asarray({-3, 9}));
}

TEST(Value, ServesWhereverATensorDoes) {
  const auto straight_through =
      custom_vjp([](const Value& x) -> Value { return round(x); },
                 [](const Tensors&, const Value&, const Value& g) { return g; });
  const auto f = elementwise([&](const auto& x) {
    const bool is_first = x.ndim() == 0;
    const Variable v = x;
    const Value cube = grad([](const Value& y) { return y * y * y; })(x);
    return (is_first ? x : Value(x * 2)) + (is_first ? v : x) + (is_first ? cube : v) +
           straight_through(x);
  });
  const Tensor x = asarray({2.25F});
  expect_same(f(x), asarray({2.25F + 2.25F + 3 * 2.25F * 2.25F + 2}));
  const auto rounded = elementwise([&](const Value& y) { return straight_through(y); });
  expect_same(grad([&](const Tensor& y) { return sum(rounded(y)); })(x), asarray({1.0F}));
}

TEST(Kernel, HasPrivateArraysAndBitcast) {
  const Kernel reverse("reverse", [](const Array& x, const Tensor& mask, const Array& y) {
    const Array own = private_array({3}, uint32);
    const Value i = global_index();
    loop(3, [&](const Value& k) { own.at(2 - k) = bitcast(x[{i, k}], uint32) ^ mask; });
    y.at({i, 0}) = bitcast(own.line(0, 3), float32);
  });
  const Tensor x = normal({70, 3}, 1);
  expect_same(
      reverse({.outputs = {x}, .grid = {{70}}}, x, full({}, 0x80000000U, {.dtype = uint32}))[0],
      -flip(x, {1}));
}

TEST(CustomVjp, ReplacesTheGradient) {
  const auto rounded =
      custom_vjp([](const Tensor& x, const Tensor& step) { return round(x / step) * step; },
                 [](const Tensors&, const Tensor& y, const Tensor& cotangent) {
                   return Tensors{cotangent * y, Tensor()};
                 });
  const Tensors gradients =
      grad([&](const Tensor& x, const Tensor& step) { return sum(rounded(x, step)); }, {0, 1})(
          asarray({0.6F, 2.1F}), asarray(0.5F));
  expect_same(gradients[0], asarray({0.5F, 2.0F}));
  expect_same(gradients[1], asarray(0.0F));
}

}  // namespace
}  // namespace frit::kernel
