#include "frit/nn/init.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "frit/dtype_info.hpp"
#include "frit/functions.hpp"
#include "frit/linalg.hpp"
#include "frit/views.hpp"
#include "nn/shared.hpp"

namespace frit::nn::init {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// `random::normal` stays within so many deviations.
constexpr double kFarthestNormal = 9.3;

DType dtype_of(std::string_view op, const random::Options& options) {
  return placement(op, options).dtype.value_or(default_dtype());
}

/// Draws are shaped in a dtype that is wide enough, and then rounded once.
random::Options widened_to(DType dtype, random::Options options) {
  options.dtype = widened(dtype);
  return options;
}

void check_interval(std::string_view op, double low, double high) {
  if (!(low <= high)) fail<ValueError>("{}: no number lies from {} to {}.", op, low, high);
}

void check_fits(std::string_view op, std::string_view what, double value, DType dtype) {
  if (std::abs(value) <= finfo(dtype).max) return;
  fail<ValueError>("{}: {} {}, which is no finite {}. Use smaller numbers or a wider dtype.", op,
                   what, value, dtype);
}

/// The greatest number of the dtype that is at most `x`.
double rounded_down(double x, DType dtype) {
  const FloatInfo limits = finfo(dtype);
  if (std::abs(x) > limits.max) return x > 0 ? limits.max : -kInfinity;
  const double spacing =
      std::ldexp(limits.eps, std::ilogb(std::max(std::abs(x), limits.smallest_normal)));
  return std::floor(x / spacing) * spacing;
}

/// The numbers of a dtype that lie from one bound to another. Rounding alone could pass them.
class Interval {
 public:
  Interval(std::string_view op, double low, double high, DType dtype)
      : dtype_(dtype),
        least_(low == high ? low : -rounded_down(-low, dtype)),
        greatest_(low == high ? high : rounded_down(high, dtype)) {
    if (least_ > greatest_ || std::abs(least_) > finfo(dtype).max) {
      fail<ValueError>(
          "{}: no finite {} lies from {} to {}. Use a wider interval or a wider dtype.", op, dtype,
          low, high);
    }
  }

  /// Leaves out the upper bound, unless there is nothing else.
  void exclude(double high) {
    greatest_ = std::max(least_, rounded_down(std::nextafter(high, -kInfinity), dtype_));
  }

  Tensor nearest_to(const Tensor& x) const { return astype(clip(x, least_, greatest_), dtype_); }

 private:
  DType dtype_;
  double least_, greatest_;
};

/// The standard normal distribution from `first` to `last`, over the square root of 2, by the
/// inverse of its distribution function.
Tensor by_inversion(const Shape& shape, double first, double last, const random::Options& options) {
  const double from = std::erf(first), to = std::erf(last);
  const Tensor u = random::uniform(shape, options);
  // At 1 itself the inverse is infinite, and the value would land on an end however far away.
  const double inside = 1 - finfo(u.dtype()).eps / 2;
  return erfinv(clip(fma(u, to - from, from), -inside, inside));
}

/// How far past `start` a standard normal number lies, given that it does so by at most `width`.
/// The density is an exponential one times exp(-t^2 / 2), so the first proposes and the second
/// accepts. That is likely if `start` is large or `width` small, where inversion has no digits
/// left.
Tensor by_rejection(const Shape& shape, double start, double width,
                    const random::Options& options) {
  constexpr double kLeastDecay = 1e-17;  // It cannot be told from none, but can be divided by.
  constexpr double kChanceOfNone = 1e-9;
  const double rate = std::max(start, kLeastDecay / width);
  const double decay = std::max(kLeastDecay, start * width);
  const auto propose = [&] {
    return log1p(random::uniform(shape, options) * std::expm1(-decay)) * (-1 / rate);
  };
  const double rejected = std::min(1 / (start * start), width * width / 2);
  // The result is the last proposal that is accepted, and the first needs no test.
  Tensor offset = propose();
  const auto rounds = static_cast<int>(std::ceil(std::log(kChanceOfNone) / std::log(rejected)));
  for (int round = 0; round < rounds; ++round) {
    const Tensor next = propose();
    offset = where(random::uniform(shape, options) < exp(next * next * -0.5), next, offset);
  }
  return offset;
}

double fan(std::string_view op, const Shape& shape, Fan mode) {
  if (shape.size() < 2)
    fail<ValueError>("{}: a weight needs two axes or more to have a fan, not shape {}.", op, shape);
  auto count = static_cast<double>(shape[mode == Fan::kIn ? 1 : 0]);
  for (std::size_t axis = 2; axis < shape.size(); ++axis) count *= static_cast<double>(shape[axis]);
  return std::max(count, 1.0);
}

double xavier_deviation(std::string_view op, const Shape& shape, double gain) {
  return not_negative(op, "gain", gain) *
         std::sqrt(2 / (fan(op, shape, Fan::kIn) + fan(op, shape, Fan::kOut)));
}

double kaiming_deviation(std::string_view op, const Shape& shape, double gain, Fan mode) {
  return not_negative(op, "gain", gain) / std::sqrt(fan(op, shape, mode));
}

Tensor centered_uniform(const Shape& shape, double deviation, const random::Options& options) {
  return uniform(shape, -std::numbers::sqrt3 * deviation, std::numbers::sqrt3 * deviation, options);
}

}  // namespace

