#include "frit/nn/norms.hpp"

#include <algorithm>

#include "frit/dtype_info.hpp"
#include "frit/functions.hpp"
#include "frit/nn/layers.hpp"
#include "frit/views.hpp"
#include "internal/standardize.hpp"
#include "nn/running_statistics.hpp"
#include "nn/spatial/axes.hpp"

namespace frit::nn {
namespace {

using internal::Centering;
using internal::Standardized;

Standardized standardize(std::string_view op, const Tensor& x, const Shape& axes, double eps,
                         Centering centering = Centering::kYes) {
  return {x, axes, not_negative(op, "eps", eps), centering};
}

Shape last_axes(std::string_view op, const Tensor& x, const Shape& normalized) {
  const Shape& shape = x.shape();
  if (normalized.empty() || normalized.size() > shape.size() ||
      Shape(shape.end() - normalized.size(), shape.end()) != normalized) {
    fail<ValueError>(
        "{}: the input's shape {} must end in normalized_shape, {}, which needs an axis.", op,
        shape, normalized);
  }
  Shape axes;
  for (std::size_t axis = shape.size() - normalized.size(); axis < shape.size(); ++axis)
    axes.push_back(static_cast<std::int64_t>(axis));
  return axes;
}

/// Vectors with a value for each channel, or tensors with one for each position of the last axes.
struct Features {
  static Features channels_of(std::string_view op, const Tensor& x) {
    if (x.ndim() < 2)
      fail<ValueError>("{}: the input must be (batch, channels, ...), not {}.", op, x.shape());
    Shape spread = Shape::filled(x.shape().size() - 1, 1);
    spread[0] = x.shape()[1];
    return {op, {spread[0]}, spread};
  }

  /// Ready to broadcast against the input.
  Tensor operator()(std::string_view what, const Tensor& values) const {
    check_shape_of(op, what, values, shape);
    Tensor wide = as_wide_floats(op, what, values);
    return spread == shape ? wide : reshape(wide, spread);
  }

  /// Applies what there is of a weight and a bias, and rounds to the input's dtype.
  Tensor finish(Tensor y, const Tensor& weight, const Tensor& bias, DType dtype) const {
    if (weight.defined() && bias.defined())
      return astype(fma(y, (*this)("the weight", weight), (*this)("the bias", bias)), dtype);
    if (weight.defined()) y = y * (*this)("the weight", weight);
    if (bias.defined()) y = y + (*this)("the bias", bias);
    return astype(y, dtype);
  }

  std::string_view op;
  Shape shape, spread;
};

Parameter filled_if(bool wanted, const Shape& shape, double value,
                    const CreationOptions& creation) {
  return wanted ? Parameter(full(shape, value, creation)) : Parameter();
}

void check_groups(std::string_view op, std::int64_t groups, std::int64_t channels) {
  if (channels % at_least(op, "num_groups", groups, 1) != 0)
    fail<ValueError>("{}: {} channels do not divide into {} groups.", op, channels, groups);
}

/// The unbiased variance, for rows of so many elements.
Tensor sample_variance(const Standardized& rows, std::int64_t count) {
  return rows.variance() * (static_cast<double>(count) / static_cast<double>(count - 1));
}

}  // namespace

Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const NormOptions& options) {
  constexpr std::string_view kOp = "layer_norm";
  const Standardized rows = standardize(kOp, as_wide_floats(kOp, "the input", x),
                                        last_axes(kOp, x, normalized_shape), options.eps);
  return Features{kOp, normalized_shape, normalized_shape}.finish(rows.values(), options.weight,
                                                                  options.bias, x.dtype());
}

void LayerNorm::initialize() {
  not_negative("LayerNorm", "eps", options_.eps);
  const CreationOptions creation = placement("LayerNorm", options_);
  weight = filled_if(options_.elementwise_affine, shape_, 1, creation);
  bias = filled_if(options_.elementwise_affine && options_.bias, shape_, 0, creation);
}

Tensor LayerNorm::forward(const Tensor& x) {
  return layer_norm(x, shape_, {weight, bias, options_.eps});
}

