#include "math/generated/inverse_trigonometric.hpp"

#include "math/float_format.hpp"
#include "math/functions.hpp"
#include "math/polynomial.hpp"

namespace frit::math {
namespace {

// n * pi / 2 is held as n times the first of `kHalfPiFactors`. An FMA brings in the second, so the
// rounding of pi costs neither accuracy nor an instruction.
Value right_angles(int n, DType dtype) {
  return lang::constant(dtype, n * kHalfPiFactors[dtype][0]);
}

Value add_turns(Value turns, Value angle) {
  return fma(turns, kHalfPiFactors[angle.dtype()][1], angle);
}

// For |t| <= 1.
Value atan_near_zero(Value t) {
  const Value square = t * t;
  return fma(t, square * polynomial(square, kAtan[t.dtype()]), t);
}

// Beyond 1 / 2, asin and acos go by the chord of the angle acos(|x|), which is 2 * asin(chord / 2).
Value is_beyond_half(Value x) { return abs(x) > 0.5; }

Value chord(Value x) { return sqrt(fma(abs(x), -2, 2)); }

// turns + asin(t) if t is x, or turns + 2 * asin(t / 2) if t is the chord of x, of either sign.
Value add_arc(Value turns, Value t, Value x) {
  const Value square = min(x * x, fma(abs(x), -0.5, 0.5));
  // The turns may cancel much of t, so they meet before anything is rounded.
  return fma(t * square, polynomial(square, kAsin[x.dtype()]), add_turns(turns, t));
}

}  // namespace

Value asin(Value x) {
  const Value is_far = is_beyond_half(x);
  const Value turns = select(is_far, right_angles(1, x.dtype()), 0);
  return with_sign_of(x, add_arc(turns, select(is_far, -chord(x), abs(x)), x));
}

Value acos(Value x) {
  const DType dtype = x.dtype();
  const Value is_far = is_beyond_half(x);
  const Value nearest_end = select(x < 0, right_angles(2, dtype), 0);
  const Value turns = select(is_far, nearest_end, right_angles(1, dtype));
  return add_arc(turns, select(is_far, with_sign_of(x, chord(x)), -x), x);
}

// atan(a) = pi / 2 - atan(1 / a).
Value atan(Value x) {
  const Value a = abs(x);
  const Value angle = atan_near_zero(min(1 / a, a));
  return with_sign_of(x, select(a > 1, add_turns(right_angles(1, x.dtype()), -angle), angle));
}

// Measures the angle of (x, |y|) from the nearest axis.
Value atan2(Value y, Value x) {
  const DType dtype = x.dtype();
  const Value height = abs(y);
  const Value is_steep = height > abs(x);
  const Value is_left = bitcast(x, kFormat[dtype].integer) < 0;
  const Value turns =
      select(is_steep, right_angles(1, dtype), select(is_left, right_angles(2, dtype), 0));

  const Value quotient = select(is_steep, -x, height) / select(is_steep, height, x);
  // Two zeros lie on the x axis, and two infinities on a diagonal.
  const Value limit = select(height == abs(x), with_sign_of(x, min(height, 1)), quotient);
  const Value tangent = select_rarely(quotient != quotient, limit, quotient);
  return with_sign_of(y, add_turns(turns, atan_near_zero(tangent)));
}

}  // namespace frit::math
