#include "math/special/functions.hpp"

#include "frit/special.hpp"
#include "ops/elementwise/definition.hpp"
#include "ops/special/derivatives.hpp"

namespace frit {
namespace ops {
namespace {

const Derivatives& kPolygamma = Derivatives::make("digamma", math::polygamma);
const Derivatives& kSincDerivatives = Derivatives::make("sinc", math::sinc_derivative);
const Derivatives& kI0Derivatives = Derivatives::make("i0", math::i0_derivative);

const Elementwise kLgamma = Unary{
    .name = "lgamma",
    .summary = "The logarithm of the gamma function's magnitude.",
    .accepts = Accepts::kAsFloats,
    .formula = math::lgamma,
    .error_bound = 4,
    .derivative = [](const Tensor& x, const Tensor&) { return digamma(x); },
};

const Elementwise kDigamma = Unary{
    .name = "digamma",
    .summary = "The derivative of lgamma.",
    .accepts = Accepts::kAsFloats,
    .formula = math::digamma,
    .error_bound = 8,
    .derivative = [](const Tensor& x, const Tensor&) { return kPolygamma(1, x); },
};

const Elementwise kLogit = Unary{
    .name = "logit",
    .summary = "log(x / (1 - x)), the inverse of sigmoid.",
    .accepts = Accepts::kAsFloats,
    .formula = math::logit,
    .error_bound = 2,
    .inverse_derivative = [](const Tensor& x, const Tensor&) { return x * (1 - x); },
};

const Elementwise kXlogy = Binary{
    .name = "xlogy",
    .summary = "a * log(b), but 0 where a is 0 and b is not NaN.",
    .accepts = Accepts::kAsFloats,
    .formula = math::xlogy,
    .error_bound = 4,
    // Where the result is 0 only by definition, so is the derivative, as in PyTorch.
    .partials = {[](const At& at) {
                   return chain(at.change, where(logical_and(at.a == 0, at.b <= 0), 0, log(at.b)));
                 },
                 [](const At& at) { return chain(at.change, chain_over(at.a, at.b)); }},
    .reads = tensor::Reads::kInputs,
};

const Elementwise kSinc = Unary{
    .name = "sinc",
    .summary = "sin(pi * x) / (pi * x), and 1 at 0.",
    .accepts = Accepts::kAsFloats,
    .formula = math::sinc,
    .error_bound = 4,
    .derivative = [](const Tensor& x, const Tensor&) { return kSincDerivatives(1, x); },
};

const Elementwise kI0 = Unary{
    .name = "i0",
    .summary = "The modified Bessel function of the first kind, of order 0.",
    .accepts = Accepts::kAsFloats,
    .formula = math::i0,
    .error_bound = 8,
    .derivative = [](const Tensor& x, const Tensor&) { return i1(x); },
};

const Elementwise kI1 = Unary{
    .name = "i1",
    .summary = "The modified Bessel function of the first kind, of order 1.",
    .accepts = Accepts::kAsFloats,
    .formula = math::i1,
    .error_bound = 8,
    .derivative = [](const Tensor& x, const Tensor&) { return kI0Derivatives(2, x); },
};

}  // namespace
}  // namespace ops

Tensor lgamma(const Tensor& x) { return ops::kLgamma(x); }
Tensor digamma(const Tensor& x) { return ops::kDigamma(x); }
Tensor logit(const Tensor& p) { return ops::kLogit(p); }
Tensor xlogy(const Operand& a, const Operand& b) { return ops::kXlogy(a, b); }
Tensor sinc(const Tensor& x) { return ops::kSinc(x); }
Tensor i0(const Tensor& x) { return ops::kI0(x); }
Tensor i1(const Tensor& x) { return ops::kI1(x); }

}  // namespace frit