Tensor rms_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight,
                std::optional<double> eps) {
  constexpr std::string_view kOp = "rms_norm";
  const Tensor wide = as_wide_floats(kOp, "the input", x);
  const Standardized rows = standardize(kOp, wide, last_axes(kOp, x, normalized_shape),
                                        eps.value_or(finfo(wide.dtype()).eps), Centering::kNo);
  return Features{kOp, normalized_shape, normalized_shape}.finish(rows.values(), weight, {},
                                                                  x.dtype());
}

void RMSNorm::initialize() {
  not_negative("RMSNorm", "eps", options_.eps.value_or(0));
  weight = filled_if(options_.elementwise_affine, shape_, 1, placement("RMSNorm", options_));
}

Tensor RMSNorm::forward(const Tensor& x) { return rms_norm(x, shape_, weight, options_.eps); }

Tensor group_norm(const Tensor& x, std::int64_t num_groups, const NormOptions& options) {
  constexpr std::string_view kOp = "group_norm";
  const Features channels = Features::channels_of(kOp, x);
  check_groups(kOp, num_groups, x.shape()[1]);
  const Tensor rows = flatten(as_wide_floats(kOp, "the input", x), 1);
  const Standardized groups =
      standardize(kOp, reshape(rows, {rows.shape()[0], num_groups, rows.shape()[1] / num_groups}),
                  {2}, options.eps);
  return channels.finish(reshape(groups.values(), x.shape()), options.weight, options.bias,
                         x.dtype());
}

void GroupNorm::initialize() {
  not_negative("GroupNorm", "eps", options_.eps);
  check_groups("GroupNorm", num_groups_, at_least("GroupNorm", "num_channels", num_channels_, 0));
  const CreationOptions creation = placement("GroupNorm", options_);
  weight = filled_if(options_.affine, {num_channels_}, 1, creation);
  bias = filled_if(options_.affine && options_.bias, {num_channels_}, 0, creation);
}

Tensor GroupNorm::forward(const Tensor& x) {
  return group_norm(x, num_groups_, {weight, bias, options_.eps});
}

Tensor batch_norm(const Tensor& x, const Buffer& running_mean, const Buffer& running_var,
                  const BatchNormCallOptions& options) {
  constexpr std::string_view kOp = "batch_norm";
  const Features channels = Features::channels_of(kOp, x);
  const Tensor wide = as_wide_floats(kOp, "the input", x);
  const bool has_statistics = running_mean.defined();
  if (running_var.defined() != has_statistics)
    fail<ValueError>("batch_norm: give both running_mean and running_var, or neither.");
  check_shape_of(kOp, "running_mean", running_mean, channels.shape);
  check_shape_of(kOp, "running_var", running_var, channels.shape);
  if (has_statistics && !options.training) {
    const Tensor scale =
        rsqrt(channels("running_var", running_var) + not_negative(kOp, "eps", options.eps));
    return channels.finish((wide - channels("running_mean", running_mean)) * scale, options.weight,
                           options.bias, x.dtype());
  }
  const std::int64_t count = x.size() / std::max<std::int64_t>(x.shape()[1], 1);
  if (count == 1) {
    fail<ValueError>(
        "batch_norm: an input of shape {} has one value for each channel, and so no variance. Use "
        "a larger batch, or call eval() on the model.",
        x.shape());
  }
  Shape axes{0};
  for (std::int64_t axis = 2; axis < x.ndim(); ++axis) axes.push_back(axis);
  const Standardized batch = standardize(kOp, wide, axes, options.eps);
  Tensor result = channels.finish(batch.values(), options.weight, options.bias, x.dtype());
  if (has_statistics && count > 0)
    RunningStatistics{kOp, running_mean, running_var, options.num_batches_tracked, options.momentum}
        .update(batch.mean(), sample_variance(batch, count));
  return result;
}