Tensor uniform(const Shape& shape, double low, double high, const random::Options& options) {
  constexpr std::string_view kOp = "uniform";
  check_interval(kOp, low, high);
  const DType dtype = dtype_of(kOp, options);
  for (const double bound : {low, high}) check_fits(kOp, "a bound is", bound, dtype);
  Interval interval(kOp, low, high, dtype);
  interval.exclude(high);
  const Tensor u = random::uniform(shape, widened_to(dtype, options));
  return interval.nearest_to(high - low <= finfo(u.dtype()).max
                                 ? fma(u, high - low, low)
                                 : fma(u, high / 2 - low / 2, low / 2) * 2);
}

Tensor normal(const Shape& shape, double mean, double deviation, const random::Options& options) {
  constexpr std::string_view kOp = "normal";
  not_negative(kOp, "the standard deviation", deviation);
  const DType dtype = dtype_of(kOp, options);
  check_fits(kOp, "draws would reach", std::abs(mean) + kFarthestNormal * deviation, dtype);
  return astype(fma(random::normal(shape, widened_to(dtype, options)), deviation, mean), dtype);
}

Tensor trunc_normal(const Shape& shape, double mean, double deviation, double low, double high,
                    const random::Options& options) {
  constexpr std::string_view kOp = "trunc_normal";
  constexpr double kTailStart = 2, kNarrowWidth = 1e-3;  // In deviations.
  check_interval(kOp, low, high);
  if (!(deviation > 0))
    fail<ValueError>("trunc_normal: the standard deviation must be positive, not {}.", deviation);
  const DType dtype = dtype_of(kOp, options);
  const double unit = deviation * std::numbers::sqrt2;
  check_fits(kOp, "the mean is", mean, widened(dtype));
  check_fits(kOp, "the spread is", unit, widened(dtype));
  const Interval interval(kOp, low, high, dtype);
  const random::Options wide = widened_to(dtype, options);
  const double start = std::max(low - mean, mean - high) / deviation;
  const double width = (high - low) / deviation;
  if (start >= kTailStart || (start >= 0 && width < kNarrowWidth)) {
    const Tensor offset = by_rejection(shape, start, width, wide);
    return interval.nearest_to(low >= mean ? fma(offset, deviation, low)
                                           : fma(offset, -deviation, high));
  }
  return interval.nearest_to(
      fma(by_inversion(shape, (low - mean) / unit, (high - mean) / unit, wide), unit, mean));
}

double calculate_gain(std::string_view nonlinearity, double negative_slope) {
  if (nonlinearity == "relu") return kReluGain;
  if (nonlinearity == "leaky_relu") return std::sqrt(2 / (1 + negative_slope * negative_slope));
  if (nonlinearity == "tanh") return 5.0 / 3;
  if (nonlinearity == "selu") return 3.0 / 4;
  if (nonlinearity == "linear" || nonlinearity == "sigmoid" || nonlinearity.starts_with("conv"))
    return 1;
  fail<ValueError>(
      "calculate_gain: there is none for '{}'. Use relu, leaky_relu, tanh, sigmoid, selu, linear "
      "or conv2d.",
      nonlinearity);
}

Tensor xavier_uniform(const Shape& shape, double gain, const random::Options& options) {
  return centered_uniform(shape, xavier_deviation("xavier_uniform", shape, gain), options);
}

Tensor xavier_normal(const Shape& shape, double gain, const random::Options& options) {
  return normal(shape, 0, xavier_deviation("xavier_normal", shape, gain), options);
}

Tensor kaiming_uniform(const Shape& shape, double gain, Fan mode, const random::Options& options) {
  return centered_uniform(shape, kaiming_deviation("kaiming_uniform", shape, gain, mode), options);
}

Tensor kaiming_normal(const Shape& shape, double gain, Fan mode, const random::Options& options) {
  return normal(shape, 0, kaiming_deviation("kaiming_normal", shape, gain, mode), options);
}

// The signs of R's diagonal make Q uniform: see Mezzadri, "How to generate random matrices from the
// classical compact groups".
Tensor orthogonal(const Shape& shape, double gain, const random::Options& options) {
  constexpr std::string_view kOp = "orthogonal";
  if (shape.size() < 2)
    fail<ValueError>("orthogonal: a weight needs two axes or more, not shape {}.", shape);
  const DType dtype = dtype_of(kOp, options);
  check_fits(kOp, "the gain is", gain, dtype);
  const Tensor draws = random::normal(shape, {float64, Device("cpu"), options.generator});
  if (draws.size() == 0) return zeros(shape, {dtype, options.device});
  const Tensor matrix = reshape(draws, {shape[0], -1});
  const bool is_wide = shape[0] < matrix.shape()[1];
  const auto [q, r] = linalg::qr(is_wide ? transpose(matrix, 0, 1) : matrix);
  const Tensor tall = gain * where(linalg::diagonal(r) < 0, -q, q);
  return astype(reshape(is_wide ? transpose(tall, 0, 1) : tall, shape), dtype)
      .to_device(options.device.value_or(default_device()));
}

}  // namespace frit::nn::init
