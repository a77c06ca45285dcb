#pragma once

// Layers that standardise their input, each after the function that it applies. The half types are
// widened once and rounded once. An undefined tensor stands for no weight or no bias.

#include <cstdint>
#include <optional>
#include <utility>

#include "frit/nn/definition.hpp"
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
class LayerNorm : public Layer, public Definition {
 public:
  explicit LayerNorm(Shape normalized_shape, const LayerNormOptions& options = {})
      : shape_(std::move(normalized_shape)), options_(options) {
    initialize();
  }
  explicit LayerNorm(std::integral auto width, const LayerNormOptions& options = {})
      : LayerNorm(Shape{width}, options) {}
  explicit LayerNorm(Blank /*blank*/) {}
  Tensor forward(const Tensor& x) override;

  Parameter &weight = add_optional_parameter("weight"), &bias = add_optional_parameter("bias");

 private:
  Arguments arguments() override {
    return {.required = {{"normalized_shape", &shape_}},
            .optional = {{"eps", &options_.eps},
                         {"elementwise_affine", &options_.elementwise_affine, kInitOnly},
                         {"bias", &options_.bias, kInitOnly},
                         {"device", &options_.device, kInitOnly},
                         {"dtype", &options_.dtype, kInitOnly}}};
  }
  void initialize() override;

  Shape shape_;
  LayerNormOptions options_;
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
class RMSNorm : public Layer, public Definition {
 public:
  explicit RMSNorm(Shape normalized_shape, const RMSNormOptions& options = {})
      : shape_(std::move(normalized_shape)), options_(options) {
    initialize();
  }
  explicit RMSNorm(std::integral auto width, const RMSNormOptions& options = {})
      : RMSNorm(Shape{width}, options) {}
  explicit RMSNorm(Blank /*blank*/) {}
  Tensor forward(const Tensor& x) override;

  Parameter& weight = add_optional_parameter("weight");

 private:
  Arguments arguments() override {
    return {.required = {{"normalized_shape", &shape_}},
            .optional = {{"eps", &options_.eps},
                         {"elementwise_affine", &options_.elementwise_affine, kInitOnly},
                         {"device", &options_.device, kInitOnly},
                         {"dtype", &options_.dtype, kInitOnly}}};
  }
  void initialize() override;

  Shape shape_;
  RMSNormOptions options_;
};

/// For an input of shape (batch, channels, ...), standardises each example's groups of channels.
/// The weight and bias are per channel.
Tensor group_norm(const Tensor& x, std::int64_t num_groups, const NormOptions& options = {});

/// The options of `GroupNorm`.
struct GroupNormOptions {
  double eps = 1e-5;
  /// Whether it has a weight.
  bool affine = true;
  std::optional<DType> dtype{};
  std::optional<Device> device{};
  /// Whether an affine one has a bias too.
  bool bias = true;
};

/// `group_norm` as a layer.
class GroupNorm : public Layer, public Definition {
 public:
  GroupNorm(std::int64_t num_groups, std::int64_t num_channels,
            const GroupNormOptions& options = {})
      : num_groups_(num_groups), num_channels_(num_channels), options_(options) {
    initialize();
  }
  explicit GroupNorm(Blank /*blank*/) {}
  Tensor forward(const Tensor& x) override;

  Parameter &weight = add_optional_parameter("weight"), &bias = add_optional_parameter("bias");

 private:
  Arguments arguments() override {
    return {
        .required = {{"num_groups", &num_groups_}, {"num_channels", &num_channels_, kShownOnly}},
        .optional = {{"eps", &options_.eps},
                     {"affine", &options_.affine, kInitOnly},
                     {"device", &options_.device, kInitOnly},
                     {"dtype", &options_.dtype, kInitOnly}},
        .keyword_only = {{"bias", &options_.bias, kInitOnly}}};
  }
  void initialize() override;

