#include "math/complex_parts.hpp"
#include "math/functions.hpp"

namespace frit::math::complex {
namespace {

// An infinite z becomes the number with parts of 0 or 1 that points the same way.
Complex direction_if_infinite(Complex z) {
  const Value one = lang::constant(z.re.dtype(), 1);
  const auto part = [&](Value x) {
    return select_rarely(is_infinite(z), select(is_infinite(x), with_sign_of(x, one), x * 0), x);
  };
  return {part(z.re), part(z.im)};
}

}  // namespace

// A term can overflow though the sum does not. Such a part is recomputed at a scale where none can,
// and what underflows there is negligible. Infinite operands get the textbook's answer.
Complex multiply(Complex a, Complex b) {
  const double scale = std::ldexp(1.0, (kFormat[a.re.dtype()].exponent_bias + 1) / 2);
  const Complex usual = a * b;
  const Complex rescued = (a * (1 / scale)) * (b * (1 / scale)) * scale * scale;
  const Value is_extreme = ~is_finite(usual.re + usual.im);
  const auto part = [&](Value first_try, Value second_try) {
    const Value rare = select(is_finite(first_try) | is_nan(second_try), first_try, second_try);
    return select_rarely(is_extreme, rare, first_try);
  };
  return {part(usual.re, rescued.re), part(usual.im, rescued.im)};
}

Complex square(Complex z) { return multiply(z, z); }

// a * conj(b) / |b|^2. Unlike Smith's method, this is exact for z / z and for small whole parts.
Complex divide(Complex a, Complex b) {
  const Moderated top = moderate(a);
  const Moderated bottom = moderate(direction_if_infinite(b));
  const Complex conjugate{bottom.z.re, -bottom.z.im};
  const Value root = select(is_infinite(b), 0, top.root * bottom.inverse_root);

  // A real divisor, zero included, divides each part as it would a real number.
  const Value is_real = b.im == 0;
  const Complex numerator = choose(is_real, a, top.z * conjugate);
  const Value denominator = select(is_real, b.re, (bottom.z * conjugate).re);
  const Value scale = select(is_real, 1, root);
  return Complex{numerator.re / denominator, numerator.im / denominator} * scale * scale;
}

Complex reciprocal(Complex z) {
  const DType dtype = z.re.dtype();
  return divide({lang::constant(dtype, 1), lang::constant(dtype, 0)}, z);
}

Value abs(Complex z) { return hypot(z.re, z.im); }

Complex sign(Complex z) {
  const Complex w = moderate(direction_if_infinite(z)).z;
  const Value length = sqrt(norm(w));
  return choose(length == 0, {0, 0}, {w.re / length, w.im / length});
}

}  // namespace frit::math::complex
