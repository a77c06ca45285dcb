#pragma once

// The activations as layers, and those of their functions that frit/functions.hpp lacks.

#include <cstdint>
#include <optional>

#include "frit/functions.hpp"
#include "frit/nn/definition.hpp"
#include "frit/nn/module.hpp"

#pragma GCC visibility push(default)
namespace frit::nn {

/// `relu`, but at most 6.
Tensor relu6(const Tensor& x);
/// `relu6(x + 3) / 6`.
Tensor hardsigmoid(const Tensor& x);
/// `x * hardsigmoid(x)`.
Tensor hardswish(const Tensor& x);
/// `x * tanh(softplus(x))`.
Tensor mish(const Tensor& x);
/// `elu`, scaled so that a mean of 0 and a variance of 1 stay so.
Tensor selu(const Tensor& x);
/// The first half along `dim`, times the sigmoid of the second.
Tensor glu(const Tensor& x, std::int64_t dim = -1);
/// `leaky_relu` with one slope, or with one for each channel along axis 1.
Tensor prelu(const Tensor& x, const Tensor& weight);

/// `relu` as a layer.
struct ReLU : Layer {
  Tensor forward(const Tensor& x) override { return relu(x); }
};

/// `silu` as a layer.
struct SiLU : Layer {
  Tensor forward(const Tensor& x) override { return silu(x); }
};

/// `sigmoid` as a layer.
struct Sigmoid : Layer {
  Tensor forward(const Tensor& x) override { return sigmoid(x); }
};

/// `tanh` as a layer.
struct Tanh : Layer {
  Tensor forward(const Tensor& x) override { return tanh(x); }
};

/// `relu6` as a layer.
struct ReLU6 : Layer {
  Tensor forward(const Tensor& x) override { return relu6(x); }
};

/// `hardsigmoid` as a layer.
struct Hardsigmoid : Layer {
  Tensor forward(const Tensor& x) override { return hardsigmoid(x); }
};

/// `hardswish` as a layer.
struct Hardswish : Layer {
  Tensor forward(const Tensor& x) override { return hardswish(x); }
};

/// `mish` as a layer.
struct Mish : Layer {
  Tensor forward(const Tensor& x) override { return mish(x); }
};

/// `selu` as a layer.
struct SELU : Layer {
  Tensor forward(const Tensor& x) override { return selu(x); }
};

/// `leaky_relu` as a layer.
class LeakyReLU : public Layer, public Definition {
 public:
  explicit LeakyReLU(double negative_slope = 0.01) : negative_slope_(negative_slope) {}
  Tensor forward(const Tensor& x) override { return leaky_relu(x, negative_slope_); }

 private:
  Arguments arguments() override { return {.optional = {{"negative_slope", &negative_slope_}}}; }

  double negative_slope_;
};

/// The options of `PReLU`.
struct PReLUOptions {
  /// The slope at the start.
  double init = 0.25;
  std::optional<DType> dtype{};
  std::optional<Device> device{};
};

/// `prelu` with a weight of shape (num_parameters).
class PReLU : public Layer, public Definition {
 public:
  explicit PReLU(std::int64_t num_parameters = 1, const PReLUOptions& options = {});
  explicit PReLU(Blank /*blank*/) {}
  Tensor forward(const Tensor& x) override { return prelu(x, weight); }

  Parameter& weight = add_parameter("weight");

 private:
  Arguments arguments() override {
    return {.optional = {{"num_parameters", &num_parameters_, kShownOnly},
                         {"init", &options_.init, kInitOnly},
                         {"device", &options_.device, kInitOnly},
                         {"dtype", &options_.dtype, kInitOnly}}};
  }
  void initialize() override;

  std::int64_t num_parameters_ = 1;
  PReLUOptions options_;
};

/// `elu` as a layer.
class ELU : public Layer, public Definition {
 public:
  explicit ELU(double alpha = 1) : alpha_(alpha) {}
  Tensor forward(const Tensor& x) override { return elu(x, alpha_); }

 private:
  Arguments arguments() override { return {.optional = {{"alpha", &alpha_}}}; }

  double alpha_;
};

/// `softplus(beta * x) / beta`, or `x` where `beta * x` is above the threshold.
class Softplus : public Layer, public Definition {
 public:
  explicit Softplus(double beta = 1, double threshold = 20) : beta_(beta), threshold_(threshold) {
    initialize();
  }
  Tensor forward(const Tensor& x) override;

 private:
  Arguments arguments() override {
    return {.optional = {{"beta", &beta_}, {"threshold", &threshold_}}};
  }
  void initialize() final;

  double beta_, threshold_;
};

/// `glu` as a layer.
class GLU : public Layer, public Definition {
 public:
  explicit GLU(std::int64_t dim = -1) : dim_(dim) {}
  Tensor forward(const Tensor& x) override { return glu(x, dim_); }

 private:
  Arguments arguments() override { return {.optional = {{"dim", &dim_}}}; }

  std::int64_t dim_;
};

/// `softmax` along `dim`. Without one it takes PyTorch's: 1, or 0 for an input with 1 or 3 axes.
class Softmax : public Layer, public Definition {
 public:
  explicit Softmax(std::optional<std::int64_t> dim = {}) : dim_(dim) {}
  Tensor forward(const Tensor& x) override;

 private:
  Arguments arguments() override { return {.optional = {{"dim", &dim_}}}; }

  std::optional<std::int64_t> dim_;
};

/// `log_softmax`, with `Softmax`'s `dim`.
class LogSoftmax : public Layer, public Definition {
 public:
  explicit LogSoftmax(std::optional<std::int64_t> dim = {}) : dim_(dim) {}
  Tensor forward(const Tensor& x) override;

 private:
  Arguments arguments() override { return {.optional = {{"dim", &dim_}}}; }

  std::optional<std::int64_t> dim_;
};

/// `gelu` or `gelu_tanh` as a layer.
class GELU : public Layer, public Definition {
 public:
  /// Which of the two it is.
  enum Approximation : std::uint8_t { kNone, kTanh };

  explicit GELU(Approximation approximate = kNone) : approximate_(approximate) {}
  Tensor forward(const Tensor& x) override {
    return approximate_ == kTanh ? gelu_tanh(x) : gelu(x);
  }

 private:
  Arguments arguments() override {
    return {
        .optional = {{"approximate", Choice(&approximate_, {{"none", kNone}, {"tanh", kTanh}})}}};
  }

  Approximation approximate_;
};

}  // namespace frit::nn
#pragma GCC visibility pop
