#include <array>

#include "frit/nn/spatial.hpp"
#include "nn/spatial/axes.hpp"

namespace frit::nn {
namespace {

std::optional<Tensor> if_defined(const Tensor& x) {
  return x.defined() ? std::optional(x) : std::nullopt;
}

/// The padding before and after each axis. "Same" padding depends on the weight's shape.
std::pair<Shape, Shape> padding_of(std::string_view op, const ConvLayerOptions& options,
                                   const Shape& weight, std::size_t axes) {
  const Shape stride = per_axis(op, "stride", options.stride, axes, 1);
  const Shape dilation = per_axis(op, "dilation", options.dilation, axes, 1);
  Shape before = per_axis(op, "padding", options.padding.value_or(0), axes, 0), after = before;
  if (options.padding) return {before, after};
  if (stride != Shape::filled(axes, 1))
    fail<ValueError>("{}: \"same\" padding needs a stride of 1, not {}.", op, stride);
  for (std::size_t axis = 0; axis < axes; ++axis) {
    const std::int64_t reach = span_of(op, weight[axis + 2], dilation[axis]) - 1;
    before[axis] = reach / 2;
    after[axis] = reach - before[axis];
  }
  return {before, after};
}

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
  const CreationOptions creation = placement(op, options);
  const std::int64_t fan_in = whole == 0 ? 0 : zeros(shape, creation).size() / whole;
  weight = linear_parameter(shape, fan_in, creation);
  if (options.bias) bias = linear_parameter({outputs}, fan_in, creation);
}

}  // namespace

template <std::size_t kAxes>
void Conv<kAxes>::initialize() {
  const std::string op = Conv::class_name();
  padding_of(op, options_, Shape::filled(kAxes + 2, 1), kAxes);  // Only for its checks.
  make_parameters(op, weight, bias, out_channels_, in_channels_, out_channels_,
                  per_axis(op, "kernel_size", kernel_size_, kAxes, 1), options_);
}

template <std::size_t kAxes>
Tensor Conv<kAxes>::forward(const Tensor& x) {
  const std::string op = Conv::class_name();
  if (weight->shape().size() != kAxes + 2)
    fail<ValueError>("{}: the weight must have {} axes, not shape {}.", op, kAxes + 2,
                     weight->shape());
  check_spatial(op, x, kAxes);
  const auto [before, after] = padding_of(op, options_, weight->shape(), kAxes);
  const bool pads_itself = options_.padding_mode == PadMode::kConstant && before == after;
  return std::array{conv1d, conv2d, conv3d}[kAxes - 1](
      pads_itself ? x : pad_last(x, before, after, {.mode = options_.padding_mode}), weight,
      {if_defined(bias), options_.stride, pads_itself ? before : Shape{0}, options_.dilation,
       options_.groups});
}

template <std::size_t kAxes>
void ConvTranspose<kAxes>::initialize() {
  const std::string op = ConvTranspose::class_name();
  per_axis(op, "padding", options_.padding, kAxes, 0);
  make_parameters(op, weight, bias, in_channels_, out_channels_, out_channels_,
                  per_axis(op, "kernel_size", kernel_size_, kAxes, 1), options_);
}

template <std::size_t kAxes>
Tensor ConvTranspose<kAxes>::forward(const Tensor& x, const Shape& output_size) const {
  const auto convolve = [&](const Spatial& output_padding) {
    return std::array{conv_transpose1d, conv_transpose2d, conv_transpose3d}[kAxes - 1](
        x, weight,
        {if_defined(bias), options_.stride, options_.padding, output_padding, options_.groups,
         options_.dilation});
  };
  if (output_size.empty()) return convolve(options_.output_padding);
  const std::string op = ConvTranspose::class_name();
  const Shape least = last_extents(convolve(0), kAxes);
  const Shape stride = per_axis(op, "stride", options_.stride, kAxes, 1);
  bool fits = output_size.size() == kAxes || output_size.size() == x.shape().size();
  Shape most, extra;
  for (std::size_t axis = 0; axis < kAxes; ++axis) {
    most.push_back(least[axis] + stride[axis] - 1);
    const std::int64_t wanted = fits ? *(output_size.end() - kAxes + axis) : 0;
    fits = fits && wanted >= least[axis] && wanted <= most[axis];
    extra.push_back(fits ? wanted - least[axis] : 0);
  }
  if (!fits) {
    fail<ValueError>("{}: for an input of shape {}, output_size must be from {} to {}, not {}.", op,
                     x.shape(), least, most, output_size);
  }
  return convolve(extra);
}

template class Conv<1>;
template class Conv<2>;
template class Conv<3>;
template class ConvTranspose<1>;
template class ConvTranspose<2>;
template class ConvTranspose<3>;

}  // namespace frit::nn
