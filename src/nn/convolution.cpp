#include "frit/nn/spatial.hpp"
#include "nn/spatial.hpp"

namespace frit {
namespace {

std::optional<Tensor> if_defined(const Tensor& x) {
  return x.defined() ? std::optional(x) : std::nullopt;
}

void check_same_padding(std::string_view op, const nn::ConvLayerOptions& options,
                        std::size_t axes) {
  const Shape stride = nn::per_axis(op, "stride", options.stride, axes, 1);
  if (!options.padding && stride != Shape::filled(axes, 1))
    fail<ValueError>("{}: \"same\" padding needs a stride of 1, not {}.", op, stride);
}

}  // namespace

Tensor detail::padded_convolution(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                  const nn::ConvLayerOptions& options) {
  if (weight.ndim() != 3 && weight.ndim() != 4)
    fail<ValueError>("Conv: the weight must have 3 or 4 axes, not shape {}.", weight.shape());
  const std::size_t axes = weight.shape().size() - 2;
  const std::string_view op = axes == 1 ? "Conv1d" : "Conv2d";
  nn::check_spatial(op, x, axes);
  check_same_padding(op, options, axes);
  Shape before = nn::per_axis(op, "padding", options.padding.value_or(0), axes, 0), after = before;
  const Shape dilation = nn::per_axis(op, "dilation", options.dilation, axes, 1);
  for (std::size_t axis = 0; axis < axes && !options.padding; ++axis) {
    const std::int64_t taps = weight.shape()[axis + 2];
    std::int64_t reach = 0;
    if (__builtin_mul_overflow(dilation[axis], taps - 1, &reach))
      fail<ValueError>("{}: {} positions that lie {} apart reach too far.", op, taps,
                       dilation[axis]);
    before[axis] = reach / 2;
    after[axis] = reach - before[axis];
  }
  const bool pads_itself = options.padding_mode == PadMode::kConstant && before == after;
  return (axes == 1 ? conv1d : conv2d)(
      pads_itself ? x : nn::pad_last(x, before, after, {.mode = options.padding_mode}), weight,
      {if_defined(bias), options.stride, pads_itself ? before : Shape{0}, dilation,
       options.groups});
}

namespace nn {
namespace {

/// The weight's shape is (`whole`, `grouped` / groups, kernel...).
void make_parameters(std::string_view op, Parameter& weight, Parameter& bias, std::int64_t whole,
                     std::int64_t grouped, std::int64_t outputs, const Shape& kernel,
                     const auto& options) {
  const std::int64_t groups = at_least(op, "groups", options.groups, 1);
  for (const std::int64_t channels : {whole, grouped}) {
    if (at_least(op, "the number of channels", channels, 0) % groups != 0)
      fail<ValueError>("{}: {} channels do not divide into {} groups.", op, channels, groups);
  }
  per_axis(op, "stride", options.stride, kernel.size(), 1);
  per_axis(op, "dilation", options.dilation, kernel.size(), 1);
  Shape shape{whole, grouped / groups};
  for (const std::int64_t extent : kernel) shape.push_back(extent);
  const CreationOptions place = placement(op, options);
  const std::int64_t fan_in = whole == 0 ? 0 : zeros(shape, place).size() / whole;
  weight = linear_parameter(shape, fan_in, place);
  if (options.bias) bias = linear_parameter({outputs}, fan_in, place);
}

}  // namespace

template <std::size_t kAxes>
Conv<kAxes>::Conv(std::int64_t in_channels, std::int64_t out_channels, const Spatial& kernel_size,
                  const ConvLayerOptions& options)
    : weight(add_parameter("weight", Parameter())),
      bias(add_parameter("bias", Parameter())),
      options_(options) {
  constexpr std::string_view kOp = kAxes == 1 ? "Conv1d" : "Conv2d";
  check_same_padding(kOp, options, kAxes);
  per_axis(kOp, "padding", options.padding.value_or(0), kAxes, 0);
  make_parameters(kOp, weight, bias, out_channels, in_channels, out_channels,
                  per_axis(kOp, "kernel_size", kernel_size, kAxes, 1), options);
}

template <std::size_t kAxes>
Tensor Conv<kAxes>::forward(const Tensor& x) {
  return detail::padded_convolution(x, weight, bias, options_);
}

template <std::size_t kAxes>
ConvTranspose<kAxes>::ConvTranspose(std::int64_t in_channels, std::int64_t out_channels,
                                    const Spatial& kernel_size,
                                    const ConvTransposeLayerOptions& options)
    : weight(add_parameter("weight", Parameter())),
      bias(add_parameter("bias", Parameter())),
      options_(options) {
  constexpr std::string_view kOp = kAxes == 1 ? "ConvTranspose1d" : "ConvTranspose2d";
  per_axis(kOp, "padding", options.padding, kAxes, 0);
  make_parameters(kOp, weight, bias, in_channels, out_channels, out_channels,
                  per_axis(kOp, "kernel_size", kernel_size, kAxes, 1), options);
}

template <std::size_t kAxes>
Tensor ConvTranspose<kAxes>::forward(const Tensor& x) {
  return (kAxes == 1 ? conv_transpose1d : conv_transpose2d)(
      x, weight,
      {if_defined(bias), options_.stride, options_.padding, options_.output_padding,
       options_.groups, options_.dilation});
}

template class Conv<1>;
template class Conv<2>;
template class ConvTranspose<1>;
template class ConvTranspose<2>;

}  // namespace nn
}  // namespace frit
