#include "support/programs.hpp"
#include "support/support.hpp"

namespace frit::testing {
namespace {

using Function = std::function<Tensor(const Tensor&)>;

Tensor random_of(DType dtype, const Shape& shape, std::uint64_t seed) {
  const Tensor re = normal(shape, seed, float64);
  return is_complex(dtype) ? re + normal(shape, seed + 50, float64) * Scalar::from_parts(0, 1) : re;
}

/// Checks the gradient of a weighted sum of `f` against central differences, and then that of the
/// gradient itself, down to the given order. A complex gradient holds those for the two parts.
void expect_derivatives(const Function& f, const Tensor& x, int order = 2) {
  constexpr double kStep = 1e-6;
  const Tensor result = f(x);
  const Tensor weights =
      random_of(result.dtype(), result.shape(), 100 + static_cast<std::uint64_t>(order));
  const auto total = [&](const Tensor& at) { return sum(real(f(at) * weights)); };
  const Tensor gradient = grad(total)(x);
  ASSERT_EQ(gradient.shape(), x.shape());
  ASSERT_EQ(gradient.dtype(), x.dtype());
  eval(gradient);
  for (int part = 0; part < (is_complex(x.dtype()) ? 2 : 1); ++part) {
    const std::vector<double> found =
        (part == 0 ? real(gradient) : imag(gradient)).to_vector<double>();
    const Scalar step = part == 0 ? kStep : Scalar::from_parts(0, kStep);
    for (std::size_t i = 0; i < found.size(); ++i) {
      const Tensor nudge = step * astype(reshape(arange(x.size()), x.shape()) == i, x.dtype());
      const double expected =
          (total(x + nudge).item<double>() - total(x - nudge).item<double>()) / (2 * kStep);
      EXPECT_NEAR(found[i], expected, 1e-6 * (1 + std::abs(expected)))
          << "element " << i << ", order " << order;
    }
  }
  if (order > 1) expect_derivatives(grad(total), x, order - 1);
}

/// Returns the number of ops that are differentiable on the dtype.
int check_every_elementwise_op(DType dtype, int order) {
  const Tensor anywhere = random_of(dtype, {3}, 1);
  const Tensor other = random_of(dtype, {2, 3}, 2);
  int checked = 0;
  for (const ElementwiseOp* op : elementwise_ops()) {
    if (!op->takes(dtype) || op->name() == "where") continue;
    SCOPED_TRACE(op->name());
    for (std::size_t place = 0; place < op->arity(); ++place) {
      // The first of these points that is within the domain.
      const std::vector<Tensor> candidates{anywhere, 0.9 * tanh(anywhere), abs(anywhere) + 1.1,
                                           0.5 + 0.4 * tanh(anywhere)};
      const bool needs_positive = op->name() == "pow" || op->name() == "xlogy";
      const Tensor fixed = needs_positive && dtype == float64 ? abs(other) : other;
      const auto apply = [&](const Tensor& value) {
        const Tensor shifted = fixed + 0.7;
        std::vector<Operand> operands{fixed, fixed, shifted};
        operands[place] = value;
        return op->call(std::span(operands).first(op->arity()));
      };
      if (apply(anywhere).dtype() == bool_) break;
      const auto x = std::ranges::find_if(
          candidates, [&](const Tensor& each) { return !max(isnan(apply(each))).item<bool>(); });
      expect_derivatives(apply, candidates.at(static_cast<std::size_t>(x - candidates.begin())),
                         order);
      checked += place == 0 ? 1 : 0;
    }
  }
  return checked;
}

TEST(FiniteDifferences, EveryElementwiseOpInEachOperand) {
  EXPECT_GE(check_every_elementwise_op(float64, 3), 60);
}
TEST(FiniteDifferences, EveryComplexOpInEachOperand) {
  EXPECT_GE(check_every_elementwise_op(complex128, 2), 35);
}

TEST(FiniteDifferences, ComplexSumsAndProducts) {
  const Tensor m = random_of(complex128, {3, 2}, 2);
  expect_derivatives([&](const Tensor& z) { return matmul(z, m) * mean(z); },
                     random_of(complex128, {2, 3}, 1));
}

TEST(FiniteDifferences, ViewsReductionsAndMatmuls) {
  const Tensor m = normal({4, 3}, 2, float64);
  const Tensor batch = normal({2, 1, 4, 2}, 3, float64);
  const std::vector<Function> functions{
      [](const Tensor& x) { return where(x > 0, x * x, sin(x)); },
      [](const Tensor& x) { return reshape(permute_dims(x, {2, 0, 1}), {-1}); },
      [](const Tensor& x) { return broadcast_to(x[{Slice{}, newaxis}], {2, 2, 3, 3, 4}); },
      [](const Tensor& x) { return x[{1, Slice{.step = -2}, Slice{1, 3}}] * x[{0, 0, 0}]; },
      [](const Tensor& x) { return x[{ellipsis, Slice{.step = -1}}] * x; },
      [](const Tensor& x) { return sum(x[Slice{0, 0}]) + sum(x, {.axis = {0, 2}}); },
      [](const Tensor& x) { return mean(x, {.axis = 1, .keepdims = true}); },
      [](const Tensor& x) { return max(x, {.axis = -1}) + min(x); },
      [](const Tensor& x) { return softmax_by_hand(x, 1); },
      [](const Tensor& x) { return layer_norm(x, x[{0, 0}], x[{1, 1}]); },
      [&](const Tensor& x) { return matmul(x, m); },
      [&](const Tensor& x) { return matmul(m, x); },
      [&](const Tensor& x) { return matmul(x, batch); },
      [](const Tensor& x) { return matmul(x, x[{0, 0}]) + matmul(x[{0, 1}], x[{1, 0}]); },
  };
  for (std::size_t i = 0; i < functions.size(); ++i) {
    SCOPED_TRACE(i);
    expect_derivatives([&](const Tensor& x) { return square(functions[i](x)); },
                       normal({2, 3, 4}, 1, float64));
  }
}

}  // namespace
}  // namespace frit::testing
