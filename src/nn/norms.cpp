#include "frit/nn/norms.hpp"

#include <algorithm>

#include "frit/autodiff.hpp"
#include "frit/dtype_info.hpp"
#include "frit/evaluation.hpp"
#include "frit/functions.hpp"
#include "frit/nn/layers.hpp"
#include "frit/views.hpp"
#include "internal/index_checks.hpp"
#include "internal/mutation.hpp"
#include "internal/standardize.hpp"
#include "nn/shared.hpp"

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

Parameter filled_if(bool wanted, const Shape& shape, double value, const CreationOptions& place) {
  return wanted ? Parameter(full(shape, value, place)) : Parameter();
}

void update_statistics(const Standardized& batch, std::int64_t count, const Buffer& running_mean,
                       const Buffer& running_var, const BatchNormCallOptions& options) {
  constexpr std::string_view kOp = "batch_norm";
  const Tensor& center = batch.mean();
  if (!internal::has_value(center)) {
    fail<ValueError>(
        "{}: running statistics cannot be updated under vmap or checkpoint. Call eval() on the "
        "layer, turn track_running_stats off, or use GroupNorm.",
        kOp);
  }
  const Buffer& batches = options.num_batches_tracked;
  if (!options.momentum && !batches.defined())
    fail<ValueError>("{}: without a momentum, it needs num_batches_tracked.", kOp);
  const no_grad untracked;
  // Nothing else may ever read them, and then each would stay pending on all earlier ones.
  batches.defined() ? eval(*running_mean, *running_var, *batches)
                    : eval(*running_mean, *running_var);
  internal::run_index_checks({center});
  const CreationOptions wide{result_type(center.dtype(), running_mean->dtype()), center.device()};
  const Tensor share = options.momentum
                           ? asarray(fraction(kOp, "momentum", *options.momentum), wide)
                           : 1 / astype(batches + 1, *wide.dtype);
  // In a half type, a step of a tenth is lost while they are still 4% from their targets.
  const auto moved = [&](const Buffer& running, const Tensor& target) {
    return astype((1 - share) * running + share * flatten(target), widened(running->dtype()));
  };
  const double unbiasing = static_cast<double>(count) / static_cast<double>(count - 1);
  const Tensor new_mean = moved(running_mean, center);
  const Tensor new_var = moved(running_var, batch.variance() * unbiasing);
  if (batches.defined()) put(batches, batches + 1);
  put(running_mean, new_mean);
  put(running_var, new_var);
}

}  // namespace

Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const NormOptions& options) {
  constexpr std::string_view kOp = "layer_norm";
  const Standardized rows = standardize(kOp, as_wide_floats(kOp, "the input", x),
                                        last_axes(kOp, x, normalized_shape), options.eps);
  return Features{kOp, normalized_shape, normalized_shape}.finish(rows.values(), options.weight,
                                                                  options.bias, x.dtype());
}

LayerNorm::LayerNorm(const Shape& normalized_shape, const LayerNormOptions& options)
    : weight(add_parameter("weight", Parameter())),
      bias(add_parameter("bias", Parameter())),
      shape_(normalized_shape),
      eps_(not_negative("LayerNorm", "eps", options.eps)) {
  const CreationOptions place = placement("LayerNorm", options);
  weight = filled_if(options.elementwise_affine, shape_, 1, place);
  bias = filled_if(options.elementwise_affine && options.bias, shape_, 0, place);
}

Tensor LayerNorm::forward(const Tensor& x) { return layer_norm(x, shape_, {weight, bias, eps_}); }

Tensor rms_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight,
                std::optional<double> eps) {
  constexpr std::string_view kOp = "rms_norm";
  const Tensor wide = as_wide_floats(kOp, "the input", x);
  const Standardized rows = standardize(kOp, wide, last_axes(kOp, x, normalized_shape),
                                        eps.value_or(finfo(wide.dtype()).eps), Centering::kNo);
  return Features{kOp, normalized_shape, normalized_shape}.finish(rows.values(), weight, {},
                                                                  x.dtype());
}

