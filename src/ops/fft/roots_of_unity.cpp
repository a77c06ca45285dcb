// The error of a butterfly's constant adds up over all stages, so `sin` and `cos` of a rounded
// angle would not do. The angle is reduced in integers, and the series are summed in double words.

#include "ops/fft/roots_of_unity.hpp"

#include <cmath>
#include <numbers>

#include "frit/creation.hpp"
#include "math/double_word.hpp"
#include "ops/shared.hpp"

namespace frit::ops {
namespace {

using lang::Value;
using math::DoubleWord;

DoubleWord ratio_of(Value a, Value b) {
  const Value high = a / b;
  return {high, fma(-high, b, a) / b};
}

/// `1 - square / (n (n + 1)) * (1 - square / ((n + 2) (n + 3)) * ...)`, from n = `first` on. For
/// angles up to pi / 4, the later factors are too small to need two words.
DoubleWord nested_series(const DoubleWord& square, int first) {
  constexpr int kFactors = 10, kPreciseFactors = 4;
  const auto number = [](double value) { return lang::constant(float64, value); };
  DoubleWord sum{number(1), number(0)};
  for (int i = kFactors - 1; i >= 0; --i) {
    const double divisor = (first + 2 * i) * (first + 2 * i + 1), inverse = 1 / divisor;
    if (i >= kPreciseFactors) {
      sum.high = fma(square.high * -inverse, sum.high, 1);
      continue;
    }
    const DoubleWord factor{number(inverse), number(std::fma(-inverse, divisor, 1) / divisor)};
    const DoubleWord term = multiply(multiply(square, factor), sum);
    sum = math::exact_ordered_sum(number(1), -term.high);
    sum.low = sum.low - term.low;
  }
  return sum;
}

const BareFormula kRootOfUnity("root_of_unity", [](Elements operands, DType result) {
  const Value k = cast(operands[0].re, float64), order = cast(operands[1].re, float64);
  const Value quarters = round_even(4 * k / order);
  // What rounding drops from pi is the sine of what it keeps.
  constexpr double kRestOfPi = 1.2246467991473532e-16;
  const DoubleWord right_angle{lang::constant(float64, std::numbers::pi / 2),
                               lang::constant(float64, kRestOfPi / 2)};
  const DoubleWord angle = multiply(ratio_of(fma(-quarters, order, 4 * k), order), right_angle);
  const DoubleWord square = multiply(angle, angle), series = nested_series(square, 1);
  const Value cosine = series.high + series.low;
  const Value sine = multiply(angle, nested_series(square, 2)).high;
  const Value turns = cast(quarters, int32), is_odd = (turns & 1) != 0;
  const Value re = select(is_odd, -sine, cosine), im = -select(is_odd, cosine, sine);
  const Value is_opposite = (turns & 2) != 0;
  return math::Element{result, select(is_opposite, -re, re), select(is_opposite, -im, im)};
});

}  // namespace

Tensor roots_of_unity(const Tensor& k, std::int64_t order) {
  return apply_formula(kRootOfUnity, complex128, k.shape(), k, full_like(k, order));
}

Tensor count_on_host(std::int64_t count) { return arange(count, {int64, Device("cpu")}); }

}  // namespace frit::ops