  std::int64_t num_groups_ = 0, num_channels_ = 0;
  GroupNormOptions options_;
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
/// be made under `vmap` or in a loop's body. Under `checkpoint` it is made once, as that returns.
Tensor batch_norm(const Tensor& x, const Buffer& running_mean, const Buffer& running_var,
                  const BatchNormCallOptions& options = {});

/// The options of `BatchNorm`.
struct BatchNormOptions {
  double eps = 1e-5;
  std::optional<double> momentum = 0.1;
  bool affine = true, track_running_stats = true;
  std::optional<DType> dtype{};
  std::optional<Device> device{};
  /// Whether an affine one has a bias too.
  bool bias = true;
};

/// `batch_norm` as a layer, for any number of spatial axes.
class BatchNorm : public Layer, public Definition {
 public:
  explicit BatchNorm(std::int64_t num_features, const BatchNormOptions& options = {})
      : num_features_(num_features), options_(options) {
    initialize();
  }
  explicit BatchNorm(Blank /*blank*/) {}
  Tensor forward(const Tensor& x) override;

  Parameter &weight = add_optional_parameter("weight"), &bias = add_optional_parameter("bias");
  Buffer& running_mean = add_optional_buffer("running_mean");
  Buffer& running_var = add_optional_buffer("running_var");
  Buffer& num_batches_tracked = add_optional_buffer("num_batches_tracked");

 protected:
  BatchNorm(Blank /*blank*/, const BatchNormOptions& defaults) : options_(defaults) {}
  const BatchNormOptions& options() const { return options_; }

 private:
  Arguments arguments() override {
    return {.required = {{"num_features", &num_features_, kShownOnly}},
            .optional = {{"eps", &options_.eps},
                         {"momentum", &options_.momentum},
                         {"affine", &options_.affine, kInitOnly},
                         {"track_running_stats", &options_.track_running_stats},
                         {"device", &options_.device, kInitOnly},
                         {"dtype", &options_.dtype, kInitOnly}},
            .keyword_only = {{"bias", &options_.bias, kInitOnly}}};
  }
  void initialize() override;

  std::int64_t num_features_ = 0;
  BatchNormOptions options_;
};

/// For inputs of shape (batch, channels) or (batch, channels, length).
struct BatchNorm1d : BatchNorm {
  using BatchNorm::BatchNorm;
  Tensor forward(const Tensor& x) override;
};

/// For inputs of shape (batch, channels, height, width).
struct BatchNorm2d : BatchNorm {
  using BatchNorm::BatchNorm;
  Tensor forward(const Tensor& x) override;
};

/// For inputs of shape (batch, channels, depth, height, width).
struct BatchNorm3d : BatchNorm {
  using BatchNorm::BatchNorm;
  Tensor forward(const Tensor& x) override;
};

/// The options of `instance_norm`.
struct InstanceNormCallOptions {
  Buffer running_mean{}, running_var{};
  Tensor weight{}, bias{};
  /// Whether to use each example's own statistics, and move the running ones towards their mean.
  bool use_input_stats = true;
  double momentum = 0.1, eps = 1e-5;
};

/// For an input of shape (batch, channels, ...), standardises each channel of each example.
Tensor instance_norm(const Tensor& x, const InstanceNormCallOptions& options = {});

/// The options of `InstanceNorm`: those of `BatchNorm`, with other defaults.
struct InstanceNormOptions {
  double eps = 1e-5;
  std::optional<double> momentum = 0.1;
  bool affine = false, track_running_stats = false;
  std::optional<DType> dtype{};
  std::optional<Device> device{};
  bool bias = true;

  /// The same values.
  BatchNormOptions as_batch_norms() const {
    return {eps, momentum, affine, track_running_stats, dtype, device, bias};
  }
};

/// `instance_norm` as a layer. Use it as `InstanceNorm1d`, `InstanceNorm2d` or `InstanceNorm3d`.
/// The batch axis may be left out.
template <std::size_t kAxes>
class InstanceNorm : public BatchNorm {
 public:
  explicit InstanceNorm(std::int64_t num_features, const InstanceNormOptions& options = {})
      : BatchNorm(num_features, options.as_batch_norms()) {}
  explicit InstanceNorm(Blank blank) : BatchNorm(blank, InstanceNormOptions().as_batch_norms()) {}
  Tensor forward(const Tensor& x) override;
  std::string class_name() const override { return "InstanceNorm" + std::to_string(kAxes) + "d"; }
};
extern template class InstanceNorm<1>;
extern template class InstanceNorm<2>;
extern template class InstanceNorm<3>;
using InstanceNorm1d = InstanceNorm<1>;
using InstanceNorm2d = InstanceNorm<2>;
using InstanceNorm3d = InstanceNorm<3>;

}  // namespace frit::nn
#pragma GCC visibility pop
