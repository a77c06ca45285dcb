#include "frit/nn/activations.hpp"

#include <cmath>

#include "frit/reduction.hpp"
#include "frit/views.hpp"
#include "nn/shared.hpp"

namespace frit::nn {
namespace {

/// Applies a formula of several steps, and rounds a half type only at its end.
Tensor rounding_once(std::string_view op, const Tensor& x, const auto& formula) {
  return astype(formula(as_wide_floats(op, "the input", x)), x.dtype());
}

std::int64_t softmax_axis(const Tensor& x, std::optional<std::int64_t> dim) {
  return dim.value_or(x.ndim() == 2 || x.ndim() > 3 ? 1 : 0);
}

}  // namespace

Tensor relu6(const Tensor& x) { return where(x >= 6, 6, relu(x)); }

Tensor hardsigmoid(const Tensor& x) {
  return rounding_once("hardsigmoid", x,
                       [](const Tensor& y) { return where(y >= 3, 1, relu(y + 3) / 6); });
}

Tensor hardswish(const Tensor& x) {
  return rounding_once("hardswish", x, [](const Tensor& y) {
    return where(y >= 3, y, where(y <= -3, 0, y * (y + 3) / 6));
  });
}

Tensor mish(const Tensor& x) {
  return rounding_once(
      "mish", x, [](const Tensor& y) { return where(isinf(y), relu(y), y * tanh(softplus(y))); });
}

// The constants are those of Klambauer and others, "Self-normalizing neural networks".
Tensor selu(const Tensor& x) {
  constexpr double kScale = 1.0507009873554805, kAlpha = 1.6732632423543772;
  return rounding_once("selu", x, [&](const Tensor& y) { return kScale * elu(y, kAlpha); });
}

Tensor glu(const Tensor& x, std::int64_t dim) {
  if (dim < -x.ndim() || dim >= x.ndim())
    fail<AxisError>("glu: shape {} has no axis {}.", x.shape(), dim);
  const std::int64_t extent = x.shape()[dim < 0 ? dim + x.ndim() : dim], half = extent / 2;
  if (extent % 2 != 0)
    fail<ValueError>("glu: axis {} of shape {} is odd, so it has no halves.", dim, x.shape());
  return rounding_once("glu", x, [&](const Tensor& y) {
    return narrow(y, dim, 0, half) * sigmoid(narrow(y, dim, half, half));
  });
}

Tensor prelu(const Tensor& x, const Tensor& weight) {
  const std::int64_t channels = x.ndim() < 2 ? 1 : x.shape()[1];
  if (weight.ndim() > 1 || (weight.size() != 1 && weight.size() != channels)) {
    fail<ValueError>(
        "prelu: a weight of shape {} does not fit an input of shape {}. It needs one element, or "
        "one for each channel along axis 1.",
        weight.shape(), x.shape());
  }
  Shape along_channels = Shape::filled(x.shape().size(), 1);
  if (x.ndim() >= 2) along_channels[1] = weight.size();
  return leaky_relu(x, reshape(weight, along_channels));
}

PReLU::PReLU(std::int64_t num_parameters, const PReLUOptions& options)
    : num_parameters_(num_parameters), options_(options) {
  initialize();
}

void PReLU::initialize() {
  weight = Parameter(full({at_least("PReLU", "num_parameters", num_parameters_, 1)}, options_.init,
                          placement("PReLU", options_)));
}

void Softplus::initialize() {
  if (beta_ == 0 || !std::isfinite(beta_))
    fail<ValueError>("Softplus: beta must be finite and not 0, but it is {}.", beta_);
}

Tensor Softplus::forward(const Tensor& x) {
  initialize();
  return rounding_once("Softplus", x, [&](const Tensor& y) {
    const Tensor scaled = y * beta_;
    return where(scaled > threshold_, y, softplus(scaled) / beta_);
  });
}

Tensor Softmax::forward(const Tensor& x) { return softmax(x, {.axis = softmax_axis(x, dim_)}); }

Tensor LogSoftmax::forward(const Tensor& x) {
  return log_softmax(x, {.axis = softmax_axis(x, dim_)});
}

}  // namespace frit::nn
