// Whole numbers, signs and neighbours of floats.

#include "math/functions.hpp"
#include "ops/elementwise/definition.hpp"

namespace frit {
namespace ops {
namespace {

template <Value (*kRound)(Value)>
Value unless_whole(Value x) {
  return is_floating(x.dtype()) ? kRound(x) : x;
}

const Elementwise kFloor = Unary{
    .name = "floor",
    .summary = "The nearest whole number that is not above the operand.",
    .accepts = Accepts::kNumbers,
    .formula = unless_whole<lang::floor>,
    .derivative = zero_derivative,
};

const Elementwise kCeil = Unary{
    .name = "ceil",
    .summary = "The nearest whole number that is not below the operand.",
    .accepts = Accepts::kNumbers,
    .formula = unless_whole<lang::ceil>,
    .derivative = zero_derivative,
};

const Elementwise kTrunc = Unary{
    .name = "trunc",
    .summary = "The nearest whole number that is no further from zero than the operand.",
    .accepts = Accepts::kNumbers,
    .formula = unless_whole<lang::trunc>,
    .derivative = zero_derivative,
};

const Elementwise kRound = Unary{
    .name = "round",
    .summary = "The nearest whole number; halves go to the even one.",
    .accepts = Accepts::kNumbers,
    .formula = unless_whole<lang::round_even>,
    .derivative = zero_derivative,
    .complex = [](Complex z) { return Complex{round_even(z.re), round_even(z.im)}; },
};

const Elementwise kRoundAway = Unary{
    .name = "round_away",
    .summary = "The nearest whole number; halves go away from zero.",
    .accepts = Accepts::kNumbers,
    .formula = unless_whole<math::round_away>,
    .derivative = zero_derivative,
};

const Elementwise kCopysign = Binary{
    .name = "copysign",
    .summary = "The magnitude of the first operand with the sign of the second.",
    .accepts = Accepts::kAsFloats,
    .formula = math::copy_sign,
    .partials = {[](const At& at) { return chain(at.change, sign(at.a) * copysign(1, at.b)); },
                 flat},
};

const Elementwise kNextafter = Binary{
    .name = "nextafter",
    .summary = "The next value of its dtype after the first operand, toward the second.",
    .accepts = Accepts::kAsFloats,
    .formula = [](Value x, Value toward) { return math::next_after(x, toward, x.dtype()); },
    .partials = {unchanged, flat},
    // A plain number arrives as a float32, which need not be a value of the half type.
    .half =
        [](Value x, Value toward, DType dtype) {
          return math::next_after(math::make_element(dtype, x).re, toward, dtype);
        },
};

}  // namespace
}  // namespace ops

Tensor floor(const Tensor& x) { return ops::kFloor(x); }
Tensor ceil(const Tensor& x) { return ops::kCeil(x); }
Tensor trunc(const Tensor& x) { return ops::kTrunc(x); }
Tensor round(const Tensor& x) { return ops::kRound(x); }
Tensor round_away(const Tensor& x) { return ops::kRoundAway(x); }
Tensor copysign(const Operand& a, const Operand& b) { return ops::kCopysign(a, b); }
Tensor nextafter(const Operand& a, const Operand& b) { return ops::kNextafter(a, b); }

}  // namespace frit
