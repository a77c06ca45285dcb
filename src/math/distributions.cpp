#include "math/distributions.hpp"

#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "lang/subroutine.hpp"
#include "lang/threads.hpp"
#include "math/exponential.hpp"
#include "math/float_format.hpp"
#include "math/functions.hpp"
#include "math/generated/gamma.hpp"
#include "math/logarithm.hpp"
#include "math/polynomial.hpp"
#include "math/special/functions.hpp"

namespace frit::math {
namespace {

using lang::Variable;
using Arguments = std::span<const Value>;

// Calls the function as a subroutine. Its floats are those of the last argument.
template <lang::Subroutine::Function kFunction>
Value call(const std::vector<Value>& arguments) {
  const auto traced_for = [&](DType floats) {
    std::vector<DType> dtypes;
    for (const Value& each : arguments)
      dtypes.push_back(is_floating(each.dtype()) ? floats : each.dtype());
    return new lang::Subroutine(kFunction, dtypes);
  };
  static const PerFormat<const lang::Subroutine*> kTraced{traced_for(float32), traced_for(float64)};
  return (*kTraced[arguments.back().dtype()])(arguments);
}

// log(1 + y) less its series up to y^degree. Huge parameters magnify this, so it must not cancel.
Value log1p_beyond(int degree, Value y) {
  std::vector<double> terms{0};
  const int count = degree + (y.dtype() == float32 ? 8 : 17);
  for (int k = 1; k <= count; ++k) terms.push_back((k % 2 == 1 ? 1.0 : -1.0) / k);
  Value near = polynomial(y, Coefficients(terms).subspan(degree + 1));
  for (int k = 0; k <= degree; ++k) near = near * y;
  const Value far = log1p_of_moderate(y) - polynomial(y, Coefficients(terms).first(degree + 1));
  return select(abs(y) < 0.125, near, far);
}

// exp(x) where that is a normal number, so that it needs no rare case.
Value moderate_exp(Value x) {
  const auto [significand, power] = scaled_exp(x);
  return significand * power;
}

// exp(u) - 1 - u, without cancellation.
Value exp_beyond_line(Value u) {
  std::vector<double> terms{0.5};
  for (int k = 3; k < (u.dtype() == float32 ? 8 : 13); ++k) terms.push_back(terms.back() / k);
  return select(abs(u) < 0.25, u * u * polynomial(u, terms), moderate_exp(u) - 1 - u);
}

// Marsaglia and Tsang, "A simple method for generating gamma variables".
Value gamma_by_rejection(Arguments arguments) {
  const Value counter = arguments[0], seed = arguments[1], part = arguments[2], a = arguments[3];
  const DType dtype = a.dtype();
  const Value is_valid = (a >= 1) & (a < kInfinity);
  const Value d = select(is_valid, a, 1) - 1.0 / 3;
  const Value spread = (1.0 / 3) / sqrt(d);
  const Variable attempt(lang::constant(uint32, 0)), accepted(d);
  lang::do_while([&] {
    const Value number = attempt.get();
    const Block bits = random_block(counter, seed, part, number);
    // A float32 needs only three of the words for its normal draw.
    const Block more = dtype == float32 ? Block{bits[3], bits[2] << 24, 0, 0}
                                        : random_block(counter, seed, part, number + 1);
    attempt.set(number + 2);
    const Value radius = sqrt(-2 * log(fine_fraction(bits[0], bits[1], dtype)));
    const Value angle = uniform_from({bits[2], bits[3], 0, 0}, dtype) - 0.5;
    const Value y = spread * std::numbers::pi * radius * sin_pi_over_pi(angle);
    // d (1 + y)^3. For a huge d, rounding 1 + y would lose most of the spread.
    const Value root = 1 + y;
    accepted.set(select(y > -0.125, fma(d * y, fma(y, y + 3, 3), d), d * root * root * root));
    const Value log_of_chance = d * (3 * log1p_beyond(3, y));
    return (y <= -1) | (log(fine_fraction(more[0], more[1], dtype)) > log_of_chance);
  });
  return select(is_valid, accepted.get(), kNan);
}

// log(x) - digamma(a), without the cancellation of a huge a.
Value log_less_digamma(Value x, Value a) {
  const Value log_of_ratio = select(x > 0.5 * a, log1p_of_moderate((x - a) / a), log(x / a));
  return log_of_ratio + select(a >= kGammaTailStart, digamma_remainder(1 / a), log(a) - digamma(a));
}

// The derivative is the integral of (log t - digamma(a)) * density(t) / density(x) from x to
// infinity, or minus that from 0 to x. On one of those sides the terms have one sign. With t = x
// exp(s), the trapezoid rule on s = width * exp(v - exp(-v)) converges alike for all a and x.
Value gamma_derivative_by_quadrature(Arguments arguments) {
  const Value a = arguments[0], x = arguments[1];
  const DType dtype = a.dtype();
  const bool is_narrow = dtype == float32;
  const double first = is_narrow ? -2.75 : -3.5, last = is_narrow ? 3 : 3.75;
  const double step = is_narrow ? 0.125 : 0.0625;
  const Value offset = log_less_digamma(x, a);
  const Value width = 1 / (abs(a - x) + sqrt(x));
  const Value signed_width = select(offset < 0, -width, width);
  const Variable node(lang::constant(dtype, first)), total(lang::constant(dtype, 0));
  lang::do_while([&] {
    const Value v = node.get(), decay = moderate_exp(-v), stretch = moderate_exp(v - decay);
    const Value s = signed_width * stretch;
    // The clamp keeps a term that no longer counts from being subnormal, which is slow.
    const Value density = moderate_exp(max(-60, fma(a - x, s, -x * exp_beyond_line(s))));
    total.set(fma(abs(offset + s) * density, fma(stretch, decay, stretch), total.get()));
    node.set(v + step);
    return v < last;
  });
  return x * width * total.get() * step;
}

// By inversion, for a mean below 10. Each half of the draws compares with the sums of its own tail,
// so that tiny probabilities are right too.
Value poisson_by_inversion(const Tail& tail, Value mean) {
  // From here on the counts have less than 2^-62 between them, and the median is at most this.
  constexpr int kCounts = 50, kMedian = 10;
  // The probability of more than k, over that of k.
  std::vector<Value> beyond(kCounts + 1, lang::constant(mean.dtype(), 0));
  for (int k = kCounts; k-- > 0;) beyond[k] = mean * (1.0 / (k + 1)) * (beyond[k + 1] + 1);
  Value probability = moderate_exp(-mean), so_far = probability;
  Value upper = lang::constant(int32, 0), lower = upper;
  for (int k = 0; k < kCounts; ++k) {
    upper = upper + cast(tail.share <= probability * beyond[k], int32);
    if (k < kMedian) lower = lower + cast(tail.share > so_far, int32);
    probability = max(probability * (mean * (1.0 / (k + 1))), 0x1p-70);  // Never subnormal.
    so_far = so_far + probability;
  }
  return cast(select(tail.is_upper, upper, lower), int64);
}

// The logarithm of a count's probability, times sqrt(2 pi mean). `excess` is count + 1 - mean.
Value poisson_log_density(Value count, Value excess, Value mean) {
  using std::numbers::ln2;
  constexpr double kLn3 = 1.0986122886681098;
  static constexpr std::array<double, 4> kFirstRemainders{
      1 - kLogRootTwoPi, 2 - 1.5 * ln2 - kLogRootTwoPi, 3 + ln2 - 2.5 * kLn3 - kLogRootTwoPi, 0};
  const Value remainder =
      select(count + 1 < kGammaTailStart,
             lookup(kFirstRemainders, mean.dtype(), cast(max(min(count, 3), 0), int32)),
             stirling_remainder(1 / (count + 1)));
  const Value y = excess / mean, curve = log1p_beyond(1, y);
  return fma(-mean, fma(1 + y, curve, y * y), 0.5 * (y + curve)) - remainder;
}

// Hörmann, "The transformed rejection method for generating Poisson random variables", for a mean
// of 10 or more. The count is kept as an offset from the mean's whole part. Where floats are too
// coarse even for that, the offset names a cell, and further bits name a count in it.
Value poisson_by_rejection(Value counter, Value seed, Value mean) {
  const DType dtype = mean.dtype();
  const FloatFormat& format = kFormat[dtype];
  const Value deviation = sqrt(mean), whole = floor(mean), rest = mean - whole;
  const Value b = fma(2.53, deviation, 0.931), a = fma(0.02483, b, -0.059);
  const Value hat_scale = (1.1239 + 1.1328 / (b - 3.4)) * sqrt(2 * std::numbers::pi * mean);
  const Value coarse = max(deviation * std::ldexp(1.0, -(format.fraction_bits + 1) / 2), 1);
  const Value cell = bitcast(bits_of(coarse) & ~format.fraction_mask(), dtype);
  const Variable attempt(lang::constant(uint32, 0)), start(mean), spare(attempt.get());
  lang::do_while([&] {
    const Block bits = random_block(counter, seed, lang::constant(uint32, 1), attempt.get());
    attempt.set(attempt.get() + 1);
    const auto [is_upper, share] = tail_from(bits, dtype);
    const Value distance = (2 * a / share + b) * (0.5 - share);
    const Value offset =
        floor((select(is_upper, distance, -distance) + (rest + 0.43)) / cell) * cell;
    start.set(offset);
    spare.set(bits[3]);
    const Value middle = fma(0.5, cell - 1, offset), count = whole + middle;
    const Value height =
        fine_fraction(bits[2], bits[3] & 0xFFF00000, dtype) * hat_scale / (a / (share * share) + b);
    return ~((count >= 0) & (log(height) <= poisson_log_density(count, middle + (1 - rest), mean)));
  });
  const Value within = cast(spare.get(), int64) & (cast(cell, int64) - 1);
  return cast(whole, int64) + cast(start.get(), int64) + within;
}

Value poisson_by_either(Arguments arguments) {
  const Value counter = arguments[0], seed = arguments[1], mean = arguments[2];
  const Variable count(lang::constant(int64, 0));
  lang::when((mean > 0) & (mean < 10), [&] {
    count.set(poisson_by_inversion(tail_from(random_block(counter, seed), mean.dtype()), mean));
  });
  lang::when((mean >= 10) & (mean <= 0x1p62),
             [&] { count.set(poisson_by_rejection(counter, seed, mean)); });
  return count.get();
}

}  // namespace

Value gamma_from(Value counter, Value seed, Value part, Value a) {
  return call<gamma_by_rejection>({counter, seed, part, a});
}

Value gamma_derivative(Value a, Value x) { return call<gamma_derivative_by_quadrature>({a, x}); }

Value poisson_from(Value counter, Value seed, Value mean) {
  return call<poisson_by_either>({counter, seed, mean});
}

}  // namespace frit::math
