#pragma once

// Convolution and pooling as layers. Their inputs are those of the functions in convolution.hpp.

#include <cstddef>
#include <cstdint>
#include <optional>

#include "frit/convolution.hpp"
#include "frit/nn/layers.hpp"
#include "frit/rearranging.hpp"

#pragma GCC visibility push(default)
namespace frit::nn {

/// The options of `Conv1d` and `Conv2d`. Most are those of `conv2d`.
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

/// The options of `ConvTranspose1d` and `ConvTranspose2d`. Most are those of `conv_transpose2d`.
struct ConvTransposeLayerOptions {
  Spatial stride = 1, padding = 0, output_padding = 0;
  std::int64_t groups = 1;
  bool bias = true;
  Spatial dilation = 1;
  std::optional<DType> dtype{};
  std::optional<Device> device{};
};

/// A convolution along so many axes. Use it as `Conv1d` or `Conv2d`.
template <std::size_t kAxes>
class Conv : public Layer {
 public:
  Conv(std::int64_t in_channels, std::int64_t out_channels, const Spatial& kernel_size,
       const ConvLayerOptions& options = {});
  Tensor forward(const Tensor& x) override;

  Parameter &weight, &bias;

 private:
  ConvLayerOptions options_;
};
extern template class Conv<1>;
extern template class Conv<2>;
using Conv1d = Conv<1>;
using Conv2d = Conv<2>;

/// Its transpose. Use it as `ConvTranspose1d` or `ConvTranspose2d`.
template <std::size_t kAxes>
class ConvTranspose : public Layer {
 public:
  ConvTranspose(std::int64_t in_channels, std::int64_t out_channels, const Spatial& kernel_size,
                const ConvTransposeLayerOptions& options = {});
  Tensor forward(const Tensor& x) override;

  Parameter &weight, &bias;

 private:
  ConvTransposeLayerOptions options_;
};
extern template class ConvTranspose<1>;
extern template class ConvTranspose<2>;
using ConvTranspose1d = ConvTranspose<1>;
using ConvTranspose2d = ConvTranspose<2>;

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

/// `max_pool2d` along the last axis.
struct MaxPool1d : Lambda {
  explicit MaxPool1d(const Spatial& kernel_size, const PoolLayerOptions& options = {});
};
/// `max_pool2d` as a layer.
struct MaxPool2d : Lambda {
  explicit MaxPool2d(const Spatial& kernel_size, const PoolLayerOptions& options = {});
};
/// `avg_pool2d` along the last axis.
struct AvgPool1d : Lambda {
  explicit AvgPool1d(const Spatial& kernel_size, const PoolLayerOptions& options = {});
};
/// `avg_pool2d` as a layer.
struct AvgPool2d : Lambda {
  explicit AvgPool2d(const Spatial& kernel_size, const PoolLayerOptions& options = {});
};

/// Averages over windows that are chosen to give the last two axes that size.
Tensor adaptive_avg_pool2d(const Tensor& x, const Spatial& output_size);

/// `adaptive_avg_pool2d` as a layer.
struct AdaptiveAvgPool2d : Lambda {
  explicit AdaptiveAvgPool2d(const Spatial& output_size);
};

}  // namespace frit::nn

namespace frit::detail {

/// What `Conv` applies, along as many axes as the weight has after its first two.
Tensor padded_convolution(const Tensor& x, const Tensor& weight, const Tensor& bias,
                          const nn::ConvLayerOptions& options);

}  // namespace frit::detail
#pragma GCC visibility pop
