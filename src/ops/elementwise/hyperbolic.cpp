#include "math/functions.hpp"
#include "ops/elementwise/definition.hpp"

namespace frit {
namespace ops {
namespace {

const Elementwise kTanh = Unary{
    .name = "tanh",
    .summary = "The hyperbolic tangent.",
    .accepts = Accepts::kAsFloats,
    .formula = math::tanh,
    .error_bound = 1,
    // 1 - y * y would cancel to zero for large x, and abs would spoil higher derivatives at 0.
    .derivative =
        [](const Tensor& x, const Tensor&) {
          const Tensor decay = exp(2 * where(real(x) < 0, x, -x));
          return 4 * decay / square(1 + decay);
        },
    .complex = math::complex::tanh,
};

const Elementwise kSinh = Unary{
    .name = "sinh",
    .summary = "The hyperbolic sine.",
    .accepts = Accepts::kAsFloats,
    .formula = math::sinh,
    .error_bound = 2,
    .derivative = [](const Tensor& x, const Tensor&) { return cosh(x); },
    .complex = math::complex::sinh,
};

const Elementwise kCosh = Unary{
    .name = "cosh",
    .summary = "The hyperbolic cosine.",
    .accepts = Accepts::kAsFloats,
    .formula = math::cosh,
    .error_bound = 2,
    .derivative = [](const Tensor& x, const Tensor&) { return sinh(x); },
    .complex = math::complex::cosh,
};

const Elementwise kAsinh = Unary{
    .name = "asinh",
    .summary = "The inverse hyperbolic sine.",
    .accepts = Accepts::kAsFloats,
    .formula = math::asinh,
    .error_bound = 2,
    .derivative = [](const Tensor& x, const Tensor&) { return 1 / hypot(x, 1); },
    .complex = math::complex::asinh,
    .complex_derivative =
        [](const Tensor& z, const Tensor&) {
          const Tensor turned = z * Scalar::from_parts(0, 1);
          return rsqrt(1 + turned) * rsqrt(1 - turned);
        },
};

const Elementwise kAcosh = Unary{
    .name = "acosh",
    .summary = "The inverse hyperbolic cosine.",
    .accepts = Accepts::kAsFloats,
    .formula = math::acosh,
    .error_bound = 2,
    // x * x - 1 would cancel near 1, and overflow for large x.
    .derivative = [](const Tensor& x, const Tensor&) { return rsqrt(x - 1) * rsqrt(x + 1); },
    .complex = math::complex::acosh,
};

const Elementwise kAtanh = Unary{
    .name = "atanh",
    .summary = "The inverse hyperbolic tangent.",
    .accepts = Accepts::kAsFloats,
    .formula = math::atanh,
    .error_bound = 2,
    // 1 - x * x would cancel near 1, and the derivative of (1 - x) * (1 + x) near 0.
    .derivative = [](const Tensor& x, const Tensor&) { return 1 / fma(-x, x, 1); },
    .complex = math::complex::atanh,
    .complex_derivative = [](const Tensor& z, const Tensor&) { return 1 / (1 - z) / (1 + z); },
};

}  // namespace
}  // namespace ops

Tensor tanh(const Tensor& x) { return ops::kTanh(x); }
Tensor sinh(const Tensor& x) { return ops::kSinh(x); }
Tensor cosh(const Tensor& x) { return ops::kCosh(x); }
Tensor asinh(const Tensor& x) { return ops::kAsinh(x); }
Tensor acosh(const Tensor& x) { return ops::kAcosh(x); }
Tensor atanh(const Tensor& x) { return ops::kAtanh(x); }

}  // namespace frit
