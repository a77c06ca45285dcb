#include "rotary.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/evaluation.hpp"
#include "frit/functions.hpp"
#include "frit/views.hpp"

namespace llm {
namespace {

using frit::Tensor;

constexpr double kTurn = 2 * std::numbers::pi;

double plain_rate(double base, std::int64_t pair, std::int64_t width) {
  return std::pow(base, -2 * static_cast<double>(pair) / static_cast<double>(width));
}

/// 0 up to `low`, 1 from `high` on, and a straight line between them.
double ramp(double x, double low, double high) {
  return x <= low ? 0 : x >= high ? 1 : (x - low) / (high - low);
}

/// From 0 for a pair that keeps its rate, to 1 for one that is slowed by the whole factor.
double share_slowed(const Rotary& rotary, std::int64_t pair, std::int64_t width) {
  if (rotary.scaling != Rotary::Scaling::kYarn) return 1;
  const auto pair_that_turns = [&](double times) {
    const double rate = times * kTurn / static_cast<double>(rotary.original_context);
    return -std::log(rate) / std::log(rotary.base) * static_cast<double>(width) / 2;
  };
  return ramp(
      static_cast<double>(pair), std::max(std::floor(pair_that_turns(rotary.beta_fast)), 0.0),
      std::min(std::ceil(pair_that_turns(rotary.beta_slow)), static_cast<double>(width - 1)));
}

}  // namespace

std::vector<float> llama3_divisors(double base, std::int64_t width, double factor, double low,
                                   double high, std::int64_t original_context) {
  std::vector<float> divisors;
  for (std::int64_t pair = 0; pair < width / 2; ++pair) {
    const double turns =
        plain_rate(base, pair, width) * static_cast<double>(original_context) / kTurn;
    divisors.push_back(static_cast<float>(1 / std::lerp(1 / factor, 1.0, ramp(turns, low, high))));
  }
  return divisors;
}

double yarn_magnitude(double factor) { return 1 + std::log(std::max(factor, 1.0)) / 10; }

Tensor turning_rates(const Rotary& rotary, std::int64_t width) {
  const std::int64_t pairs = width / 2;
  std::vector<float> rates;
  for (std::int64_t feature = 0; feature < width; ++feature) {
    const std::int64_t pair = rotary.interleaved ? feature / 2 : feature % pairs;
    const bool is_first = rotary.interleaved ? feature % 2 == 0 : feature < pairs;
    double rate = plain_rate(rotary.base, pair, width) *
                  std::lerp(1.0, 1 / rotary.factor, share_slowed(rotary, pair, width));
    if (!rotary.divisors.empty()) rate /= rotary.divisors.at(static_cast<std::size_t>(pair));
    rates.push_back(static_cast<float>(is_first ? -rate : rate));
  }
  return reshape(frit::asarray(rates),
                 rotary.interleaved ? frit::Shape{pairs, 2} : frit::Shape{2, pairs});
}

Turns::Turns(const Rotary& rotary, const Tensor& rates, const std::vector<float>& positions)
    : pair_axis_(rotary.interleaved ? -1 : -2) {
  const Tensor angles = reshape(frit::asarray(positions), {-1, 1, 1, 1}) * rates;
  cosines_ = cos(angles) * rotary.magnitude;
  sines_ = sin(angles) * rotary.magnitude;
  eval(cosines_, sines_);
}

// A pair (a, b) becomes (a cos - b sin, b cos + a sin). With the angle negated for its first
// member, that is one formula for both.
Tensor Turns::operator()(const Tensor& x) const {
  frit::Shape shape = cosines_.shape();
  shape[1] = -1;
  const Tensor pairs = reshape(x, shape);
  return pairs * cosines_ + flip(pairs, {.axis = pair_axis_}) * sines_;
}

}  // namespace llm
