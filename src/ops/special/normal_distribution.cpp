#include "ops/special/normal_distribution.hpp"

#include <numbers>

#include "frit/special.hpp"
#include "math/functions.hpp"
#include "math/special/functions.hpp"
#include "ops/elementwise/definition.hpp"
#include "ops/special/derivatives.hpp"

namespace frit {
namespace ops {
namespace {

constexpr double kDensityAtZero = std::numbers::inv_sqrtpi / std::numbers::sqrt2;

const Derivatives& kErfcxDerivatives = Derivatives::make("erfcx", math::erfcx_derivative);
const Derivatives& kLogNdtrDerivatives = Derivatives::make("log_ndtr", math::log_ndtr_derivative);

const Elementwise kErfcx = Unary{
    .name = "erfcx",
    .summary = "exp(x * x) * erfc(x), without overflow or underflow on the way.",
    .accepts = Accepts::kAsFloats,
    .formula = math::erfcx,
    .error_bound = 4,
    .derivative = [](const Tensor& x, const Tensor&) { return kErfcxDerivatives(1, x); },
};

const Elementwise kNdtr = Unary{
    .name = "ndtr",
    .summary = "The standard normal distribution function.",
    .accepts = Accepts::kAsFloats,
    .formula = math::ndtr,
    .error_bound = 8,
    .derivative = [](const Tensor& x, const Tensor&) { return normal_density(x); },
};

const Elementwise kLogNdtr = Unary{
    .name = "log_ndtr",
    .summary = "The logarithm of ndtr, accurate in both tails.",
    .accepts = Accepts::kAsFloats,
    .formula = math::log_ndtr,
    .error_bound = 8,
    .derivative = [](const Tensor& x, const Tensor&) { return kLogNdtrDerivatives(1, x); },
};

const Elementwise kNdtri = Unary{
    .name = "ndtri",
    .summary = "The inverse of ndtr.",
    .accepts = Accepts::kAsFloats,
    .formula = math::ndtri,
    .error_bound = 8,
    .derivative = [](const Tensor&,
                     const Tensor& y) { return 1 / kDensityAtZero * exp(0.5 * square(y)); },
};

}  // namespace

Tensor normal_density(const Tensor& x) { return kDensityAtZero * exp(-0.5 * square(x)); }

}  // namespace ops

Tensor erfcx(const Tensor& x) { return ops::kErfcx(x); }
Tensor ndtr(const Tensor& x) { return ops::kNdtr(x); }
Tensor log_ndtr(const Tensor& x) { return ops::kLogNdtr(x); }
Tensor ndtri(const Tensor& p) { return ops::kNdtri(p); }

}  // namespace frit
