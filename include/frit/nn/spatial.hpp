#pragma once

// Convolution and pooling as layers. Their inputs are those of the functions in convolution.hpp.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "frit/convolution.hpp"
#include "frit/nn/layers.hpp"
#include "frit/rearranging.hpp"

#pragma GCC visibility push(default)
namespace frit::nn {

/// The options of `Conv1d`, `Conv2d` and `Conv3d`. Most are those of `conv2d`.
struct ConvLayerOptions {
  Spatial stride = 1;
  /// With `std::nullopt` it is PyTorch's "same": what keeps the input's size, at a stride of 1.
  std::optional<Spatial> padding = 0;
  Spatial dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
  PadMode padding_mode = PadMode::kConstant;
  std::optional<DType> dtype{};
  std::optional<Device> device{};
};

/// The options of `ConvTranspose1d`, `ConvTranspose2d` and `ConvTranspose3d`. Most are those of
/// `conv_transpose2d`.
struct ConvTransposeLayerOptions {
  Spatial stride = 1, padding = 0, output_padding = 0;
  std::int64_t groups = 1;
  bool bias = true;
  Spatial dilation = 1;
  std::optional<DType> dtype{};
  std::optional<Device> device{};
};

/// A convolution along so many axes. Use it as `Conv1d`, `Conv2d` or `Conv3d`.
template <std::size_t kAxes>
class Conv : public Layer, public Definition {
 public:
  Conv(std::int64_t in_channels, std::int64_t out_channels, Spatial kernel_size,
       ConvLayerOptions options = {})
      : in_channels_(in_channels),
        out_channels_(out_channels),
        kernel_size_(std::move(kernel_size)),
        options_(std::move(options)) {
    initialize();
  }
  explicit Conv(Blank /*blank*/) {}
  Tensor forward(const Tensor& x) override;
  std::string class_name() const override { return "Conv" + std::to_string(kAxes) + "d"; }

  Parameter &weight = add_parameter("weight"), &bias = add_optional_parameter("bias");

 private:
  Arguments arguments() override {
    const Choice mode(&options_.padding_mode, {{"zeros", PadMode::kConstant},
                                               {"reflect", PadMode::kReflect},
                                               {"replicate", PadMode::kEdge},
                                               {"circular", PadMode::kWrap}});
    return {.required = {{"in_channels", &in_channels_, kShownOnly},
                         {"out_channels", &out_channels_, kShownOnly},
                         {"kernel_size", &kernel_size_, kShownOnly}},
            .optional = {{"stride", &options_.stride},
                         {"padding", &options_.padding},
                         {"dilation", &options_.dilation},
                         {"groups", &options_.groups},
                         {"bias", &options_.bias, kInitOnly},
                         {"padding_mode", mode},
                         {"device", &options_.device, kInitOnly},
                         {"dtype", &options_.dtype, kInitOnly}}};
  }
  void initialize() override;

  std::int64_t in_channels_ = 0, out_channels_ = 0;
  Spatial kernel_size_;
  ConvLayerOptions options_;
};
extern template class Conv<1>;
extern template class Conv<2>;
extern template class Conv<3>;
using Conv1d = Conv<1>;
using Conv2d = Conv<2>;
using Conv3d = Conv<3>;

/// Its transpose. Use it as `ConvTranspose1d`, `ConvTranspose2d` or `ConvTranspose3d`.
template <std::size_t kAxes>
class ConvTranspose : public Layer, public Definition {
 public:
  ConvTranspose(std::int64_t in_channels, std::int64_t out_channels, Spatial kernel_size,
                ConvTransposeLayerOptions options = {})
      : in_channels_(in_channels),
        out_channels_(out_channels),
        kernel_size_(std::move(kernel_size)),
        options_(std::move(options)) {
    initialize();
  }
  explicit ConvTranspose(Blank /*blank*/) {}
  Tensor forward(const Tensor& x) override;
  std::string class_name() const override { return "ConvTranspose" + std::to_string(kAxes) + "d"; }

  Parameter &weight = add_parameter("weight"), &bias = add_optional_parameter("bias");

