#include <numbers>

#include "frit/special.hpp"
#include "math/functions.hpp"
#include "ops/elementwise/definition.hpp"
#include "ops/special/normal_distribution.hpp"

namespace frit {
namespace ops {
namespace {

const Elementwise kGelu = Unary{
    .name = "gelu",
    .summary = "The operand times the standard normal distribution function at it.",
    .accepts = Accepts::kAsFloats,
    .formula = math::gelu,
    .error_bound = 8,
    // At the infinities the density is 0, and a plain product would be NaN.
    .derivative = [](const Tensor& x,
                     const Tensor&) { return ndtr(x) + chain(normal_density(x), x); },
};

const Elementwise kSigmoid = Unary{
    .name = "sigmoid",
    .summary = "The logistic function, 1 / (1 + exp(-x)).",
    .accepts = Accepts::kAsFloats,
    .formula = math::sigmoid,
    .error_bound = 4,
    // y * (1 - y) would cancel to zero for large x.
    .derivative = [](const Tensor& x, const Tensor& y) { return y * sigmoid(-x); },
};

// `value`, but 0 where |x| is so large that the derivatives below are constant. An infinite factor
// would make a derivative NaN there.
Tensor zero_where_flat(const Tensor& x, const Tensor& value) {
  return where(abs(x) > 1000, 0, value);
}

// sigmoid(z) + sigmoid(-z) * w, with one exponential and one division.
const Elementwise kSigmoidBlend = Binary{
    .name = "sigmoid_blend",
    .accepts = Accepts::kAsFloats,
    .formula =
        [](Value z, Value w) {
          const Value decay = math::exp(-abs(z));
          return select(z < 0, decay + w, fma(decay, w, 1)) / (1 + decay);
        },
    .partials = {
        [](const At& at) { return chain(at.change, sigmoid(at.a) * sigmoid(-at.a) * (1 - at.b)); },
        [](const At& at) { return chain(at.change, sigmoid(-at.a)); }},
};

const Elementwise kSilu = Unary{
    .name = "silu",
    .summary = "The operand times its sigmoid.",
    .accepts = Accepts::kAsFloats,
    .formula = math::silu,
    .error_bound = 4,
    .derivative = [](const Tensor& x,
                     const Tensor& y) { return kSigmoidBlend(x, zero_where_flat(x, y)); },
};

const Elementwise kSoftplus = Unary{
    .name = "softplus",
    .summary = "log(1 + exp(x)), without overflow on the way.",
    .accepts = Accepts::kAsFloats,
    .formula = math::softplus,
    .error_bound = 4,
    .derivative = [](const Tensor& x, const Tensor&) { return sigmoid(x); },
};

const Elementwise kElu = Binary{
    .name = "elu",
    .summary = "The operand where it is positive, and alpha * expm1 of it elsewhere.",
    .parameters = {{{}, {"alpha", 1.0}}},
    .accepts = Accepts::kAsFloats,
    .formula = math::elu,
    .error_bound = 4,
    .partials = {
        [](const At& at) { return chain(at.change, where(at.a > 0, 1, at.b * exp(at.a))); },
        [](const At& at) { return chain(at.change, where(at.a > 0, 0, expm1(at.a))); }},
};

// gelu_tanh(x) = x * sigmoid(z), where z = a * x + b * x^3.
Tensor gelu_tanh_derivative(const Tensor& x, const Tensor& y) {
  constexpr double kA = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double kB = 0.044715 * kA;
  const Tensor x_squared = square(zero_where_flat(x, x));
  const Tensor z = x * (kA + kB * x_squared);
  return kSigmoidBlend(z, zero_where_flat(x, y) * (kA + 3 * kB * x_squared));
}

const Elementwise kGeluTanh = Unary{
    .name = "gelu_tanh",
    .summary = "The approximation of gelu by a hyperbolic tangent.",
    .accepts = Accepts::kAsFloats,
    .formula = math::gelu_tanh,
    .error_bound = 8,
    .derivative = gelu_tanh_derivative,
};

}  // namespace
}  // namespace ops

Tensor gelu(const Tensor& x) { return ops::kGelu(x); }
Tensor sigmoid(const Tensor& x) { return ops::kSigmoid(x); }
Tensor silu(const Tensor& x) { return ops::kSilu(x); }
Tensor softplus(const Tensor& x) { return ops::kSoftplus(x); }
Tensor elu(const Operand& x, const Operand& alpha) { return ops::kElu(x, alpha); }
Tensor gelu_tanh(const Tensor& x) { return ops::kGeluTanh(x); }

}  // namespace frit
