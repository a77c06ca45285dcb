// The layers of `frit.nn`, and the functions that they apply. Most families have files of their
// own.

#include "bindings/nn/classes.hpp"
#include "bindings/quantized.hpp"
#include "frit/nn.hpp"

namespace frit::python {
namespace {

void bind_layer_classes(nb::module_& module) {
  bind_layer<nn::Linear>(
      module, {"Linear", "`linear` with a weight of shape (out_features, in_features)."});
  bind_layer<nn::Embedding>(
      module, {"Embedding", "`embedding` with a weight of shape (num_embeddings, embedding_dim)."},
      [](const Loaded<nn::Embedding>& layer, const Indices& x) {
        if (!layer->renormalizes()) return layer->forward(x);
        const KeepGil keep_gil;
        retire(*layer->weight);
        return layer->forward(x);
      },
      "indices"_a);
  bind_layer<nn::Dropout>(module,
                          {"Dropout", "`dropout` while the module is training.", "InPlace"});
  bind_layer<nn::Flatten>(module,
                          {"Flatten", "`flatten` as a layer. By default it keeps the batch axis."});
  bind_layer<nn::Unflatten>(module,
                            {"Unflatten", "Splits one axis into several, of which one may be -1."});

  bind_layer<nn::LayerNorm>(module, {"LayerNorm", "`layer_norm` as a layer."});
  bind_layer<nn::RMSNorm>(module, {"RMSNorm", "`rms_norm` as a layer."});
  bind_layer<nn::GroupNorm>(module, {"GroupNorm", "`group_norm` as a layer."});
  bind_layer<nn::BatchNorm>(
      module,
      {"BatchNorm", "`batch_norm` as a layer, for any number of spatial axes.", "Tracking"});
  bind_layer<nn::BatchNorm1d>(
      module, {"BatchNorm1d", "For inputs of shape (batch, channels) or (batch, channels, length).",
               "BatchNorm"});
  bind_layer<nn::BatchNorm2d>(
      module,
      {"BatchNorm2d", "For inputs of shape (batch, channels, height, width).", "BatchNorm"});
  bind_layer<nn::BatchNorm3d>(
      module,
      {"BatchNorm3d", "For inputs of shape (batch, channels, depth, height, width).", "BatchNorm"});
}

template <std::size_t kAxes>
void bind_by_channel(nb::module_& module) {
  bind_layer<nn::InstanceNorm<kAxes>>(
      module, {with_axes("InstanceNorm", kAxes),
               "`instance_norm` as a layer. The batch axis may be left out.", "Tracking"});
  bind_layer<nn::ChannelDropout<kAxes>>(
      module, {with_axes("Dropout", kAxes), "Drops whole channels while the module is training.",
               "InPlace"});
  bind_function(
      module, with_axes("dropout", kAxes),
      [](const Tensor& x, double p, bool training, const std::optional<random::Generator>& source) {
        return nn::channel_dropout(x, kAxes, p, {training, source});
      },
      "input"_a, "p"_a = nn::kDropoutRate, "training"_a = true, nb::kw_only(),
      "generator"_a = nb::none(), "`dropout` of whole channels.");
}

/// `max_norm` gives the weight a new value, so that must be a parameter.
Tensor look_up(const Indices& x, const Weight& weight, std::optional<std::int64_t> padding,
               std::optional<double> max_norm, double norm_type, bool by_frequency) {
  const nn::Parameter table = weight.parameter.defined() ? weight.parameter
                              : weight.quantized
                                  ? nn::Parameter(*weight.quantized)
                                  : nn::Parameter(handle_on(weight.plain).contents());
  const auto keep_gil = max_norm ? std::make_unique<KeepGil>() : nullptr;
  if (max_norm) retire(*table);
  return nn::embedding_with(x, table, {padding, {}, {}, max_norm, norm_type, by_frequency});
}

void bind_plain_functions(nb::module_& module) {
  bind_function(
      module, "linear",
      [](const Tensor& x, const Weight& weight, const Tensor& bias) {
        if (weight.parameter.defined()) return nn::linear(x, weight.parameter, bias);
        return weight.quantized ? nn::linear(x, *weight.quantized, bias)
                                : nn::linear(x, weight.plain, bias);
      },
      "x"_a, "weight"_a, "bias"_a = nb::none(),
      "`x @ weight.T + bias`. For a quantised weight, x is rounded to int8 in runs of 32.");
  bind_function(
      module, "grouped_mm", nn::grouped_mm, "mat_a"_a, "mat_b"_a, "offs"_a,
      "Each group of rows of `mat_a` (M, K) times its own matrix of `mat_b` (groups, K, N), as for "
      "a\n"
      "mixture of experts. `offs` has the row at which each group ends, and any rows after the "
      "last\n"
      "give zeros. With (K, M) and (M, N), the groups divide M, and each gives a matrix.");
  bind_function(
      module, "embedding", look_up, "indices"_a, "weight"_a, "padding_idx"_a = nb::none(),
      "max_norm"_a = nb::none(), "norm_type"_a = 2.0, "scale_grad_by_freq"_a = false,
      "The rows of `weight` that the indices name. A negative index is an `IndexError`. The row\n"
      "at `padding_idx` gets no gradient. With `max_norm`, longer rows are first scaled down in "
      "the\n"
      "weight itself.");
  bind_function(
      module, "one_hot",
      [](const Indices& x, std::int64_t classes) { return nn::one_hot(x, classes); }, "labels"_a,
      "num_classes"_a = -1,
      "A new last axis of int64, with 1 at each label. With -1, it ends at the greatest label.");
  bind_function(
      module, "dropout",
      [](const Tensor& x, double p, bool training, const std::optional<random::Generator>& source) {
        return nn::dropout(x, p, {training, source});
      },
      "x"_a, "p"_a = nn::kDropoutRate, "training"_a = nn::DropoutOptions().training, nb::kw_only(),
      "generator"_a = nb::none(),
      "Zeroes each element with probability `p`, and scales the others by 1 / (1 - p).");
  bind_function(module, "flatten", nn::flatten, "x"_a, "start_dim"_a = 0, "end_dim"_a = -1,
                "Joins the axes from `start_dim` to `end_dim` into one.");
}

/// Running statistics must be buffers if they are to be updated. That depends on another argument,
/// so the norms that have them convert by hand.
nn::Buffer to_statistic(Call& call, nb::handle given, bool is_updated) {
  if (is_updated || given.is_none()) return call.updated.emplace_back(to_buffer(call.op, given));
  return nn::Buffer(converted<Tensor>(call, {given}));
}

auto instance_norm(TensorLike x, Hinted<"Tensor"> running_mean, Hinted<"Tensor"> running_var,
                   TensorLike weight, TensorLike bias, bool use_input_stats, RealNumber momentum,
                   RealNumber eps) {
  const std::array<nb::handle, 5> operands{x, running_mean, running_var, weight, bias};
  Call call{"instance_norm", operands};
  const auto input = converted<Tensor>(call, x);
  const nn::InstanceNormCallOptions options{to_statistic(call, running_mean, use_input_stats),
                                            to_statistic(call, running_var, use_input_stats),
                                            converted<Tensor>(call, weight),
                                            converted<Tensor>(call, bias),
                                            use_input_stats,
                                            to_double(call.op, momentum),
                                            to_double(call.op, eps)};
  const KeepGil keep_gil;
  for (const nn::Buffer& buffer : call.updated) retire(*buffer);
  return wrap(nn::instance_norm(input, options));
}

auto batch_norm(TensorLike x, Hinted<"Tensor"> running_mean, Hinted<"Tensor"> running_var,
                TensorLike weight, TensorLike bias, bool training, RealNumber momentum,
                RealNumber eps, Hinted<"Buffer"> batches) {
  const std::array<nb::handle, 5> operands{x, running_mean, running_var, weight, bias};
  Call call{"batch_norm", operands};
  const auto statistic = [&](nb::handle given) { return to_statistic(call, given, training); };
  const auto input = converted<Tensor>(call, x);
  const nn::Buffer means = statistic(running_mean), variances = statistic(running_var);
  const nn::BatchNormCallOptions options{
      converted<Tensor>(call, weight),       converted<Tensor>(call, bias), training,
      to_optional_double(call.op, momentum), to_double(call.op, eps),       statistic(batches)};
  const KeepGil keep_gil;
  for (const nn::Buffer& buffer : call.updated) retire(*buffer);
  return wrap(nn::batch_norm(input, means, variances, options));
}

void bind_norm_functions(nb::module_& module) {
  const nn::NormOptions norm;
  const nn::BatchNormCallOptions batch;
  bind_function(
      module, "layer_norm",
      [](const Tensor& x, const Shape& shape, const Tensor& weight, const Tensor& bias,
         double eps) { return nn::layer_norm(x, shape, {weight, bias, eps}); },
      "x"_a, "normalized_shape"_a, "weight"_a = nb::none(), "bias"_a = nb::none(),
      "eps"_a = norm.eps,
      "Gives mean 0 and variance 1 over the last axes, which have `normalized_shape`.");
  bind_function(module, "rms_norm", nn::rms_norm, "x"_a, "normalized_shape"_a,
                "weight"_a = nb::none(), "eps"_a = nb::none(),
                "Divides by the root of `eps` plus the mean square over the last axes. By default\n"
                "`eps` is that of the dtype that it computes in.");
  bind_function(
      module, "group_norm",
      [](const Tensor& x, std::int64_t groups, const Tensor& weight, const Tensor& bias,
         double eps) { return nn::group_norm(x, groups, {weight, bias, eps}); },
      "x"_a, "num_groups"_a, "weight"_a = nb::none(), "bias"_a = nb::none(), "eps"_a = norm.eps,
      "Standardises each example's groups of channels, which lie along axis 1.");
  module.def(
      "batch_norm", batch_norm, "x"_a, "running_mean"_a.none(), "running_var"_a.none(),
      "weight"_a = nb::none(), "bias"_a = nb::none(), "training"_a = batch.training,
      "momentum"_a.none() = *batch.momentum, "eps"_a = batch.eps, nb::kw_only(),
      "num_batches_tracked"_a = nb::none(),
      "Standardises each channel, along axis 1. In training it uses the batch's statistics,\n"
      "and moves the running ones, which must be buffers, towards them.");
  export_function(module, "batch_norm");
  module.def(
      "instance_norm", instance_norm, "input"_a, "running_mean"_a = nb::none(),
      "running_var"_a = nb::none(), "weight"_a = nb::none(), "bias"_a = nb::none(),
      "use_input_stats"_a = true, "momentum"_a = *batch.momentum, "eps"_a = batch.eps,
      "Standardises each channel of each example. With `use_input_stats` it moves any running\n"
      "statistics, which must be buffers, and without that it uses them.");
  export_function(module, "instance_norm");
}

}  // namespace

void bind_layers(nb::module_& module) {
  bind_layer_classes(module);
  for (const auto bind : {bind_by_channel<1>, bind_by_channel<2>, bind_by_channel<3>}) bind(module);
  bind_plain_functions(module);
  bind_norm_functions(module);
}

}  // namespace frit::python
