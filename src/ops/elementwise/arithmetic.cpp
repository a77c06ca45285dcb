#include <limits>

#include "frit/creation.hpp"
#include "math/double_word.hpp"
#include "math/functions.hpp"
#include "ops/elementwise/definition.hpp"
#include "ops/indexing/movement.hpp"

namespace frit {
namespace ops {
namespace {

/// Whether a remainder with the dividend's sign must move by one divisor to get the divisor's.
Value has_wrong_sign(Value rest, Value b) { return (rest != 0) & ((rest < 0) != (b < 0)); }

/// `a % b`, which for floats is a slow library call, but for the sign of a zero. Below 2^23, or
/// 2^52, the rounded quotient's whole part is right or one too large, and what it leaves is exact.
Value truncated_remainder(Value a, Value b) {
  if (!is_floating(a.dtype())) return a % b;
  const Value quotient = trunc(a / b);
  const Value rest = fma(-quotient, b, a);
  const Value usual = select(has_wrong_sign(rest, a), rest + math::copy_sign(b, a), rest);
  const Value is_usual = (abs(quotient) < (a.dtype() == float32 ? 0x1p23 : 0x1p52)) &
                         (abs(b) < std::numeric_limits<double>::infinity());
  return select_rarely(~is_usual, a % b, usual);
}

Value floored_remainder(Value a, Value b) {
  const Value rest = truncated_remainder(a, b);
  const Value moved = select(has_wrong_sign(rest, b), rest + b, rest);
  return is_floating(a.dtype())
             ? select(rest == 0, math::copy_sign(lang::constant(b.dtype(), 0), b), moved)
             : moved;
}

Value floored_quotient(Value a, Value b) {
  if (!is_floating(a.dtype()))
    return a / b - cast((b != 0) & has_wrong_sign(a - a / b * b, b), a.dtype());
  const Value rest = truncated_remainder(a, b);
  const Value borrow = cast(has_wrong_sign(rest, b), a.dtype());
  // floor(a / b) would be one too high where the quotient rounds up to a whole number. This
  // division is whole but for rounding.
  const Value nearly = (a - rest) / b - borrow;
  const Value whole = select(nearly - floor(nearly) > 0.5, ceil(nearly), floor(nearly));
  // With an infinity, the Array API standard wants the plain quotient, where Python has NaN or -1.
  const double infinity = std::numeric_limits<double>::infinity();
  return select((b == 0) | (abs(a) == infinity) | (abs(b) == infinity), a / b,
                select(nearly == 0, math::copy_sign(lang::constant(b.dtype(), 0), a / b), whole));
}

const Elementwise kAdd = Binary{
    .name = "add",
    .summary = "The sum of the operands; of two bools, whether either is true.",
    .accepts = Accepts::kAnything,
    .formula = [](Value a, Value b) { return a.dtype() == bool_ ? a | b : a + b; },
    .partials = {unchanged, unchanged},
    .reads = tensor::Reads::kNone,
    .complex = [](Complex a, Complex b) { return Complex{a.re + b.re, a.im + b.im}; },
};

const Elementwise kSubtract = Binary{
    .name = "subtract",
    .summary = "The first operand less the second.",
    .accepts = Accepts::kNumbers,
    .formula = [](Value a, Value b) { return a - b; },
    .partials = {unchanged, [](const At& at) { return -at.change; }},
    .reads = tensor::Reads::kNone,
    .complex = [](Complex a, Complex b) { return Complex{a.re - b.re, a.im - b.im}; },
};

const Elementwise kMultiply = Binary{
    .name = "multiply",
    .summary = "The product of the operands; of two bools, whether both are true.",
    .accepts = Accepts::kAnything,
    .formula = [](Value a, Value b) { return a.dtype() == bool_ ? a & b : a * b; },
    .partials = {[](const At& at) { return chain(at.change, at.b); },
                 [](const At& at) { return chain(at.change, at.a); }},
    .reads = tensor::Reads::kOtherFactor,
    .complex = math::complex::multiply,
};

const Elementwise kDivide = Binary{
    .name = "divide",
    .summary = "The first operand divided by the second; integers are divided as floats.",
    .accepts = Accepts::kAsFloats,
    .formula = [](Value a, Value b) { return a / b; },
    .partials = {[](const At& at) { return chain_over(at.change, at.b); },
                 [](const At& at) { return -chain_over(chain(at.change, at.y), at.b); }},
    .reads = tensor::Reads::kDivisor,
    .complex = math::complex::divide,
};

const Elementwise kFloorDivide = Binary{
    .name = "floor_divide",
    .summary = "The quotient rounded down; integer division by zero gives 0.",
    .accepts = Accepts::kNumbers,
    .formula = floored_quotient,
    .error_bound = 2,
    .partials = {flat, flat},
};

const Elementwise kRemainder = Binary{
    .name = "remainder",
    .summary = "What floor_divide leaves, with the sign of the divisor.",
    .accepts = Accepts::kNumbers,
    .formula = floored_remainder,
    .partials = {unchanged,
                 [](const At& at) { return chain(at.change, -floor_divide(at.a, at.b)); }},
};

const Elementwise kNegative = Unary{
    .name = "negative",
    .summary = "The operand with its sign changed.",
    .accepts = Accepts::kNumbers,
    .formula = [](Value x) { return -x; },
    .derivative = [](const Tensor& x, const Tensor&) { return full_like(x, -1); },
    .complex = [](Complex z) { return Complex{-z.re, -z.im}; },
};

const Elementwise kPositive = Unary{
    .name = "positive",
    .summary = "The operand as it is.",
    .accepts = Accepts::kNumbers,
    .formula = [](Value x) { return x; },
    .derivative = unit_derivative,
    .complex = [](Complex z) { return z; },
};

const Elementwise kAbs = Unary{
    .name = "abs",
    .summary = "The magnitude.",
    .accepts = Accepts::kNumbers,
    .formula = lang::abs,
    .derivative = [](const Tensor& x, const Tensor&) { return sign(x); },
    .complex_to_real = math::complex::abs,
    .complex_derivative = [](const Tensor& z, const Tensor&) { return conj(sign(z)); },
};

const Elementwise kSign = Unary{
    .name = "sign",
    .summary = "-1, 0 or 1 by the operand's sign; NaN for NaN.",
    .accepts = Accepts::kNumbers,
    .formula =
        [](Value x) { return select(x != x, x, cast(x > 0, x.dtype()) - cast(x < 0, x.dtype())); },
    .derivative = zero_derivative,
    .complex = math::complex::sign,
    .complex_derivative = [](const Tensor& z,
                             const Tensor&) { return where(z == 0, 0, 0.5 / abs(z)); },
    .conjugate_derivative =
        [](const Tensor& z, const Tensor& y) {
          return where(z == 0, 0, -0.5 * square(y) / abs(z));
        },
};

const Elementwise kSquare = Unary{
    .name = "square",
    .summary = "The operand times itself.",
    .accepts = Accepts::kNumbers,
    .formula = [](Value x) { return x * x; },
    .derivative = [](const Tensor& x, const Tensor&) { return 2 * x; },
    .complex = math::complex::square,
};

const Elementwise kReciprocal = Unary{
    .name = "reciprocal",
    .summary = "1 divided by the operand.",
    .accepts = Accepts::kAsFloats,
    .formula = [](Value x) { return 1 / x; },
    .derivative = [](const Tensor&, const Tensor& y) { return -square(y); },
    .complex = math::complex::reciprocal,
};

/// The partial derivatives of `a * b + c`.
constexpr std::array<Partial, 3> kProductPlusPartials{
    [](const At& at) { return chain(at.change, at.b); },
    [](const At& at) { return chain(at.change, at.a); },
    unchanged,
};

math::DoubleWord exact_sum(Value a, Value b) {
  const Value a_is_larger = abs(a) >= abs(b);
  return math::exact_ordered_sum(select(a_is_larger, a, b), select(a_is_larger, b, a));
}

/// Rounds the float32 result to odd, so that rounding it to a half type is not a double rounding.
/// Its error is found as in Boldo and Muller, "Exact and approximated error of the FMA".
Value fma_in_half(Value a, Value b, Value c, DType dtype) {
  const Value nearest = fma(a, b, c);
  const math::DoubleWord product = math::exact_product(a, b);
  const math::DoubleWord small = exact_sum(c, product.low);
  const math::DoubleWord large = exact_sum(product.high, small.high);
  const Value error = ((large.high - nearest) + large.low) + small.low;
  const Value toward_zero = bitcast(nearest, uint32) - cast((error < 0) != (nearest < 0), uint32);
  const Value is_inexact = (abs(error) > 0) & (nearest != 0);
  return math::make_element(dtype, select(is_inexact, bitcast(toward_zero | 1, float32), nearest))
      .re;
}

const Elementwise kFma = Ternary{
    .name = "fma",
    .summary = "The product of the first two operands plus the third, rounded once.",
    .accepts = Accepts::kNumbers,
    .formula = [](Value a, Value b,
                  Value c) { return is_floating(a.dtype()) ? fma(a, b, c) : a * b + c; },
    .partials = kProductPlusPartials,
    .half = fma_in_half,
};

const Elementwise kAffine = Ternary{
    .name = "affine",
    .summary = "The first operand times mul, which is rounded, plus add.",
    .parameters = {{{}, {"mul"}, {"add"}}},
    .accepts = Accepts::kNumbers,
    .formula = [](Value x, Value mul, Value add) { return x * mul + add; },
    .partials = kProductPlusPartials,
    .complex =
        [](Complex z, Complex mul, Complex add) {
          const Complex product = math::complex::multiply(z, mul);
          return Complex{product.re + add.re, product.im + add.im};
        },
};

}  // namespace

const graph::Formula& addition() { return kAdd; }
const graph::Formula& multiplication() { return kMultiply; }

}  // namespace ops

Tensor add(const Operand& a, const Operand& b) { return ops::kAdd(a, b); }
Tensor subtract(const Operand& a, const Operand& b) { return ops::kSubtract(a, b); }
Tensor multiply(const Operand& a, const Operand& b) { return ops::kMultiply(a, b); }
Tensor divide(const Operand& a, const Operand& b) { return ops::kDivide(a, b); }
Tensor floor_divide(const Operand& a, const Operand& b) { return ops::kFloorDivide(a, b); }
Tensor remainder(const Operand& a, const Operand& b) { return ops::kRemainder(a, b); }
Tensor negative(const Tensor& x) { return ops::kNegative(x); }
Tensor positive(const Tensor& x) { return ops::kPositive(x); }
Tensor abs(const Tensor& x) { return ops::kAbs(x); }
Tensor sign(const Tensor& x) { return ops::kSign(x); }
Tensor square(const Tensor& x) { return ops::kSquare(x); }
Tensor reciprocal(const Tensor& x) { return ops::kReciprocal(x); }
Tensor fma(const Operand& a, const Operand& b, const Operand& c) { return ops::kFma(a, b, c); }
Tensor affine(const Operand& x, const Operand& mul, const Operand& add) {
  return ops::kAffine(x, mul, add);
}

}  // namespace frit
