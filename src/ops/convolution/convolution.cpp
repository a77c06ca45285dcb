// The public convolutions: their checks, dtypes and bias.

#include "frit/convolution.hpp"

#include <algorithm>

#include "frit/views.hpp"
#include "internal/autocast.hpp"
#include "ops/convolution/convolve.hpp"
#include "ops/convolution/windows.hpp"
#include "ops/linalg/operands.hpp"

namespace frit {
namespace {

using ops::Convolution;
using ops::SpatialCall;
using Part = Convolution::Part;

/// All but the extents of the output, or for a transposed convolution those of the input.
template <typename Options>
Convolution describe(const SpatialCall& call, Part result, const Shape& weight,
                     const Options& options) {
  const bool is_transposed = result == Part::kInput;
  const std::int64_t groups = options.groups;
  const auto reject_weight = [&](std::string_view problem) {
    fail<ValueError>(
        "{}: a weight of shape {} does not fit an input of shape {} with groups={}: {}. A weight "
        "is ({} channels, {} channels / groups, {}).",
        call.op, weight, call.input_shape, groups, problem, is_transposed ? "in" : "out",
        is_transposed ? "out" : "in", call.axis_names());
  };
  if (groups < 1) fail<ValueError>("{}: groups must be at least 1, not {}.", call.op, groups);
  if (weight.size() != call.rank + 2) reject_weight(fmt::format("it needs {} axes", call.rank + 2));
  const Shape& images = call.images.shape();
  if (weight[0] % groups != 0 || images[1] % groups != 0)
    reject_weight("the groups do not divide the channels");
  if (is_transposed ? weight[0] != images[1] : weight[1] != images[1] / groups)
    reject_weight("the input channels differ");
  check_shape(call.op, {groups, weight[1]});

  const auto kernel = call.per_axis("the kernel's size", select_axes(weight, ~first_axes(2)), 1);
  const auto stride = call.per_axis("stride", options.stride, 1);
  const auto padding = call.per_axis("padding", options.padding, 0);
  const auto dilation = call.per_axis("dilation", options.dilation, 1);
  Convolution convolution{.result = result,
                          .batch = images[0],
                          .groups = groups,
                          .inputs = weight[1],
                          .outputs = weight[0] / groups,
                          .windows = ops::Windows(kernel.size())};
  for (std::size_t axis = 0; axis < convolution.windows.size(); ++axis) {
    convolution.windows[axis] = {.input = images[2 + axis],
                                 .kernel = kernel[axis],
                                 .output = images[2 + axis],
                                 .stride = stride[axis],
                                 .padding = padding[axis],
                                 .dilation = dilation[axis]};
  }
  return convolution;
}

Tensor apply(const SpatialCall& call, Convolution convolution, const Tensor& weight,
             const std::optional<Tensor>& bias) {
  const Shape shape = convolution.shape_of(convolution.result);
  check_shape(call.op, shape);
  DType dtype = ops::bilinear_dtype(call.op, call.images, weight);
  if (bias) {
    if (bias->shape() != Shape{shape[1]}) {
      fail<ValueError>(
          "{}: the bias must have shape ({},), a number for each output channel, not {}.", call.op,
          shape[1], bias->shape());
    }
    ops::check_same_device(call.op, weight, *bias);
    dtype = promote(call.op, dtype, bias->dtype());
  }
  const auto operand = [inside = widened(dtype), dtype](const Tensor& given) {
    return astype(internal::autocast_operand(given, dtype), inside);
  };
  dtype = detail::autocast_dtype(dtype, weight.device()).value_or(dtype);
  convolution.dtype = real_of(dtype);
  const Tensor x = operand(call.images);
  const Tensor filters = reshape(operand(weight), convolution.shape_of(Part::kWeight));
  const auto multiply = [&](const Tensor& a, const Tensor& b) {
    return convolution.result == Part::kOutput ? ops::convolve(convolution, a, b)
                                               : ops::convolve(convolution, b, a);
  };
  Tensor result =
      is_complex(dtype) ? ops::multiply_by_parts(x, filters, multiply) : multiply(x, filters);
  if (bias)
    result = result + reshape(astype(*bias, widened(dtype)),
                              with_extent(Shape::filled(shape.size() - 1, 1), 0, shape[1]));
  return call.restore(astype(result, dtype));
}

Tensor forward(const SpatialCall& call, const Tensor& weight, const ConvOptions& options) {
  Convolution convolution = describe(call, Part::kOutput, weight.shape(), options);
  call.count_outputs(convolution.windows);
  return apply(call, convolution, weight, options.bias);
}

Tensor transposed(const SpatialCall& call, const Tensor& weight,
                  const ConvTransposeOptions& options) {
  Convolution convolution = describe(call, Part::kInput, weight.shape(), options);
  const auto extra = call.per_axis("output_padding", options.output_padding, 0);
  for (std::size_t axis = 0; axis < convolution.windows.size(); ++axis) {
    ops::Window& window = convolution.windows[axis];
    if (extra[axis] >= std::max(window.stride, window.dilation)) {
      fail<ValueError>("{}: output_padding {} must be less than stride {} or dilation {}.", call.op,
                       extra[axis], window.stride, window.dilation);
    }
    if (window.output == 0)
      fail<ValueError>("{}: a spatial axis of shape {} is empty.", call.op, call.input_shape);
    const std::int64_t whole = call.reach(window.output, window.stride) +
                               call.reach(window.kernel, window.dilation) + 1 + extra[axis];
    window.input = whole - 2 * window.padding;
    if (window.input < 1) {
      fail<ValueError>(
          "{}: padding {} on both sides leaves nothing of a result's axis of {}. Use less padding.",
          call.op, window.padding, whole);
    }
  }
  return apply(call, convolution, weight, options.bias);
}

}  // namespace

Tensor conv1d(const Tensor& x, const Tensor& weight, const ConvOptions& options) {
  return forward({"conv1d", x, 1}, weight, options);
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const ConvOptions& options) {
  return forward({"conv2d", x, 2}, weight, options);
}

Tensor conv3d(const Tensor& x, const Tensor& weight, const ConvOptions& options) {
  return forward({"conv3d", x, 3}, weight, options);
}

Tensor conv_transpose1d(const Tensor& x, const Tensor& weight,
                        const ConvTransposeOptions& options) {
  return transposed({"conv_transpose1d", x, 1}, weight, options);
}

Tensor conv_transpose2d(const Tensor& x, const Tensor& weight,
                        const ConvTransposeOptions& options) {
  return transposed({"conv_transpose2d", x, 2}, weight, options);
}

Tensor conv_transpose3d(const Tensor& x, const Tensor& weight,
                        const ConvTransposeOptions& options) {
  return transposed({"conv_transpose3d", x, 3}, weight, options);
}

}  // namespace frit
