#include "math/functions.hpp"
#include "ops/elementwise/definition.hpp"

namespace frit {
namespace ops {
namespace {

const Elementwise kSqrt = Unary{
    .name = "sqrt",
    .summary = "The square root.",
    .accepts = Accepts::kAsFloats,
    .formula = lang::sqrt,
    .derivative = [](const Tensor&, const Tensor& y) { return 0.5 / y; },
    .complex = math::complex::sqrt,
};

const Elementwise kRsqrt = Unary{
    .name = "rsqrt",
    .summary = "1 over the square root.",
    .accepts = Accepts::kAsFloats,
    .formula = math::rsqrt,
    .error_bound = 2,
    .derivative = [](const Tensor& x, const Tensor& y) { return -0.5 * y / x; },
    .complex = math::complex::rsqrt,
};

const Elementwise kCbrt = Unary{
    .name = "cbrt",
    .summary = "The real cube root.",
    .accepts = Accepts::kAsFloats,
    .formula = math::cbrt,
    .error_bound = 2,
    .derivative = [](const Tensor&, const Tensor& y) { return 1 / (3 * square(y)); },
};

// How fast the direction of (a, b) turns as a falls.
Tensor turning(const At& at) { return over_squared_length(at.b, at.a); }

// An op of its own, since the quotient rule would give sin^2 as 1 - y^2, which cancels.
const Elementwise kDirectionCosine = Binary{
    .name = "direction_cosine",
    .accepts = Accepts::kAsFloats,
    .formula = math::direction_cosine,
    .error_bound = 3,
    .partials = {
        [](const At& at) { return chain(at.change, kDirectionCosine(at.b, at.a) * turning(at)); },
        [](const At& at) { return chain(at.change, -at.y * turning(at)); }},
};

const Elementwise kHypot = Binary{
    .name = "hypot",
    .summary = "The square root of the sum of the squares, without overflow on the way.",
    .accepts = Accepts::kAsFloats,
    .formula = math::hypot,
    .error_bound = 2,
    .partials = {[](const At& at) { return chain(at.change, kDirectionCosine(at.a, at.b)); },
                 [](const At& at) { return chain(at.change, kDirectionCosine(at.b, at.a)); }},
};

}  // namespace

Tensor over_squared_length(const Tensor& a, const Tensor& b) {
  const Tensor length = hypot(a, b);
  return kDirectionCosine(a, b) / where(length == 0, 1, length);
}

}  // namespace ops

Tensor sqrt(const Tensor& x) { return ops::kSqrt(x); }
Tensor rsqrt(const Tensor& x) { return ops::kRsqrt(x); }
Tensor cbrt(const Tensor& x) { return ops::kCbrt(x); }
Tensor hypot(const Operand& a, const Operand& b) { return ops::kHypot(a, b); }

}  // namespace frit
