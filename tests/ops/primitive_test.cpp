// A primitive with five inputs and three outputs, computed in each way that one can be.

#include "ops/primitive.hpp"

#include <bit>
#include <future>

#include "support/support.hpp"

namespace frit::testing {
namespace {

using ops::Tensors;

struct Calls {
  int runs = 0, decompositions = 0;
  std::function<void()> while_planning{};
};

/// The sum of five tensors times a factor, the product of the first two, and 1,000 copies of each
/// element of the first.
class Mix final : public ops::Primitive {
 public:
  Mix(int factor, bool decomposes, Calls& calls)
      : Primitive({to_bits(factor), to_bits(decomposes), std::bit_cast<Bits>(&calls)}),
        factor_(static_cast<float>(factor)),
        decomposes_(decomposes),
        calls_(calls) {}

  static Tensors by_ops(const Tensors& x, float factor) {
    return {(x[0] + x[1] + x[2] + x[3] + x[4]) * factor, x[0] * x[1],
            tile(reshape(x[0], {-1}), {1000})};
  }

  std::string name() const override { return "mix"; }

  std::vector<ops::TensorType> output_types(const Tensors& x) const override {
    return {{float32, x[0].shape()}, {float32, x[0].shape()}, {float32, {1000 * x[0].size()}}};
  }

  Tensor pull_back(const ops::Backward& call, std::size_t input) const override {
    const Tensor from_sum = call.cotangents[0] * factor_;
    return input < 2 ? from_sum + call.cotangents[1] * call.inputs[1 - input] : from_sum;
  }

 private:
  Tensors decompose(const Tensors& x) const override {
    if (!decomposes_) return {};
    ++calls_.decompositions;
    if (calls_.while_planning) calls_.while_planning();
    return by_ops(x, factor_);
  }

  void run(const Tensors& x, const Tensors& y) const override {
    ++calls_.runs;
    const auto at = [](const Tensor& tensor) { return ops::address_of<float>(tensor); };
    for (std::int64_t i = 0; i < x[0].size(); ++i) {
      at(y[0])[i] = (at(x[0])[i] + at(x[1])[i] + at(x[2])[i] + at(x[3])[i] + at(x[4])[i]) * factor_;
      at(y[1])[i] = at(x[0])[i] * at(x[1])[i];
    }
    for (std::int64_t i = 0; i < y[2].size(); ++i) at(y[2])[i] = at(x[0])[i % x[0].size()];
  }

  float factor_;
  bool decomposes_;
  Calls& calls_;
};

class Primitives : public ::testing::TestWithParam<bool> {
 protected:
  Tensors mix(const Tensors& x, int factor = 2) {
    return Ref<Mix>::make(factor, GetParam(), calls_)->apply(x);
  }

  /// One is pending, one is transposed, one is a constant and two are the same.
  static Tensors inputs(const Shape& shape) {
    const Tensor a = normal(shape, 1);
    return {a, exp(normal(shape, 2)), matrix_transpose(normal({shape[1], shape[0]}, 3)),
            ones(shape), a};
  }

  /// Cached plans outlive a test, so each has its own.
  Calls& calls_ = *all_calls->emplace_back(new Calls());
  static inline auto* const all_calls = new std::vector<std::unique_ptr<Calls>>();
};

INSTANTIATE_TEST_SUITE_P(RunOrDecomposed, Primitives, ::testing::Bool());

TEST_P(Primitives, TakeAnyNumberOfInputsAndOutputs) {
  const Tensors x = inputs({3, 4});
  const Tensors found = mix(x), expected = Mix::by_ops(x, 2);
  EXPECT_EQ(calls_.runs + calls_.decompositions, 0);
  for (std::size_t i = 0; i < found.size(); ++i) expect_same(found[i], expected[i]);
  EXPECT_EQ(calls_.runs, GetParam() ? 0 : 1);
}

TEST_P(Primitives, SharePlansOnlyIfTheirParametersAgree) {
  const Tensors x = inputs({3, 4});
  eval(x);
  for (const int factor : {2, 3, 2, 3}) {
    const Tensor found = mix(x, factor)[0];
    expect_same(found, Mix::by_ops(x, static_cast<float>(factor))[0]);
  }
  EXPECT_EQ(calls_.decompositions, GetParam() ? 2 : 0);
}

TEST_P(Primitives, KeepNoOutputThatWasDropped) {
  Tensors x = inputs({8, 8});
  eval(x);
  std::vector<Tensor> log;
  const Stats cost = measure([&] {
    for (int step = 0; step < 20; ++step) {
      const Tensors y = mix(x);
      x[0] = y[0];
      log.push_back(y[1]);
    }
    eval(x[0]);
  });
  EXPECT_LT(cost.peak_bytes, 2 * 64'000 * 4);
  EXPECT_LT(cost.bytes_in_use, 64'000);
}

TEST_P(Primitives, WorkUnderGradAndVmap) {
  const Tensors x = inputs({3, 4});
  const auto gradients = [&](const std::function<Tensors(const Tensors&)>& f) {
    const auto loss = [&](const Tensor& a, const Tensor& b) {
      const Tensors y = f({a, b, b, a, x[2][0]});
      return sum(y[0]) + sum(y[1] * y[1]);
    };
    const Tensor rounded = round(x[0] * 4);
    return vmap(grad(loss))(rounded, round(x[1]));
  };
  const Tensor found = gradients([&](const Tensors& each) { return mix(each); });
  EXPECT_EQ(found.to_vector<float>(),
            gradients([](const Tensors& each) { return Mix::by_ops(each, 2); }).to_vector<float>());
}

TEST(Planning, LetsOtherThreadsEvaluate) {
  static Calls calls;
  const Tensor x = ones({5});
  std::future<float> other;
  std::future_status status{};
  calls.while_planning = [&] {
    other = std::async(std::launch::async, [&] { return sum(x + 1).item<float>(); });
    status = other.wait_for(std::chrono::seconds(60));
  };
  expect_same(Ref<Mix>::make(1, true, calls)->apply({x, x, x, x, x})[0], full({5}, 5.0F));
  EXPECT_EQ(status, std::future_status::ready);
  EXPECT_EQ(other.get(), 10);
}

}  // namespace
}  // namespace frit::testing
