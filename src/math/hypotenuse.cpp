#include "math/float_format.hpp"
#include "math/functions.hpp"

namespace frit::math {
namespace {

// The same in either order, with only the smaller square rounded.
Value sum_of_squares(Value a, Value b) {
  // In these orders, a NaN in either gets through one of the two.
  const Value longer = max(abs(a), abs(b));
  const Value shorter = min(abs(b), abs(a));
  return fma(longer, longer, shorter * shorter);
}

Value has_infinity(Value a, Value b) { return (abs(a) == kInfinity) | (abs(b) == kInfinity); }

// The power of two that brings extreme lengths to where their squares are normal numbers.
Value rescuing_scale(Value are_tiny, DType dtype) {
  const double up = std::ldexp(1.0, 3 * kFormat[dtype].exponent_bias / 4);
  return select(are_tiny, lang::constant(dtype, up), 1 / up);
}

}  // namespace

Value hypot(Value a, Value b) {
  const DType dtype = a.dtype();
  const Value sum = sum_of_squares(a, b);
  // A square may have overflowed, or mattered and underflowed, which on some GPUs leaves nothing.
  const FloatFormat& format = kFormat[dtype];
  const Value is_extreme =
      is_outside(sum, std::ldexp(format.smallest_normal(), format.fraction_bits + 8));
  const Value scale = rescuing_scale(sum < 1, dtype);
  const Value rescued = sqrt(sum_of_squares(a * scale, b * scale)) / scale;
  // An infinity wins even over NaN.
  return select_rarely(is_extreme, select(has_infinity(a, b), kInfinity, rescued), sqrt(sum));
}

Value direction_cosine(Value a, Value b) {
  const DType dtype = a.dtype();
  const Value length = hypot(a, b);
  const auto scaled = [&](Value x) {
    // Beside an infinity, which counts as 1, a finite length counts as 0.
    const Value in_the_limit = select(abs(x) == kInfinity, max(-1, min(1, x)), x * 0);
    return select(has_infinity(a, b), in_the_limit, x * rescuing_scale(length < 1, dtype));
  };
  const Value rescued = scaled(a) / sqrt(sum_of_squares(scaled(a), scaled(b)));
  const Value is_extreme = is_outside(length, kFormat[dtype].smallest_normal());
  return select_rarely(is_extreme, select(length == 0, a, rescued), a / length);
}

}  // namespace frit::math
