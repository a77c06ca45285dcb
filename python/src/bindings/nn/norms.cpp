// The functions that the normalising layers apply, and what those layers start with.

#include "frit/nn/norms.hpp"

#include "bindings/nn/bindings.hpp"

namespace frit::python {
namespace {

using namespace nb::literals;

auto layer_norm(TensorLike x, Integers shape, TensorLike weight, TensorLike bias, RealNumber eps) {
  constexpr std::string_view kOp = "layer_norm";
  const TensorsAmong all(kOp, {x, weight, bias});
  return wrap(nn::layer_norm(all.required(x), to_shape(kOp, shape),
                             {all.optional(weight), all.optional(bias), to_double(kOp, eps)}));
}

auto new_layer_norm(Integers shape, RealNumber eps, bool affine, bool bias, DTypeLike dtype,
                    DeviceLike device) {
  constexpr std::string_view kOp = "LayerNorm";
  const CreationOptions place = to_options(kOp, dtype, device);
  return members_of(nn::LayerNorm(to_shape(kOp, shape),
                                  {to_double(kOp, eps), affine, bias, place.dtype, place.device}));
}

auto rms_norm(TensorLike x, Integers shape, TensorLike weight, RealNumber eps) {
  constexpr std::string_view kOp = "rms_norm";
  const TensorsAmong all(kOp, {x, weight});
  return wrap(nn::rms_norm(all.required(x), to_shape(kOp, shape), all.optional(weight),
                           to_optional_double(kOp, eps)));
}

auto new_rms_norm(Integers shape, RealNumber eps, bool affine, DTypeLike dtype, DeviceLike device) {
  constexpr std::string_view kOp = "RMSNorm";
  const CreationOptions place = to_options(kOp, dtype, device);
  return members_of(nn::RMSNorm(to_shape(kOp, shape),
                                {to_optional_double(kOp, eps), affine, place.dtype, place.device}));
}

auto group_norm(TensorLike x, Integer groups, TensorLike weight, TensorLike bias, RealNumber eps) {
  constexpr std::string_view kOp = "group_norm";
  const TensorsAmong all(kOp, {x, weight, bias});
  return wrap(nn::group_norm(all.required(x), to_integer(kOp, groups),
                             {all.optional(weight), all.optional(bias), to_double(kOp, eps)}));
}

auto new_group_norm(Integer groups, Integer channels, RealNumber eps, bool affine, DTypeLike dtype,
                    DeviceLike device) {
  constexpr std::string_view kOp = "GroupNorm";
  const CreationOptions place = to_options(kOp, dtype, device);
  return members_of(nn::GroupNorm(to_integer(kOp, groups), to_integer(kOp, channels),
                                  {to_double(kOp, eps), affine, place.dtype, place.device}));
}

auto batch_norm(TensorLike x, Hinted<"Tensor"> running_mean, Hinted<"Tensor"> running_var,
                TensorLike weight, TensorLike bias, bool training, RealNumber momentum,
                RealNumber eps, Hinted<"Buffer"> batches) {
  constexpr std::string_view kOp = "batch_norm";
  const TensorsAmong all(kOp, {x, running_mean, running_var, weight, bias});
  const auto statistic = [&](nb::handle given) {
    // What is only read may be any tensor.
    return training || given.is_none() ? to_buffer(kOp, given) : nn::Buffer(all.required(given));
  };
  const Tensor input = all.required(x);
  const nn::Buffer means = statistic(running_mean), variances = statistic(running_var);
  const nn::BatchNormCallOptions options{
      all.optional(weight), all.optional(bias), training, to_optional_double(kOp, momentum),
      to_double(kOp, eps),  statistic(batches)};
  const KeepGil keep_gil;
  if (training) {
    for (const nn::Buffer* each : {&means, &variances, &options.num_batches_tracked})
      retire(**each);
  }
  return wrap(nn::batch_norm(input, means, variances, options));
}

auto new_batch_norm(Integer features, RealNumber eps, RealNumber momentum, bool affine, bool tracks,
                    DTypeLike dtype, DeviceLike device) {
  constexpr std::string_view kOp = "BatchNorm";
  const CreationOptions place = to_options(kOp, dtype, device);
  return members_of(nn::BatchNorm(to_integer(kOp, features),
                                  {to_double(kOp, eps), to_optional_double(kOp, momentum), affine,
                                   tracks, place.dtype, place.device}));
}

}  // namespace

void bind_norms(nb::module_& module) {
  module.def("layer_norm", layer_norm, "x"_a, "normalized_shape"_a, "weight"_a = nb::none(),
             "bias"_a = nb::none(), "eps"_a = 1e-5,
             "Gives mean 0 and variance 1 over the last axes, which have `normalized_shape`.");
  module.def("rms_norm", rms_norm, "x"_a, "normalized_shape"_a, "weight"_a = nb::none(),
             "eps"_a = nb::none(),
             "Divides by the root of `eps` plus the mean square over the last axes. By default\n"
             "`eps` is that of the dtype that it computes in.");
  module.def("group_norm", group_norm, "x"_a, "num_groups"_a, "weight"_a = nb::none(),
             "bias"_a = nb::none(), "eps"_a = 1e-5,
             "Standardises each example's groups of channels, which lie along axis 1.");
  module.def(
      "batch_norm", batch_norm, "x"_a, "running_mean"_a.none(), "running_var"_a.none(),
      "weight"_a = nb::none(), "bias"_a = nb::none(), "training"_a = false,
      "momentum"_a.none() = 0.1, "eps"_a = 1e-5, nb::kw_only(),
      "num_batches_tracked"_a = nb::none(),
      "Standardises each channel, along axis 1. In training it uses the batch's statistics,\n"
      "and moves the running ones, which must be buffers, towards them.");
  module.def("new_layer_norm", new_layer_norm, "shape"_a, "eps"_a, "affine"_a, "bias"_a,
             "dtype"_a.none(), "device"_a.none());
  module.def("new_rms_norm", new_rms_norm, "shape"_a, "eps"_a.none(), "affine"_a, "dtype"_a.none(),
             "device"_a.none());
  module.def("new_group_norm", new_group_norm, "groups"_a, "channels"_a, "eps"_a, "affine"_a,
             "dtype"_a.none(), "device"_a.none());
  module.def("new_batch_norm", new_batch_norm, "features"_a, "eps"_a, "momentum"_a.none(),
             "affine"_a, "tracks"_a, "dtype"_a.none(), "device"_a.none());
}

}  // namespace frit::python
