#pragma once

// Layers that standardise their input, each after the function that it applies. The half types are
// widened once and rounded once. An undefined tensor stands for no weight or no bias.

#include <cstdint>
#include <optional>

#include "frit/nn/module.hpp"

#pragma GCC visibility push(default)
namespace frit::nn {

/// The options of `layer_norm` and `group_norm`.
struct NormOptions {
  /// What the standardised values are multiplied by, and what is then added.
  Tensor weight{}, bias{};
  /// Is added to the variance.
  double eps = 1e-5;
};

/// Gives mean 0 and variance 1 over the last axes, which have `normalized_shape`.
Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const NormOptions& options = {});

/// The options of `LayerNorm`.
struct LayerNormOptions {
  double eps = 1e-5;
  /// Whether it has a weight, and then whether it has a bias too.
  bool elementwise_affine = true, bias = true;
  std::optional<DType> dtype{};
  std::optional<Device> device{};
};

/// `layer_norm` as a layer.
class LayerNorm : public Layer {
 public:
  explicit LayerNorm(const Shape& normalized_shape, const LayerNormOptions& options = {});
  explicit LayerNorm(std::integral auto width, const LayerNormOptions& options = {})
      : LayerNorm(Shape{width}, options) {}
  Tensor forward(const Tensor& x) override;

  Parameter &weight, &bias;

 private:
  Shape shape_;
  double eps_;
};

/// Divides by the root of `eps` plus the mean square over the last axes. Left out, `eps` is that of
/// the dtype that it computes in.
Tensor rms_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight = {},
                std::optional<double> eps = {});

/// The options of `RMSNorm`.
struct RMSNormOptions {
  std::optional<double> eps{};
  /// Whether it has a weight.
  bool elementwise_affine = true;
  std::optional<DType> dtype{};
  std::optional<Device> device{};
};

/// `rms_norm` as a layer.
class RMSNorm : public Layer {
 public:
  explicit RMSNorm(const Shape& normalized_shape, const RMSNormOptions& options = {});
  explicit RMSNorm(std::integral auto width, const RMSNormOptions& options = {})
      : RMSNorm(Shape{width}, options) {}
  Tensor forward(const Tensor& x) override;

  Parameter& weight;

 private:
  Shape shape_;
  std::optional<double> eps_;
};

/// For an input of shape (batch, channels, ...), standardises each example's groups of channels.
/// The weight and bias are per channel.
Tensor group_norm(const Tensor& x, std::int64_t num_groups, const NormOptions& options = {});

/// The options of `GroupNorm`.
struct GroupNormOptions {
  double eps = 1e-5;
  /// Whether it has a weight and a bias.
  bool affine = true;
  std::optional<DType> dtype{};
  std::optional<Device> device{};
};

/// `group_norm` as a layer.
class GroupNorm : public Layer {
 public:
  GroupNorm(std::int64_t num_groups, std::int64_t num_channels,
            const GroupNormOptions& options = {});
  Tensor forward(const Tensor& x) override;

  Parameter &weight, &bias;

 private:
  std::int64_t groups_;
  double eps_;
};

/// The options of `batch_norm`.
struct BatchNormCallOptions {
  Tensor weight{}, bias{};
  /// Whether to use the batch's own statistics, and move the running ones towards them.
  bool training = false;
  /// How far they move. With `std::nullopt` they are the average of all batches, which are then
  /// counted in `num_batches_tracked`.
  std::optional<double> momentum = 0.1;
  double eps = 1e-5;
  Buffer num_batches_tracked{};
};

/// For an input of shape (batch, channels, ...), standardises each channel. Without running
/// statistics it always uses the batch's. An update leaves them in `float32` or wider, and cannot
/// be made under `vmap` or `checkpoint`.
Tensor batch_norm(const Tensor& x, const Buffer& running_mean, const Buffer& running_var,
                  const BatchNormCallOptions& options = {});

/// The options of `BatchNorm`.
struct BatchNormOptions {
  double eps = 1e-5;
  std::optional<double> momentum = 0.1;
  bool affine = true, track_running_stats = true;
  std::optional<DType> dtype{};
  std::optional<Device> device{};
};

/// `batch_norm` as a layer, for any number of spatial axes.
class BatchNorm : public Layer {
 public:
  explicit BatchNorm(std::int64_t num_features, const BatchNormOptions& options = {});
  Tensor forward(const Tensor& x) override;

  Parameter &weight, &bias;
  Buffer &running_mean, &running_var, &num_batches_tracked;

 private:
  std::optional<double> momentum_;
  double eps_;
};

/// PyTorch's names for it.
using BatchNorm1d = BatchNorm;
using BatchNorm2d = BatchNorm;

}  // namespace frit::nn
#pragma GCC visibility pop
