#pragma once

// Starting values for parameters: `layer.weight.set(init::xavier_uniform(layer.weight->shape()))`.
// A weight's shape is (outputs, inputs, window...).

#include <cstdint>
#include <string_view>

#include "frit/random.hpp"

#pragma GCC visibility push(default)
namespace frit::nn::init {

/// Evenly spread from `low` up to but not including `high`, even after rounding to the dtype.
Tensor uniform(const Shape& shape, double low = 0, double high = 1,
               const random::Options& options = {});

/// Normally distributed. It is an error if a draw could overflow the dtype.
Tensor normal(const Shape& shape, double mean = 0, double deviation = 1,
              const random::Options& options = {});

/// Where `trunc_normal` is cut off by default, on either side of 0.
inline constexpr double kTruncation = 2;

/// Normally distributed, given that they lie from `low` to `high`, however far out that is.
Tensor trunc_normal(const Shape& shape, double mean = 0, double deviation = 1,
                    double low = -kTruncation, double high = kTruncation,
                    const random::Options& options = {});

/// The gain that keeps the variance through "relu", "leaky_relu", "tanh", "sigmoid", "selu",
/// "linear" or a convolution such as "conv2d".
double calculate_gain(std::string_view nonlinearity, double negative_slope = 0.01);

/// Glorot and Bengio's: the variance is `gain^2` over the mean of the fan in and the fan out.
Tensor xavier_uniform(const Shape& shape, double gain = 1, const random::Options& options = {});
/// The same variance, normally distributed.
Tensor xavier_normal(const Shape& shape, double gain = 1, const random::Options& options = {});

/// Whether the variance is kept on the way forward or on the way back.
enum class Fan : std::uint8_t { kIn, kOut };

/// The gain for "relu".
inline constexpr double kReluGain = 1.4142135623730951;

/// He and others': the variance is `gain^2` over the fan.
Tensor kaiming_uniform(const Shape& shape, double gain = kReluGain, Fan mode = Fan::kIn,
                       const random::Options& options = {});
/// The same variance, normally distributed.
Tensor kaiming_normal(const Shape& shape, double gain = kReluGain, Fan mode = Fan::kIn,
                      const random::Options& options = {});

/// With its later axes joined, it has orthonormal rows, or columns if those are fewer, times
/// `gain`. All such matrices are equally likely. It takes a QR factorisation in `float64`, on the
/// CPU.
Tensor orthogonal(const Shape& shape, double gain = 1, const random::Options& options = {});

}  // namespace frit::nn::init
#pragma GCC visibility pop
