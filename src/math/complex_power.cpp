#include "math/complex_parts.hpp"

namespace frit::math::complex {
namespace {

// Whole exponents of up to this many bits are candidates for repeated multiplication.
constexpr int kWholeExponentBits = 7;

// z^n by squaring and multiplying, from the top bit of the int32 n down.
Complex whole_power(Complex z, Value n) {
  const auto has_bit = [&](int bit) { return (n & (1 << bit)) != 0; };
  const Complex one{1, 0};
  Complex power = choose(has_bit(kWholeExponentBits - 1), z, one);
  for (int bit = kWholeExponentBits - 2; bit >= 0; --bit) {
    power = power * power;
    power = choose(has_bit(bit), power * z, power);
  }
  return power;
}

}  // namespace

// The root's larger part is sqrt((|z| + |x|) / 2), where nothing cancels. The smaller part follows
// from y = 2 * re * im.
Complex sqrt(Complex z) {
  const auto [x, y] = z;
  const Moderated w = moderate(z);
  const Value if_finite = sqrt((sqrt(norm(w.z)) + abs(w.z.re)) * 0.5) * w.root;
  const Value larger = select(is_infinite(z), kInfinity, if_finite);
  const Value nonzero = max(kFormat[x.dtype()].smallest_normal(), larger + larger);
  const Value smaller = select(is_infinite(y), kInfinity, abs(y) / nonzero);
  return {select(x < 0, smaller, larger), with_sign_of(y, select(x < 0, larger, smaller))};
}

Complex rsqrt(Complex z) { return reciprocal(sqrt(z)); }

// exp(w * log(z)), or repeated multiplication, which makes (1 + i)^2 exactly 2i. The error of the
// first grows with |w * log(z)| and that of the second with |w|, so near z = 1 the first is better.
Complex pow(Complex base, Complex exponent) {
  const Complex logarithm = log(base);
  const Value n = abs(exponent.re);
  const Value is_whole = (exponent.im == 0) & (n == trunc(n)) & (n < (1 << kWholeExponentBits));
  const Value takes_few_steps = (exponent.re >= -2) & (exponent.re <= 4);
  const Value is_accurate = takes_few_steps | (norm(logarithm) > 0.125);

  const Complex power = whole_power(base, cast(n, int32));
  const Value is_inverse = exponent.re < 0;
  const Value has_underflowed = larger_part(power) < kFormat[n.dtype()].smallest_normal();
  const Value is_in_range = is_finite(power.re + power.im) & ~(is_inverse & has_underflowed);
  return choose(is_whole & is_accurate & is_in_range, choose(is_inverse, reciprocal(power), power),
                exp(exponent * logarithm));
}

}  // namespace frit::math::complex
