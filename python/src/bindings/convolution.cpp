// Convolution, pooling and upsampling.

#include "frit/convolution.hpp"

#include <array>
#include <optional>

#include "bindings/tensor.hpp"
#include "conversion/arguments.hpp"

namespace frit::python {
namespace {

using namespace nb::literals;

/// A convolution's tensors. Arrays and lists among them go to the device of the others.
struct Operands {
  Operands(std::string_view op, TensorLike given_x, TensorLike given_weight, TensorLike given_bias)
      : all{given_x.object, given_weight.object, given_bias.object},
        x(op, given_x, all),
        weight(op, given_weight, all) {
    if (!given_bias.object.is_none()) bias = *TensorArgument(op, given_bias, all);
  }

  std::array<nb::handle, 3> all;
  TensorArgument x, weight;
  std::optional<Tensor> bias;
};

void bind_forward(nb::module_& module, const char* op, decltype(&conv1d) function,
                  const char* summary) {
  module.def(
      op,
      [op, function](TensorLike x, TensorLike weight, TensorLike bias, Integers stride,
                     Integers padding, Integers dilation, Integer groups) {
        const Operands operands(op, x, weight, bias);
        return wrap(function(*operands.x, *operands.weight,
                             {.bias = operands.bias,
                              .stride = to_shape(op, stride),
                              .padding = to_shape(op, padding),
                              .dilation = to_shape(op, dilation),
                              .groups = to_integer(op, groups)}));
      },
      "x"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1,
      "groups"_a = 1, summary);
}

void bind_transposed(nb::module_& module, const char* op, decltype(&conv_transpose1d) function,
                     const char* summary) {
  module.def(
      op,
      [op, function](TensorLike x, TensorLike weight, TensorLike bias, Integers stride,
                     Integers padding, Integers output_padding, Integer groups, Integers dilation) {
        const Operands operands(op, x, weight, bias);
        return wrap(function(*operands.x, *operands.weight,
                             {.bias = operands.bias,
                              .stride = to_shape(op, stride),
                              .padding = to_shape(op, padding),
                              .output_padding = to_shape(op, output_padding),
                              .groups = to_integer(op, groups),
                              .dilation = to_shape(op, dilation)}));
      },
      "x"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1, "padding"_a = 0,
      "output_padding"_a = 0, "groups"_a = 1, "dilation"_a = 1, summary);
}

void bind_pool(nb::module_& module, const char* op, decltype(&max_pool2d) function,
               const char* summary) {
  module.def(
      op,
      [op, function](TensorLike x, Integers kernel_size, Integers stride, Integers padding) {
        PoolOptions options{.padding = to_shape(op, padding)};
        if (!stride.object.is_none()) options.stride = to_shape(op, stride);
        return wrap(function(*TensorArgument(op, x), to_shape(op, kernel_size), options));
      },
      "x"_a, "kernel_size"_a, "stride"_a = nb::none(), "padding"_a = 0, summary);
}

void bind_upsample(nb::module_& module, const char* op, decltype(&upsample_nearest1d) function,
                   const char* summary) {
  module.def(
      op,
      [op, function](TensorLike x, Integers size) {
        return wrap(function(*TensorArgument(op, x), to_shape(op, size)));
      },
      "x"_a, "size"_a, summary);
}

}  // namespace

void bind_convolution(nb::module_& module) {
  bind_forward(module, "conv1d", conv1d,
               "The cross-correlation of x, which is ([batch,] channels, length), with a weight\n"
               "that is (out channels, in channels / groups, length).");
  bind_forward(module, "conv2d", conv2d,
               "The cross-correlation of x, which is ([batch,] channels, height, width), with a\n"
               "weight that is (out channels, in channels / groups, height, width).");
  bind_transposed(module, "conv_transpose1d", conv_transpose1d,
                  "The transpose of `conv1d` as a linear map of x. The weight is (in channels,\n"
                  "out channels / groups, length), and output_padding lengthens the result.");
  bind_transposed(module, "conv_transpose2d", conv_transpose2d,
                  "The transpose of `conv2d` as a linear map of x. The weight is (in channels,\n"
                  "out channels / groups, height, width), and output_padding enlarges the result.");
  bind_pool(module, "max_pool2d", max_pool2d,
            "The largest element of each window over the last two axes. NaN wins, and the first\n"
            "of tied elements takes the gradient. The stride is the kernel's size by default.");
  bind_pool(module, "avg_pool2d", avg_pool2d,
            "The mean of each window over the last two axes, in which padding counts as zeros.\n"
            "The stride is the kernel's size by default.");
  bind_upsample(module, "upsample_nearest1d", upsample_nearest1d,
                "Stretches or shrinks the last axis: result[i] = x[floor(i * (length / size))].");
  bind_upsample(module, "upsample_nearest2d", upsample_nearest2d,
                "As `upsample_nearest1d`, along the last two axes.");
}

}  // namespace frit::python
