// A product's magnitude is known from the sum of its factors' logarithms, which is taken in fixed
// point and so is exact in any order.

#include "ops/reductions/products_in_range.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "math/float_format.hpp"
#include "ops/elementwise/definition.hpp"
#include "ops/indexing/movement.hpp"

namespace frit::ops {
namespace {

constexpr int kFractionBits = 22;
constexpr std::int64_t kOne = std::int64_t{1} << kFractionBits;

/// In three steps, each by a normal number.
Value scaled(Value x, Value exponent) {
  const DType dtype = x.dtype();
  const math::FloatFormat format = math::kFormat[dtype];
  const int most = 3 * (format.exponent_bias - 3);
  const auto power = [&](Value whole) {
    const Value biased = cast(cast(whole, int32) + format.exponent_bias, format.integer);
    return bitcast(biased << format.fraction_bits, dtype);
  };
  const Value bounded = min(max(exponent, -most), most);
  const Value third = trunc(bounded * (1.0 / 3));
  return x * power(third) * power(third) * power(bounded - 2 * third);
}

const Elementwise kTimesPowerOfTwo = Binary{
    .name = "times_power_of_two",
    .accepts = Accepts::kAsFloats,
    .formula = scaled,
    .partials = {[](const At& at) { return times_power_of_two(at.change, at.b); }},
    .complex =
        [](Complex z, Complex exponent) {
          return Complex{scaled(z.re, exponent.re), scaled(z.im, exponent.re)};
        },
};

/// A magnitude as `significand * 2^exponent`, with a significand between the square roots of 1/2
/// and 2. Zero, infinity and NaN count as 1.
struct Decomposed {
  Value significand, exponent;
};

Decomposed decompose(Value x) {
  constexpr int kLift = 64;
  const DType dtype = x.dtype();
  const math::FloatFormat format = math::kFormat[dtype];
  const Value size = select((x != 0) & (abs(x) < math::kInfinity), abs(x), 1);
  const Value is_subnormal = size < format.smallest_normal();
  const Value bits =
      bitcast(select(is_subnormal, size * std::ldexp(1.0, kLift), size), format.integer);
  const Value exponent = (bits - encode(std::numbers::sqrt2 / 2, dtype)) >> format.fraction_bits;
  return {bitcast(bits - (exponent << format.fraction_bits), dtype),
          cast(cast(exponent, int32), dtype) - cast(is_subnormal, dtype) * kLift};
}

const Elementwise kSignificand = Unary{
    .name = "significand",
    .accepts = Accepts::kAsFloats,
    .formula = [](Value x) { return decompose(x).significand; },
};

const Elementwise kExponent = Unary{
    .name = "exponent",
    .accepts = Accepts::kAsFloats,
    .formula = [](Value x) { return decompose(x).exponent; },
};

/// What `decompose` leaves out: the sign, or else the zero, the infinity or the NaN.
const Elementwise kSignOrSpecial = Unary{
    .name = "sign_or_special",
    .accepts = Accepts::kAsFloats,
    .formula =
        [](Value x) {
          return select((x != 0) & (abs(x) < math::kInfinity),
                        math::with_sign_of(x, lang::constant(x.dtype(), 1)), x);
        },
};

/// `log2(abs(x))` in units of `1 / kOne`: a whole number as int64, and the rest.
struct Logarithms {
  explicit Logarithms(const Tensor& x) {
    const Tensor fraction = log2(kSignificand(x)) * kOne;
    const Tensor rounded = round(fraction);
    whole = astype(astype(kExponent(x), int32), int64) * kOne + astype(rounded, int32);
    rest = fraction - rounded;
  }

  Tensor whole, rest;
};

Tensor nearest_exponent(const Tensor& logarithm) { return (logarithm + kOne / 2) >> kFractionBits; }

}  // namespace

Tensor times_power_of_two(const Tensor& x, const Tensor& exponents) {
  return kTimesPowerOfTwo(x, exponents);
}

BalancedFactors::BalancedFactors(const Tensor& x, std::int64_t axis) {
  const Tensor own = Logarithms(abs(tensor::detached(x))).whole;
  const Tensor running = scan(own, static_cast<std::size_t>(axis), addition());
  exponents = nearest_exponent(running);
  factors = times_power_of_two(x, nearest_exponent(running - own) - exponents);
}

// No product of up to 240 significands leaves float32's range, so short rows need no logarithms.
// Longer ones use the plain product, which can be exact, unless the logarithms contradict it.
Tensor product_in_range(const Tensor& x, const Reduction& reduction) {
  constexpr std::int64_t kLongestShortRow = 240;
  constexpr double kMostTolerance = 1.0 / 16;
  if (reduction.length <= kLongestShortRow) {
    return times_power_of_two(
        reduction.apply(kSignOrSpecial(x) * kSignificand(x), ir::Op::kMultiply, 1),
        reduction.sum(kExponent(x)));
  }
  const Logarithms logarithms(x);
  const Tensor whole = reduction.sum(logarithms.whole);
  const Tensor exponent = nearest_exponent(whole);
  const Tensor fraction = (whole - exponent * kOne + reduction.sum(logarithms.rest)) / kOne;
  const Tensor from_logarithms = times_power_of_two(
      reduction.apply(kSignOrSpecial(x), ir::Op::kMultiply, 1) * exp2(fraction), exponent);
  const Tensor plain = reduction.apply(x, ir::Op::kMultiply, 1);
  const double tolerance = std::min(std::ldexp(static_cast<double>(reduction.length + 4),
                                               -math::kFormat[x.dtype()].fraction_bits),
                                    kMostTolerance);
  return where(abs(plain / from_logarithms - 1) <= tolerance, plain, from_logarithms);
}

}  // namespace frit::ops
