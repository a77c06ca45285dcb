// The modified Bessel functions are polynomials near 0, and further out exp(x) / sqrt(x) times one
// in 1 / x.

#include "math/generated/bessel.hpp"

#include <utility>

#include "math/exponential.hpp"
#include "math/polynomial.hpp"
#include "math/special/functions.hpp"
#include "math/special/series.hpp"

namespace frit::math {
namespace {

class BesselTail {
 public:
  // In this order, NaN gets through the clamps.
  explicit BesselTail(Value x)
      : a_(max(kBesselTailStart, min(kBesselLimit[x.dtype()], abs(x)))), inverse_(1 / a_) {}

  Value inverse() const { return inverse_; }
  Value factor(const PerFormat<Coefficients>& terms) const {
    return polynomial(inverse_ - 0.5 / kBesselTailStart, terms[a_.dtype()]);
  }
  // The exponential alone would overflow too soon.
  Value with_growth(Value factor) const {
    const auto [significand, power] = scaled_exp(a_, -64);
    return significand * factor * (sqrt(inverse_) * 0x1p64) * power;
  }

 private:
  Value a_, inverse_;
};

}  // namespace

Value i0(Value x) {
  const BesselTail tail(x);
  return select(abs(x) < kBesselTailStart, fma(x, x * polynomial(x * x, kI0[x.dtype()]), 1),
                tail.with_growth(tail.factor(kI0Tail)));
}

Value i1(Value x) {
  const BesselTail tail(x);
  return select(abs(x) < kBesselTailStart, x * fma(x, x * polynomial(x * x, kI1[x.dtype()]), 0.5),
                with_sign_of(x, tail.with_growth(tail.factor(kI1Tail))));
}

// The recurrence is Bessel's equation x f'' + f' = x f, differentiated n times.
Value i0_derivative(int order, Value x) {
  const Value near =
      derivative_by_series(order, x, kBesselTailStart, [](double m) { return (m + 1) / (m + 2); });

  const BesselTail tail(x);
  Value earliest = lang::constant(x.dtype(), 0);
  Value earlier = tail.factor(kI0Tail), latest = tail.factor(kI1Tail);
  for (int n = 0; n + 2 <= order; ++n) {
    const Value next = fma(fma(n, earliest, -(n + 1) * latest), tail.inverse(), earlier);
    earliest = std::exchange(earlier, std::exchange(latest, next));
  }
  const Value far = tail.with_growth(latest);
  return select(abs(x) < kBesselTailStart, near, order % 2 == 0 ? far : with_sign_of(x, far));
}

}  // namespace frit::math
