#include "frit/nn/init.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "frit/dtype_info.hpp"
#include "frit/functions.hpp"
#include "nn/shared.hpp"

namespace frit::nn::init {
namespace {

using Draw = Tensor (*)(const Shape&, const random::Options&);

/// `shaping` of a draw, in a dtype that is wide enough, and then rounded once.
Tensor drawn(std::string_view op, Draw draw, const Shape& shape, random::Options options,
             const auto& shaping) {
  const DType dtype = placement(op, options).dtype.value_or(float32);
  options.dtype = widened(dtype);
  return astype(shaping(draw(shape, options)), dtype);
}

void check_interval(std::string_view op, double low, double high) {
  if (!(low <= high)) fail<ValueError>(op, "no number lies from ", low, " to ", high, ".");
}

double fan(std::string_view op, const Shape& shape, Fan mode) {
  if (shape.size() < 2)
    fail<ValueError>(op, "a weight needs two axes or more to have a fan, not shape ", shape, ".");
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
  check_interval("uniform", low, high);
  return drawn("uniform", random::uniform, shape, options,
               [&](const Tensor& u) { return fma(u, high - low, low); });
}

Tensor normal(const Shape& shape, double mean, double deviation, const random::Options& options) {
  not_negative("normal", "the standard deviation", deviation);
  return drawn("normal", random::normal, shape, options,
               [&](const Tensor& z) { return fma(z, deviation, mean); });
}

Tensor trunc_normal(const Shape& shape, double mean, double deviation, double low, double high,
                    const random::Options& options) {
  constexpr std::string_view kOp = "trunc_normal";
  check_interval(kOp, low, high);
  if (!(deviation > 0))
    fail<ValueError>(kOp, "the standard deviation must be positive, not ", deviation, ".");
  const double unit = deviation * std::numbers::sqrt2;
  const double first = std::erf((low - mean) / unit), last = std::erf((high - mean) / unit);
  return drawn(kOp, random::uniform, shape, options, [&](const Tensor& u) {
    // At 1 itself the inverse is infinite, and the value would land on an end however far away.
    const double inside = 1 - finfo(u.dtype()).eps / 2;
    return clip(fma(erfinv(clip(fma(u, last - first, first), -inside, inside)), unit, mean), low,
                high);
  });
}

double calculate_gain(std::string_view nonlinearity, double negative_slope) {
  if (nonlinearity == "relu") return kReluGain;
  if (nonlinearity == "leaky_relu") return std::sqrt(2 / (1 + negative_slope * negative_slope));
  if (nonlinearity == "tanh") return 5.0 / 3;
  if (nonlinearity == "selu") return 3.0 / 4;
  if (nonlinearity == "linear" || nonlinearity == "sigmoid" || nonlinearity.starts_with("conv"))
    return 1;
  fail<ValueError>("calculate_gain", "there is none for '", nonlinearity,
                   "'. Use relu, leaky_relu, tanh, sigmoid, selu, linear or conv2d.");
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

}  // namespace frit::nn::init