 private:
  Arguments arguments() override {
    return {.required = {{"in_channels", &in_channels_, kShownOnly},
                         {"out_channels", &out_channels_, kShownOnly},
                         {"kernel_size", &kernel_size_, kShownOnly}},
            .optional = {{"stride", &options_.stride},
                         {"padding", &options_.padding},
                         {"output_padding", &options_.output_padding},
                         {"groups", &options_.groups},
                         {"bias", &options_.bias, kInitOnly},
                         {"dilation", &options_.dilation}},
            .keyword_only = {{"device", &options_.device, kInitOnly},
                             {"dtype", &options_.dtype, kInitOnly}}};
  }
  void initialize() override;

  std::int64_t in_channels_ = 0, out_channels_ = 0;
  Spatial kernel_size_;
  ConvTransposeLayerOptions options_;
};
extern template class ConvTranspose<1>;
extern template class ConvTranspose<2>;
extern template class ConvTranspose<3>;
using ConvTranspose1d = ConvTranspose<1>;
using ConvTranspose2d = ConvTranspose<2>;
using ConvTranspose3d = ConvTranspose<3>;

/// The options of the pooling layers.
struct PoolLayerOptions {
  /// Left out, it is the kernel's size.
  Spatial stride{};
  Spatial padding = 0;
  /// Whether a last window that hangs over the end counts.
  bool ceil_mode = false;
  /// For averages: whether the padding counts as zeros, or not at all.
  bool count_include_pad = true;
};

/// The largest element of each window along so many last axes. Use it as `MaxPool1d` or
/// `MaxPool2d`.
template <std::size_t kAxes>
class MaxPool : public Layer, public Definition {
 public:
  explicit MaxPool(Spatial kernel_size, PoolLayerOptions options = {})
      : kernel_size_(std::move(kernel_size)), options_(std::move(options)) {
    initialize();
  }
  explicit MaxPool(Blank /*blank*/) {}
  Tensor forward(const Tensor& x) override;
  std::string class_name() const override { return "MaxPool" + std::to_string(kAxes) + "d"; }

 private:
  Arguments arguments() override {
    return {.required = {{"kernel_size", &kernel_size_}},
            .optional = {{"stride", &options_.stride}, {"padding", &options_.padding}},
            .keyword_only = {{"ceil_mode", &options_.ceil_mode}}};
  }
  void initialize() override;

  Spatial kernel_size_;
  PoolLayerOptions options_;
};
extern template class MaxPool<1>;
extern template class MaxPool<2>;
using MaxPool1d = MaxPool<1>;
using MaxPool2d = MaxPool<2>;

/// The mean of each window along so many last axes. Use it as `AvgPool1d` or `AvgPool2d`.
template <std::size_t kAxes>
class AvgPool : public Layer, public Definition {
 public:
  explicit AvgPool(Spatial kernel_size, PoolLayerOptions options = {})
      : kernel_size_(std::move(kernel_size)), options_(std::move(options)) {
    initialize();
  }
  explicit AvgPool(Blank /*blank*/) {}
  Tensor forward(const Tensor& x) override;
  std::string class_name() const override { return "AvgPool" + std::to_string(kAxes) + "d"; }

 private:
  Arguments arguments() override {
    return {.required = {{"kernel_size", &kernel_size_}},
            .optional = {{"stride", &options_.stride},
                         {"padding", &options_.padding},
                         {"ceil_mode", &options_.ceil_mode},
                         {"count_include_pad", &options_.count_include_pad}}};
  }
  void initialize() override;

  Spatial kernel_size_;
  PoolLayerOptions options_;
};
extern template class AvgPool<1>;
extern template class AvgPool<2>;
using AvgPool1d = AvgPool<1>;
using AvgPool2d = AvgPool<2>;

/// Averages over windows that are chosen to give the last two axes that size.
Tensor adaptive_avg_pool2d(const Tensor& x, const Spatial& output_size);

/// `adaptive_avg_pool2d` as a layer.
class AdaptiveAvgPool2d : public Layer, public Definition {
 public:
  explicit AdaptiveAvgPool2d(Spatial output_size) : output_size_(std::move(output_size)) {
    initialize();
  }
  explicit AdaptiveAvgPool2d(Blank /*blank*/) {}
  Tensor forward(const Tensor& x) override { return adaptive_avg_pool2d(x, output_size_); }

 private:
  Arguments arguments() override { return {.required = {{"output_size", &output_size_}}}; }
  void initialize() override;

  Spatial output_size_;
};

}  // namespace frit::nn
#pragma GCC visibility pop
