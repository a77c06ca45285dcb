// The exponential, gamma and beta distributions. Around the draws themselves this is ordinary
// tensor code, which gives their gradients.

#include <cmath>
#include <limits>
#include <utility>

#include "frit/creation.hpp"
#include "frit/functions.hpp"
#include "frit/sampling.hpp"
#include "math/distributions.hpp"
#include "ops/elementwise/definition.hpp"
#include "ops/random/draws.hpp"
#include "ops/shared.hpp"
#include "tensor/history.hpp"

namespace frit::random {
namespace {

// The operands are the counter, the seed, and which of a draw's independent parts this is.
const ops::BareFormula kExponential("exponential", [](ops::Elements operands, DType result) {
  const math::Block bits =
      math::random_block(operands[0].re, operands[1].re, operands[2].re, lang::constant(uint32, 0));
  return math::Element{result, math::exponential_from(bits, result)};
});

const ops::BareFormula kGamma("gamma", [](ops::Elements operands, DType result) {
  return math::Element{
      result, math::gamma_from(operands[0].re, operands[1].re, operands[2].re, operands[3].re)};
});

const ops::BareFormula kGammaDerivative("gamma_derivative", [](ops::Elements operands,
                                                               DType result) {
  return math::Element{result, math::gamma_derivative(operands[0].re, operands[1].re)};
});

Tensor gamma_derivative(const Tensor& a, const Tensor& x) {
  return tensor::recorded(ops::apply_formula(kGammaDerivative, x.dtype(), x.shape(), a, x), {&a},
                          [](auto&, std::size_t, auto&) -> Tensor {
                            fail<TypeError>(
                                "gamma: gamma and beta draws have only first derivatives by their "
                                "shape parameters. Apply stop_gradient to those, or to the "
                                "gradient.");
                          });
}

enum class Zero : std::uint8_t { kAllowed, kRefused };

/// A draw of floats. Half types are drawn in float32, and rounded.
class FloatDraw {
 public:
  FloatDraw(std::string_view op, std::initializer_list<Operand> parameters, const Shape& shape,
            const Options& options)
      : op_(op),
        placement_(op, parameters, shape, options),
        dtype_(options.dtype.value_or(placement_.floats)) {
    if (!is_floating(dtype_)) ops::reject_dtype(op, dtype_, is_floating);
  }

  /// NaN where it is out of range. As a factor, that reaches the gradient too.
  Tensor parameter(std::string_view name, const Operand& given, Zero zero) const {
    const DType wide = widened(dtype_);
    if (given.tensor() == nullptr) {
      const auto number = given.scalar().as<double>();
      const double held = wide == float32 ? static_cast<float>(number) : number;
      if (!std::isfinite(held) || number < 0 || (held == 0 && zero == Zero::kRefused)) {
        fail<ValueError>("{}: {} must be {} and finite in {}, not {}.", op_, name,
                         zero == Zero::kRefused ? "positive" : "at least 0", wide, given.scalar());
      }
    }
    Tensor x = placement_.tensor_of(given, wide);
    if (given.tensor() == nullptr) return x;
    const Tensor is_valid = logical_and(zero == Zero::kRefused ? x > 0 : x >= 0, isfinite(x));
    return x * where(is_valid, ones_like(x), std::numeric_limits<double>::quiet_NaN());
  }

  /// Call it once, after all the checks.
  void start() { counters_ = take_counters(op_, placement_.shape, dtype_, placement_.options); }

  Tensor exponential(std::uint32_t part) const { return sample(kExponential, part); }

  /// A gamma draw is `large * exp(-decay / a)`. For an `a` below 1, `large` is a draw for a + 1 and
  /// `decay` is exponential. Otherwise `decay` is 0. It takes this part and the next.
  std::pair<Tensor, Tensor> gamma_factors(const Tensor& a, std::uint32_t part) const {
    const Tensor is_small = a < 1;
    const Tensor raised = where(is_small, a + 1, a);
    const auto rule = [](tensor::AutogradNode& self, std::size_t, const Tensor& cotangent) {
      const Tensor given = self.input(0);
      return ops::sum_to_shape(ops::chain(cotangent, gamma_derivative(given, self.result())),
                               given.shape());
    };
    return {tensor::recorded(sample(kGamma, part + 1, raised), {&raised}, rule),
            where(is_small, exponential(part), 0)};
  }

  Tensor rounded(const Tensor& x) const { return astype(x, dtype_); }

 private:
  Tensor sample(const graph::Formula& formula, std::uint32_t part, const auto&... more) const {
    return ops::apply_formula(formula, widened(dtype_), placement_.shape, counters_.counter,
                              counters_.seed, placement_.tensor_of(part, uint32), more...);
  }

  std::string_view op_;
  Placement placement_;
  DType dtype_;
  Counters counters_;
};

}  // namespace

Tensor exponential(const Shape& shape, const ScaleOptions& options) {
  FloatDraw draws("exponential", {options.scale}, shape,
                  {options.dtype, options.device, options.generator});
  const Tensor scale = draws.parameter("scale", options.scale, Zero::kAllowed);
  draws.start();
  return draws.rounded(draws.exponential(0) * scale);
}

Tensor gamma(const Operand& a, const Shape& shape, const ScaleOptions& options) {
  FloatDraw draws("gamma", {a, options.scale}, shape,
                  {options.dtype, options.device, options.generator});
  const Tensor own = draws.parameter("a", a, Zero::kAllowed);
  const Tensor scale = draws.parameter("scale", options.scale, Zero::kAllowed);
  draws.start();
  const auto [large, decay] = draws.gamma_factors(own, 0);
  if (a.tensor() == nullptr && a.scalar().as<double>() >= 1) return draws.rounded(large * scale);
  return draws.rounded(large * scale * exp(-decay / abs(own)));  // -0 must count as 0.
}

// x / (x + y) for two gamma draws. For tiny parameters both underflow, but their ratio's logarithm
// does not. Its two large terms are scaled down while they are subtracted.
Tensor beta(const Operand& a, const Operand& b, const Shape& shape, const Options& options) {
  FloatDraw draws("beta", {a, b}, shape, options);
  const Tensor first = draws.parameter("a", a, Zero::kRefused);
  const Tensor second = draws.parameter("b", b, Zero::kRefused);
  draws.start();
  const auto [x, decay_of_x] = draws.gamma_factors(first, 0);
  const auto [y, decay_of_y] = draws.gamma_factors(second, 2);
  const Tensor least = tensor::detached(minimum(first, second));
  const Tensor decay = (decay_of_x * (least / first) - decay_of_y * (least / second)) / least;
  return draws.rounded(sigmoid(log(x / y) - decay));
}

}  // namespace frit::random
