#include "math/generated/sinc.hpp"

#include <algorithm>
#include <numbers>

#include "math/polynomial.hpp"
#include "math/special/functions.hpp"
#include "math/special/series.hpp"

namespace frit::math {
namespace {

// sin(pi * x) / pi and cos(pi * x) / pi, for any x. Taking off a whole number is exact.
struct HalfTurns {
  Value sine, cosine;
};

HalfTurns half_turns(Value x) {
  const Value n = round_even(x);
  const Value r = x - n;
  const Value is_even = trunc(0.5 * n) == 0.5 * n;
  const Value cosine = sin_pi_over_pi(0.5 - abs(r));
  return {.sine = sin_pi_over_pi(select(is_even, r, -r)),
          .cosine = select(is_even, cosine, -cosine)};
}

}  // namespace

Value sin_pi_over_pi(Value r) { return fma(r, r * r * polynomial(r * r, kSinc[r.dtype()]), r); }

// Below the threshold the result rounds to 1, and a subnormal x may be flushed. Adding 0 makes the
// zeros positive.
Value sinc(Value x) { return select(abs(x) < 0x1p-40, 1, half_turns(x).sine / x + 0); }

// Differentiating x f = sin(pi x) / pi gives a recurrence, which is stable far enough from 0.
Value sinc_derivative(int order, Value x) {
  using std::numbers::pi;
  const double reach = std::max(0.5, 0.16 * order);
  const Value near =
      derivative_by_series(order, x, reach, [](double m) { return -pi * pi * (m + 1) / (m + 3); });

  const auto [sine, cosine] = half_turns(x);
  const Value inverse = 1 / x;
  Value far = sine * inverse;
  double factor = 1;
  for (int n = 1; n <= order; ++n) {
    factor *= n % 2 == 1 ? pi : -pi;
    far = fma(n % 2 == 1 ? cosine : sine, factor, -n * far) * inverse;
  }
  return select(abs(x) < reach, near, far);
}

}  // namespace frit::math
