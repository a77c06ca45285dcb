#pragma once

// The activation functions as layers.

#include <cstdint>

#include "frit/functions.hpp"
#include "frit/nn/definition.hpp"
#include "frit/nn/module.hpp"

#pragma GCC visibility push(default)
namespace frit::nn {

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

/// `leaky_relu` as a layer.
class LeakyReLU : public Layer, public Definition {
 public:
  explicit LeakyReLU(double negative_slope = 0.01) : negative_slope_(negative_slope) {}
  Tensor forward(const Tensor& x) override { return leaky_relu(x, negative_slope_); }

 private:
  Arguments arguments() override { return {.optional = {{"negative_slope", &negative_slope_}}}; }

  double negative_slope_;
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