RMSNorm::RMSNorm(const Shape& normalized_shape, const RMSNormOptions& options)
    : weight(add_parameter("weight", filled_if(options.elementwise_affine, normalized_shape, 1,
                                               placement("RMSNorm", options)))),
      shape_(normalized_shape),
      eps_(options.eps) {
  not_negative("RMSNorm", "eps", eps_.value_or(0));
}

Tensor RMSNorm::forward(const Tensor& x) { return rms_norm(x, shape_, weight, eps_); }

namespace {

void check_groups(std::string_view op, std::int64_t groups, std::int64_t channels) {
  if (channels % at_least(op, "num_groups", groups, 1) != 0)
    fail<ValueError>("{}: {} channels do not divide into {} groups.", op, channels, groups);
}

}  // namespace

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

GroupNorm::GroupNorm(std::int64_t num_groups, std::int64_t num_channels,
                     const GroupNormOptions& options)
    : weight(add_parameter("weight", Parameter())),
      bias(add_parameter("bias", Parameter())),
      groups_(num_groups),
      eps_(not_negative("GroupNorm", "eps", options.eps)) {
  constexpr std::string_view kOp = "GroupNorm";
  check_groups(kOp, num_groups, at_least(kOp, "num_channels", num_channels, 0));
  weight = filled_if(options.affine, {num_channels}, 1, placement(kOp, options));
  bias = filled_if(options.affine, {num_channels}, 0, placement(kOp, options));
}

Tensor GroupNorm::forward(const Tensor& x) { return group_norm(x, groups_, {weight, bias, eps_}); }

Tensor batch_norm(const Tensor& x, const Buffer& running_mean, const Buffer& running_var,
                  const BatchNormCallOptions& options) {
  constexpr std::string_view kOp = "batch_norm";
  const Features channels = Features::channels_of(kOp, x);
  const Tensor wide = as_wide_floats(kOp, "the input", x);
  const bool has_statistics = running_mean.defined();
  if (running_var.defined() != has_statistics)
    fail<ValueError>("{}: give both running_mean and running_var, or neither.", kOp);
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
        "{}: an input of shape {} has one value for each channel, and so no variance. Use a larger "
        "batch, or call eval() on the model.",
        kOp, x.shape());
  }
  Shape axes{0};
  for (std::int64_t axis = 2; axis < x.ndim(); ++axis) axes.push_back(axis);
  const Standardized batch = standardize(kOp, wide, axes, options.eps);
  Tensor result = channels.finish(batch.values(), options.weight, options.bias, x.dtype());
  if (has_statistics && count > 0)
    update_statistics(batch, count, running_mean, running_var, options);
  return result;
}

BatchNorm::BatchNorm(std::int64_t num_features, const BatchNormOptions& options)
    : weight(add_parameter("weight", Parameter())),
      bias(add_parameter("bias", Parameter())),
      running_mean(add_buffer("running_mean", Buffer())),
      running_var(add_buffer("running_var", Buffer())),
      num_batches_tracked(add_buffer("num_batches_tracked", Buffer())),
      momentum_(options.momentum),
      eps_(not_negative("BatchNorm", "eps", options.eps)) {
  constexpr std::string_view kOp = "BatchNorm";
  fraction(kOp, "momentum", momentum_.value_or(0));
  const Shape shape{at_least(kOp, "num_features", num_features, 0)};
  const CreationOptions place = placement(kOp, options);
  weight = filled_if(options.affine, shape, 1, place);
  bias = filled_if(options.affine, shape, 0, place);
  if (!options.track_running_stats) return;
  const CreationOptions wide{widened(*place.dtype), place.device};
  running_mean = Buffer(zeros(shape, wide));
  running_var = Buffer(ones(shape, wide));
  num_batches_tracked = Buffer(zeros({}, {int64, place.device}));
}

Tensor BatchNorm::forward(const Tensor& x) {
  return batch_norm(x, running_mean, running_var,
                    {weight, bias, training(), momentum_, eps_, num_batches_tracked});
}

}  // namespace frit::nn
