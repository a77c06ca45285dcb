// The activations that are built on exp. In each clamp, the order of the operands lets NaN through.

#include "math/generated/activations.hpp"

#include "math/double_word.hpp"
#include "math/exponential.hpp"
#include "math/functions.hpp"
#include "math/generated/exponential.hpp"
#include "math/polynomial.hpp"

namespace frit::math {
namespace {

// Far out in a negative tail, exp is computed times 2 to this power, so that it stays normal.
constexpr int kTailBoost = 96;

Value one_plus(const Scaled& x) { return fma(x.significand, x.power, 1); }

// 1 + exp(-x), where that is finite.
Value one_plus_decay(Value x) { return one_plus(scaled_exp(-min(kExpNormalLimit[x.dtype()], x))); }

// x times a boosted exponential. Only the last product can underflow.
Value tail(Value x, const Scaled& boosted) {
  return x * boosted.significand * boosted.power * std::ldexp(1.0, -kTailBoost);
}

// a + b * x^2, where gelu_tanh(x) = x * sigmoid(a * x + b * x^3). In the negative tail, exp would
// magnify one rounding of this to hundreds of ULP.
DoubleWord gelu_rate(Value x) {
  const auto [a_high, a_low] = kGeluLinear[x.dtype()];
  const auto [b_high, b_low] = kGeluCubic[x.dtype()];
  const DoubleWord square = exact_product(x, x);
  const Value high = fma(b_high, square.high, a_high);
  const Value lost = fma(b_high, square.high, a_high - high);
  return {.high = high, .low = lost + fma(b_low, square.high, fma(b_high, square.low, a_low))};
}

// larger + log(1 + exp(-distance)), for distance >= 0.
Value soften(Value larger, Value distance) {
  const Value t = exp(-distance);
  return fma(t, fma(t, polynomial(t, kSoftplus[t.dtype()]), 1), larger);
}

}  // namespace

Value sigmoid(Value x) {
  return select_rarely(x < -kExpNormalLimit[x.dtype()], exp(x), 1 / one_plus_decay(x));
}

Value silu(Value x) {
  const Value far = max(-kSiluLimit[x.dtype()], x);
  return select_rarely(x < -kExpNormalLimit[x.dtype()], tail(far, scaled_exp(far, kTailBoost)),
                       x / one_plus_decay(x));
}

Value gelu_tanh(Value x) {
  const double normal_limit = kGeluNormalLimit[x.dtype()];
  const Value near = min(normal_limit, x);
  const Value far = max(-kGeluLimit[x.dtype()], x);
  return select_rarely(x < -normal_limit,
                       tail(far, exp_of_product(far, gelu_rate(far), kTailBoost)),
                       x / one_plus(exp_of_product(-near, gelu_rate(near), 0)));
}

Value softplus(Value x) { return soften(max(0, x), abs(x)); }

// Equal infinities are no distance apart.
Value logaddexp(Value a, Value b) { return soften(max(a, b), select(a == b, 0, abs(a - b))); }

Value elu(Value x, Value alpha) {
  return select(x > 0, x, alpha * select(x < 0, expm1_of_negative(x), x));
}

}  // namespace frit::math
