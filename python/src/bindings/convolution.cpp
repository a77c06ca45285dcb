// Convolution, pooling and upsampling.

#include "frit/convolution.hpp"

#include <optional>

#include "bindings/calls.hpp"

namespace frit::python {
namespace {

std::optional<Tensor> if_given(const Tensor& bias) {
  return bias.defined() ? std::optional(bias) : std::nullopt;
}

template <auto kConvolve>
void bind_forward(nb::module_& module, const char* name, const char* summary) {
  const auto convolve = [](const Tensor& x, const Tensor& weight, const Tensor& bias,
                           const Spatial& stride, const Spatial& padding, const Spatial& dilation,
                           std::int64_t groups) {
    return kConvolve(x, weight, {if_given(bias), stride, padding, dilation, groups});
  };
  bind_call(module, name, name, +convolve, "x"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1,
            "padding"_a = 0, "dilation"_a = 1, "groups"_a = 1, summary);
}

template <auto kConvolve>
void bind_transposed(nb::module_& module, const char* name, const char* summary) {
  const auto convolve = [](const Tensor& x, const Tensor& weight, const Tensor& bias,
                           const Spatial& stride, const Spatial& padding,
                           const Spatial& output_padding, std::int64_t groups,
                           const Spatial& dilation) {
    return kConvolve(x, weight,
                     {if_given(bias), stride, padding, output_padding, groups, dilation});
  };
  bind_call(module, name, name, +convolve, "x"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1,
            "padding"_a = 0, "output_padding"_a = 0, "groups"_a = 1, "dilation"_a = 1, summary);
}

template <auto kPool>
void bind_pool(nb::module_& module, const char* name, const char* summary) {
  const auto pool = [](const Tensor& x, const Spatial& size, const Spatial& stride,
                       const Spatial& padding) { return kPool(x, size, {stride, padding}); };
  bind_op(module, name, +pool, "x"_a, "kernel_size"_a, "stride"_a = nb::none(), "padding"_a = 0,
          summary);
}

}  // namespace

void bind_convolution(nb::module_& module) {
  bind_forward<conv1d>(
      module, "conv1d",
      "The cross-correlation of x, which is ([batch,] channels, length), with a weight\n"
      "that is (out channels, in channels / groups, length).");
  bind_forward<conv2d>(
      module, "conv2d",
      "The cross-correlation of x, which is ([batch,] channels, height, width), with a\n"
      "weight that is (out channels, in channels / groups, height, width).");
  bind_forward<conv3d>(
      module, "conv3d",
      "The cross-correlation of x, which is ([batch,] channels, depth, height, width), with\n"
      "a weight that is (out channels, in channels / groups, depth, height, width).");
  bind_transposed<conv_transpose1d>(
      module, "conv_transpose1d",
      "The transpose of `conv1d` as a linear map of x. The weight is (in channels,\n"
      "out channels / groups, length), and output_padding lengthens the result.");
  bind_transposed<conv_transpose2d>(
      module, "conv_transpose2d",
      "The transpose of `conv2d` as a linear map of x. The weight is (in channels,\n"
      "out channels / groups, height, width), and output_padding enlarges the result.");
  bind_transposed<conv_transpose3d>(
      module, "conv_transpose3d",
      "The transpose of `conv3d` as a linear map of x. The weight is (in channels,\n"
      "out channels / groups, depth, height, width), and output_padding enlarges the result.");
  bind_pool<max_pool2d>(
      module, "max_pool2d",
      "The largest element of each window over the last two axes. NaN wins, and the first\n"
      "of tied elements takes the gradient. The stride is the kernel's size by default.");
  bind_pool<avg_pool2d>(
      module, "avg_pool2d",
      "The mean of each window over the last two axes, in which padding counts as zeros.\n"
      "The stride is the kernel's size by default.");
  bind_op(module, "upsample_nearest1d", upsample_nearest1d, "x"_a, "size"_a,
          "Stretches or shrinks the last axis: result[i] = x[floor(i * (length / size))].");
  bind_op(module, "upsample_nearest2d", upsample_nearest2d, "x"_a, "size"_a,
          "As `upsample_nearest1d`, along the last two axes.");
}

}  // namespace frit::python
