#include <numbers>

#include "math/functions.hpp"
#include "ops/elementwise/definition.hpp"

namespace frit {
namespace ops {
namespace {

constexpr double kDerivativeAtZero = 2 * std::numbers::inv_sqrtpi;

Tensor erf_derivative(const Tensor& x) { return kDerivativeAtZero * exp(-square(x)); }

const Elementwise kErf = Unary{
    .name = "erf",
    .summary = "The error function.",
    .accepts = Accepts::kAsFloats,
    .formula = math::erf,
    .error_bound = 1,
    .derivative = [](const Tensor& x, const Tensor&) { return erf_derivative(x); },
};

const Elementwise kErfc = Unary{
    .name = "erfc",
    .summary = "1 less the error function, accurate where that is tiny.",
    .accepts = Accepts::kAsFloats,
    .formula = math::erfc,
    .error_bound = 4,
    .derivative = [](const Tensor& x, const Tensor&) { return -erf_derivative(x); },
};

const Elementwise kErfinv = Unary{
    .name = "erfinv",
    .summary = "The inverse of the error function.",
    .accepts = Accepts::kAsFloats,
    .formula = math::erfinv,
    .error_bound = 4,
    .derivative = [](const Tensor&,
                     const Tensor& y) { return 1 / kDerivativeAtZero * exp(square(y)); },
};

}  // namespace
}  // namespace ops

Tensor erf(const Tensor& x) { return ops::kErf(x); }
Tensor erfc(const Tensor& x) { return ops::kErfc(x); }
Tensor erfinv(const Tensor& x) { return ops::kErfinv(x); }

}  // namespace frit
