#pragma once

// Convolutions as layers. Their inputs are those of the functions in convolution.hpp.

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
  Tensor forward(const Tensor& x) override { return forward(x, {}); }
  /// With the `output_padding` that gives the spatial axes that size. It may be a whole shape.
  Tensor forward(const Tensor& x, const Shape& output_size) const;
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

}  // namespace frit::nn
#pragma GCC visibility pop