void BatchNorm::initialize() {
  not_negative("BatchNorm", "eps", options_.eps);
  fraction("BatchNorm", "momentum", options_.momentum.value_or(0));
  const Shape shape{at_least("BatchNorm", "num_features", num_features_, 0)};
  const CreationOptions creation = placement("BatchNorm", options_);
  weight = filled_if(options_.affine, shape, 1, creation);
  bias = filled_if(options_.affine && options_.bias, shape, 0, creation);
  if (!options_.track_running_stats) return;
  const CreationOptions wide{widened(*creation.dtype), creation.device};
  running_mean = Buffer(zeros(shape, wide));
  running_var = Buffer(ones(shape, wide));
  num_batches_tracked = Buffer(zeros({}, {int64, creation.device}));
}

Tensor BatchNorm::forward(const Tensor& x) {
  const BatchNormCallOptions options{
      weight, bias, training(), options_.momentum, options_.eps, num_batches_tracked};
  if (training() && !options_.track_running_stats) return batch_norm(x, {}, {}, options);
  return batch_norm(x, running_mean, running_var, options);
}

Tensor BatchNorm1d::forward(const Tensor& x) {
  if (x.ndim() != 2 && x.ndim() != 3)
    fail<ValueError>("BatchNorm1d: the input must have 2 or 3 axes, not shape {}.", x.shape());
  return BatchNorm::forward(x);
}

Tensor BatchNorm2d::forward(const Tensor& x) {
  if (x.ndim() != 4)
    fail<ValueError>("BatchNorm2d: the input must have 4 axes, not shape {}.", x.shape());
  return BatchNorm::forward(x);
}

Tensor BatchNorm3d::forward(const Tensor& x) {
  if (x.ndim() != 5)
    fail<ValueError>("BatchNorm3d: the input must have 5 axes, not shape {}.", x.shape());
  return BatchNorm::forward(x);
}

Tensor instance_norm(const Tensor& x, const InstanceNormCallOptions& options) {
  constexpr std::string_view kOp = "instance_norm";
  const auto& [running_mean, running_var, weight, bias, use_input_stats, momentum, eps] = options;
  const Features channels = Features::channels_of(kOp, x);
  const bool has_statistics = running_mean.defined();
  if (running_var.defined() != has_statistics || (!has_statistics && !use_input_stats))
    fail<ValueError>(
        "instance_norm: it needs both running_mean and running_var, or with use_input_stats "
        "neither.");
  check_shape_of(kOp, "running_mean", running_mean, channels.shape);
  check_shape_of(kOp, "running_var", running_var, channels.shape);
  if (!use_input_stats)
    return batch_norm(x, running_mean, running_var, {.weight = weight, .bias = bias, .eps = eps});
  Shape axes;
  for (std::int64_t axis = 2; axis < x.ndim(); ++axis) axes.push_back(axis);
  const std::int64_t count = x.size() / std::max<std::int64_t>(x.shape()[0] * x.shape()[1], 1);
  if (axes.empty() || count == 1) {
    fail<ValueError>(
        "instance_norm: an input of shape {} has one value for each channel, and so no variance.",
        x.shape());
  }
  const Standardized rows = standardize(kOp, as_wide_floats(kOp, "the input", x), axes, eps);
  Tensor result = channels.finish(rows.values(), weight, bias, x.dtype());
  if (has_statistics && count > 0) {
    RunningStatistics{kOp, running_mean, running_var, {}, momentum}.update(
        mean(rows.mean(), {.axis = 0}), mean(sample_variance(rows, count), {.axis = 0}));
  }
  return result;
}

template <std::size_t kAxes>
Tensor InstanceNorm<kAxes>::forward(const Tensor& x) {
  check_spatial(InstanceNorm::class_name(), x, kAxes);
  const bool has_batch = x.shape().size() == kAxes + 2, tracks = options().track_running_stats;
  if (tracks && training() && !options().momentum)
    fail<ValueError>("{}: its running statistics need a momentum.", InstanceNorm::class_name());
  const Tensor y =
      instance_norm(has_batch ? x : expand_dims(x, 0),
                    {tracks ? running_mean : Buffer(), tracks ? running_var : Buffer(), weight,
                     bias, training() || !tracks, options().momentum.value_or(0), options().eps});
  return has_batch ? y : squeeze(y, 0);
}

template class InstanceNorm<1>;
template class InstanceNorm<2>;
template class InstanceNorm<3>;

}  // namespace frit::nn
