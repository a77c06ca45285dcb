#include <cmath>

#include "math/functions.hpp"
#include "ops/elementwise/definition.hpp"
#include "ops/elementwise/plain_numbers.hpp"

namespace frit {
namespace ops {
namespace {

/// By repeated squaring, which wraps as the true power would.
Value integer_power(Value base, Value exponent) {
  constexpr int kUsualBits = 4;
  const DType dtype = base.dtype();
  Value power = lang::constant(dtype, 1);
  Value usual = power;
  Value square = base;
  for (int bit = 0; bit < bit_width(dtype); ++bit) {
    power = select(((exponent >> bit) & 1) != 0, power * square, power);
    square = square * square;
    if (bit + 1 == kUsualBits) usual = power;
  }
  // Of the negative powers, only those of 1 and -1 are not fractions.
  power = select((exponent < 0) & (abs(base) != 1), 0, power);
  return select_rarely((exponent >> kUsualBits) != 0, power, usual);
}

const Elementwise kCube = Unary{
    .name = "cube",
    .accepts = Accepts::kNumbers,
    .formula = [](Value x) { return x * x * x; },
    .derivative = [](const Tensor& x, const Tensor&) { return 3 * square(x); },
};

// The square root, but for the two values at which the power differs from it.
const Elementwise kHalfPower = Unary{
    .name = "half_power",
    .accepts = Accepts::kAsFloats,
    .formula = [](Value x) { return sqrt(select(x == lowest_of(x.dtype()), -x, x + 0)); },
    .derivative = [](const Tensor&, const Tensor& y) { return 0.5 / y; },
};

/// In the unrolled loop, `2 ** -i` is a float and `2 ** i` an integer. A body cannot have both.
void check_loop_exponent(const Operand& base, const Operand& exponent) {
  if (!is_loop_number(exponent) || is_inexact(exponent.tensor()->dtype()) ||
      tensor::node_of(*exponent.tensor()).kind() == graph::Kind::kTracer)
    return;
  const bool gives_fractions =
      base.tensor() != nullptr
          ? is_loop_number(base) && is_integer(base.tensor()->dtype())
          : is_integer(base.scalar().held_as()) && std::abs(base.scalar().as<double>()) != 1;
  if (!gives_fractions) return;
  fail<TypeError>(
      "pow: this exponent comes from a loop's index and may be negative, so the power of an "
      "integer may be a fraction. Give the base as a float, or convert the exponent with astype.");
}

Tensor power_by_plain_number(std::span<const Operand> operands) {
  check_loop_exponent(operands[0], operands[1]);
  const Scalar given = operands[1].scalar();
  const Tensor* base = operands[0].tensor();
  if (base == nullptr || operands[1].tensor() != nullptr) return {};
  const DType dtype = promote(base->dtype(), given);
  if (dtype == bool_ || given.held_as() == complex128) return {};
  const Tensor x = base->dtype() == dtype ? *base : astype(*base, dtype);
  const auto exponent = given.as<double>();
  if (exponent < 0 && is_integer(dtype)) {
    fail<ValueError>(
        "pow: {} to the power {} is no integer. Convert the base to a float with astype.", dtype,
        given);
  }
  if (exponent == 1) return positive(x);
  if (exponent == 2) return square(x);
  if (exponent == -1) return reciprocal(x);
  if (is_complex(dtype)) return exponent == 0.5 ? sqrt(x) : Tensor();
  return exponent == 3 ? kCube(x) : exponent == 0.5 ? kHalfPower(x) : Tensor();
}

const Elementwise kPow = Binary{
    .name = "pow",
    .summary = "The first operand to the power of the second; integers stay integers.",
    .accepts = Accepts::kNumbers,
    .formula =
        [](Value a, Value b) {
          return is_floating(a.dtype()) ? math::pow(a, b) : integer_power(a, b);
        },
    .error_bound = 2,
    // Where a factor is 0 the other may be infinite, and the derivative is 0.
    .partials = {[](const At& at) { return chain(at.change, chain(at.b, pow(at.a, at.b - 1))); },
                 [](const At& at) {
                   return chain(at.change,
                                chain(at.y, log(where(at.a == 0 && at.b == 0, 1, at.a))));
                 }},
    .complex = math::complex::pow,
    .shortcut = power_by_plain_number,
};

}  // namespace
}  // namespace ops

Tensor pow(const Operand& base, const Operand& exponent) { return ops::kPow(base, exponent); }

}  // namespace frit
