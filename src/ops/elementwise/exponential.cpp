#include <numbers>

#include "math/functions.hpp"
#include "ops/elementwise/definition.hpp"
#include "ops/elementwise/folds.hpp"

namespace frit {
namespace ops {
namespace {

const Elementwise kExp = Unary{
    .name = "exp",
    .summary = "e to the power of the operand.",
    .accepts = Accepts::kAsFloats,
    .formula = math::exp,
    .error_bound = 1,
    .derivative = [](const Tensor&, const Tensor& y) { return y; },
    .complex = math::complex::exp,
};

const Elementwise kLog = Unary{
    .name = "log",
    .summary = "The natural logarithm.",
    .accepts = Accepts::kAsFloats,
    .formula = math::log,
    .error_bound = 1,
    .inverse_derivative = [](const Tensor& x, const Tensor&) { return x; },
    .complex = math::complex::log,
};

const Elementwise kExp2 = Unary{
    .name = "exp2",
    .summary = "2 to the power of the operand.",
    .accepts = Accepts::kAsFloats,
    .formula = math::exp2,
    .error_bound = 1,
    .derivative = [](const Tensor&, const Tensor& y) { return std::numbers::ln2 * y; },
    .complex = math::complex::exp2,
};

const Elementwise kExpm1 = Unary{
    .name = "expm1",
    .summary = "e to the power of the operand, minus 1, accurate near 0.",
    .accepts = Accepts::kAsFloats,
    .formula = math::expm1,
    .error_bound = 1,
    // y + 1 would cancel to zero for very negative x.
    .derivative = [](const Tensor& x, const Tensor&) { return exp(x); },
    .complex = math::complex::expm1,
};

const Elementwise kLog2 = Unary{
    .name = "log2",
    .summary = "The logarithm to base 2.",
    .accepts = Accepts::kAsFloats,
    .formula = math::log2,
    .error_bound = 1,
    .inverse_derivative = [](const Tensor& x, const Tensor&) { return std::numbers::ln2 * x; },
    .complex = math::complex::log2,
};

const Elementwise kLog10 = Unary{
    .name = "log10",
    .summary = "The logarithm to base 10.",
    .accepts = Accepts::kAsFloats,
    .formula = math::log10,
    .error_bound = 1,
    .inverse_derivative = [](const Tensor& x, const Tensor&) { return std::numbers::ln10 * x; },
    .complex = math::complex::log10,
};

const Elementwise kLog1p = Unary{
    .name = "log1p",
    .summary = "The natural logarithm of 1 plus the operand, accurate near 0.",
    .accepts = Accepts::kAsFloats,
    .formula = math::log1p,
    .error_bound = 1,
    .inverse_derivative = [](const Tensor& x, const Tensor&) { return 1 + x; },
    .complex = math::complex::log1p,
};

// exp(a) / (exp(a) + exp(b)). As exp(a - y) it would magnify the rounding of y. Equal infinities
// get a half each, though their difference is NaN.
Tensor share(const Tensor& a, const Tensor& b) {
  const Tensor difference = a - b;
  return sigmoid(where(isnan(difference) && a == b, 0, difference));
}

const Elementwise kLogaddexp = Binary{
    .name = "logaddexp",
    .summary = "The logarithm of the sum of the operands' exponentials.",
    .accepts = Accepts::kAsFloats,
    .formula = math::logaddexp,
    // Of the result, or of 1 if that is larger.
    .error_bound = 2,
    .partials = {[](const At& at) { return chain(at.change, share(at.a, at.b)); },
                 [](const At& at) { return chain(at.change, share(at.b, at.a)); }},
};

}  // namespace

const graph::Formula& logaddexp_formula() { return kLogaddexp; }

}  // namespace ops

Tensor exp(const Tensor& x) { return ops::kExp(x); }
Tensor log(const Tensor& x) { return ops::kLog(x); }
Tensor exp2(const Tensor& x) { return ops::kExp2(x); }
Tensor expm1(const Tensor& x) { return ops::kExpm1(x); }
Tensor log2(const Tensor& x) { return ops::kLog2(x); }
Tensor log10(const Tensor& x) { return ops::kLog10(x); }
Tensor log1p(const Tensor& x) { return ops::kLog1p(x); }
Tensor logaddexp(const Operand& a, const Operand& b) { return ops::kLogaddexp(a, b); }

}  // namespace frit
