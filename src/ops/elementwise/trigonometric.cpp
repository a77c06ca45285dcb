#include "math/functions.hpp"
#include "ops/elementwise/definition.hpp"

namespace frit {
namespace ops {
namespace {

const Elementwise kSin = Unary{
    .name = "sin",
    .summary = "The sine of an angle in radians.",
    .accepts = Accepts::kAsFloats,
    .formula = math::sin,
    .error_bound = 1,
    .derivative = [](const Tensor& x, const Tensor&) { return cos(x); },
    .complex = math::complex::sin,
};

const Elementwise kCos = Unary{
    .name = "cos",
    .summary = "The cosine of an angle in radians.",
    .accepts = Accepts::kAsFloats,
    .formula = math::cos,
    .error_bound = 1,
    .derivative = [](const Tensor& x, const Tensor&) { return -sin(x); },
    .complex = math::complex::cos,
};

const Elementwise kTan = Unary{
    .name = "tan",
    .summary = "The tangent of an angle in radians.",
    .accepts = Accepts::kAsFloats,
    .formula = math::tan,
    .error_bound = 2,
    .derivative = [](const Tensor&, const Tensor& y) { return 1 + square(y); },
    .complex = math::complex::tan,
    // Far from the real axis y is close to i, and 1 + y * y would cancel.
    .complex_derivative = [](const Tensor& z, const Tensor&) { return square(1 / cos(z)); },
};

// 1 / sqrt(1 - x^2), in which a rounded square would cancel near 1.
Tensor asin_derivative(const Tensor& x) {
  return is_complex(x.dtype()) ? rsqrt(1 - x) * rsqrt(1 + x) : rsqrt(fma(-x, x, 1));
}

const Elementwise kAsin = Unary{
    .name = "asin",
    .summary = "The inverse sine, from -pi / 2 to pi / 2.",
    .accepts = Accepts::kAsFloats,
    .formula = math::asin,
    .error_bound = 2,
    .derivative = [](const Tensor& x, const Tensor&) { return asin_derivative(x); },
    .complex = math::complex::asin,
};

const Elementwise kAcos = Unary{
    .name = "acos",
    .summary = "The inverse cosine, from 0 to pi.",
    .accepts = Accepts::kAsFloats,
    .formula = math::acos,
    .error_bound = 2,
    .derivative = [](const Tensor& x, const Tensor&) { return -asin_derivative(x); },
    .complex = math::complex::acos,
};

const Elementwise kAtan = Unary{
    .name = "atan",
    .summary = "The inverse tangent, from -pi / 2 to pi / 2.",
    .accepts = Accepts::kAsFloats,
    .formula = math::atan,
    .error_bound = 2,
    // 1 / (1 + x^2), in which the square would overflow before the derivative underflows.
    .derivative =
        [](const Tensor& x, const Tensor&) {
          const Tensor is_large = abs(x) > 1;
          const Tensor small_square = square(where(is_large, 1 / x, x));
          return where(is_large, small_square, 1) / (1 + small_square);
        },
    .complex = math::complex::atan,
};

const Elementwise kAtan2 = Binary{
    .name = "atan2",
    .summary = "The angle of the point (x, y), given y and then x, from -pi to pi.",
    .accepts = Accepts::kAsFloats,
    .formula = math::atan2,
    .error_bound = 2,
    .partials = {[](const At& at) { return chain(at.change, over_squared_length(at.b, at.a)); },
                 [](const At& at) { return chain(at.change, -over_squared_length(at.a, at.b)); }},
};

}  // namespace
}  // namespace ops

Tensor sin(const Tensor& x) { return ops::kSin(x); }
Tensor cos(const Tensor& x) { return ops::kCos(x); }
Tensor tan(const Tensor& x) { return ops::kTan(x); }
Tensor asin(const Tensor& x) { return ops::kAsin(x); }
Tensor acos(const Tensor& x) { return ops::kAcos(x); }
Tensor atan(const Tensor& x) { return ops::kAtan(x); }
Tensor atan2(const Operand& y, const Operand& x) { return ops::kAtan2(y, x); }

}  // namespace frit
