// The inverse functions, after Kahan, "Branch cuts for complex elementary functions".

#include <numbers>

#include "math/complex_parts.hpp"
#include "math/functions.hpp"

namespace frit::math::complex {
namespace {

// asin(x + iy) = atan2(x, adjacent) + i * height, where the height takes the sign of y.
struct Arc {
  Value adjacent;
  Value height;
};

// `adjacent` is the real part of sqrt(1 - z) * sqrt(1 + z), and sinh(height) the imaginary part of
// conj(sqrt(1 - z)) * sqrt(1 + z). In the first quadrant, both are sums of positive terms.
Arc arc_of(Complex z) {
  const Value x = abs(z.re);
  const Value y = abs(z.im);
  const Complex p = sqrt({1 + x, y});
  const Complex q = sqrt({1 - x, y});
  // Far out, those sums are y and |z|, which may overflow, and asinh(4 * s) = asinh(s) + ln(4).
  const Value is_far = (x > 0x1p100) | (y > 0x1p100);
  const Complex shrunk = q * select(is_far, 0.25, lang::constant(x.dtype(), 1));
  const Value arc = math::asinh(fma(shrunk.re, p.im, shrunk.im * p.re));
  const Value height = select(is_far, arc + 2 * std::numbers::ln2, arc);
  const Value adjacent = select(is_far, y, fma(p.re, q.re, p.im * q.im));
  return {.adjacent = settle(adjacent, x == 0, 1),
          .height = select(is_infinite(z), kInfinity, height)};
}

// log(|1 + z| / |1 - z|) / 2 = log1p(4x / |1 - z|^2) / 4, for x, y >= 0.
Value real_part_of_atanh(Value x, Value y) {
  const Moderated w = moderate({1 - x, y});
  const Value scale = w.inverse_root * w.inverse_root;
  const Value ratio = x * scale * 4 / norm(w.z) * scale;
  // The ratio overflows for x = 1 and a tiny y. Its fourth root does not, and still dwarfs the 1.
  const Value is_at_pole = ratio == kInfinity;
  const Value arc = math::log1p(select_rarely(is_at_pole, std::numbers::sqrt2 / sqrt(y), ratio));
  return select(is_at_pole, arc, arc * 0.25);
}

// A quarter turn, for a function that is odd in each part. It spares a negation, through which some
// GPUs do not carry the sign of a NaN, and the result may take that sign.
Complex swapped(Complex z) { return {z.im, z.re}; }

}  // namespace

Complex asin(Complex z) {
  const auto [adjacent, height] = arc_of(z);
  return {atan2(z.re, adjacent), with_sign_of(z.im, height)};
}

Complex acos(Complex z) {
  const auto [adjacent, height] = arc_of(z);
  return {atan2(adjacent, z.re), -with_sign_of(z.im, height)};
}

Complex asinh(Complex z) { return swapped(asin(swapped(z))); }

Complex acosh(Complex z) {
  const auto [adjacent, height] = arc_of(z);
  return {height, with_sign_of(z.im, atan2(adjacent, z.re))};
}

// The imaginary part is half the angle of (1 + z) * conj(1 - z) = 1 - |z|^2 + 2iy.
Complex atanh(Complex z) {
  const Value x = abs(z.re);
  const Value y = abs(z.im);
  // Where the terms overflow, the angle rounds to pi, as it does for an infinite z.
  const Value angle = atan2(y, fma(-y, y, (1 - x) * (1 + x)) * 0.5);
  const Value re = select((x == 0) | is_infinite(z), 0, real_part_of_atanh(x, y));
  const Value im = select(is_infinite(y), std::numbers::pi, angle) * 0.5;
  return {with_sign_of(z.re, re), with_sign_of(z.im, im)};
}

Complex atan(Complex z) { return swapped(atanh(swapped(z))); }

}  // namespace frit::math::complex
