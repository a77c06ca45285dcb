#pragma once

// Pooling along the last one, two or three axes, which follow the channels and perhaps a batch
// axis.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "frit/nn/definition.hpp"
#include "frit/nn/module.hpp"

#pragma GCC visibility push(default)
namespace frit::nn {

/// The options of pooling.
struct PoolLayerOptions {
  /// Left out, it is the kernel's size.
  Spatial stride{};
  Spatial padding = 0;
  /// Whether a last window that hangs over the end counts.
  bool ceil_mode = false;
  /// For averages: whether the padding counts as zeros, or not at all.
  bool count_include_pad = true;
  /// For maxima: the step from one element of a window to the next.
  Spatial dilation = 1;
  /// For averages: what each window's sum is divided by, in place of its size.
  std::optional<std::int64_t> divisor_override{};
};

/// Maxima, and where they are: `int64` positions in the flattened axes that were pooled.
struct Pooled {
  Tensor values, indices;
};

/// The largest element of each window. Of tied elements, the first takes the gradient.
Tensor max_pool(const Tensor& x, std::size_t axes, const Spatial& kernel_size,
                const PoolLayerOptions& options = {});
/// The same with their positions.
Pooled max_pool_with_indices(const Tensor& x, std::size_t axes, const Spatial& kernel_size,
                             const PoolLayerOptions& options = {});
/// The mean of each window.
Tensor avg_pool(const Tensor& x, std::size_t axes, const Spatial& kernel_size,
                const PoolLayerOptions& options = {});

/// The maxima of windows that are chosen to give those axes that size. A size of -1, which is
/// `None` in Python, keeps an axis as it is.
Pooled adaptive_max_pool(const Tensor& x, std::size_t axes, const Spatial& output_size);
/// Their means.
Tensor adaptive_avg_pool(const Tensor& x, std::size_t axes, const Spatial& output_size);
/// `adaptive_avg_pool` along two axes.
inline Tensor adaptive_avg_pool2d(const Tensor& x, const Spatial& output_size) {
  return adaptive_avg_pool(x, 2, output_size);
}

/// `max_pool` as a layer. Use it as `MaxPool1d`, `MaxPool2d` or `MaxPool3d`.
template <std::size_t kAxes>
class MaxPool : public Layer, public Definition {
 public:
  explicit MaxPool(Spatial kernel_size, PoolLayerOptions options = {})
      : kernel_size_(std::move(kernel_size)), options_(std::move(options)) {
    initialize();
  }
  explicit MaxPool(Blank /*blank*/) {}
  Tensor forward(const Tensor& x) override { return max_pool(x, kAxes, kernel_size_, options_); }
  /// The maxima with their positions.
  Pooled with_indices(const Tensor& x) const {
    return max_pool_with_indices(x, kAxes, kernel_size_, options_);
  }
  std::string class_name() const override { return "MaxPool" + std::to_string(kAxes) + "d"; }
  /// Whether Python's layer gives `with_indices`.
  bool returns_indices() const { return return_indices_; }

 private:
  Arguments arguments() override {
    return {.required = {{"kernel_size", &kernel_size_}},
            .optional = {{"stride", &options_.stride},
                         {"padding", &options_.padding},
                         {"dilation", &options_.dilation},
                         {"return_indices", &return_indices_},
                         {"ceil_mode", &options_.ceil_mode}}};
  }
  void initialize() override;

  Spatial kernel_size_;
  PoolLayerOptions options_;
  bool return_indices_ = false;
};
extern template class MaxPool<1>;
extern template class MaxPool<2>;
extern template class MaxPool<3>;
using MaxPool1d = MaxPool<1>;
using MaxPool2d = MaxPool<2>;
using MaxPool3d = MaxPool<3>;

/// `avg_pool` as a layer. Use it as `AvgPool1d`, `AvgPool2d` or `AvgPool3d`.
template <std::size_t kAxes>
class AvgPool : public Layer, public Definition {
 public:
  explicit AvgPool(Spatial kernel_size, PoolLayerOptions options = {})
      : kernel_size_(std::move(kernel_size)), options_(std::move(options)) {
    initialize();
  }
  explicit AvgPool(Blank /*blank*/) {}
  Tensor forward(const Tensor& x) override { return avg_pool(x, kAxes, kernel_size_, options_); }
  std::string class_name() const override { return "AvgPool" + std::to_string(kAxes) + "d"; }

 private:
  Arguments arguments() override {
    return {.required = {{"kernel_size", &kernel_size_}},
            .optional = {{"stride", &options_.stride},
                         {"padding", &options_.padding},
                         {"ceil_mode", &options_.ceil_mode},
                         {"count_include_pad", &options_.count_include_pad},
                         {"divisor_override", &options_.divisor_override}}};
  }
  void initialize() override;

  Spatial kernel_size_;
  PoolLayerOptions options_;
};
extern template class AvgPool<1>;
extern template class AvgPool<2>;
extern template class AvgPool<3>;
using AvgPool1d = AvgPool<1>;
using AvgPool2d = AvgPool<2>;
using AvgPool3d = AvgPool<3>;

/// `adaptive_max_pool` as a layer. Use it as `AdaptiveMaxPool1d` and so on.
template <std::size_t kAxes>
class AdaptiveMaxPool : public Layer, public Definition {
 public:
  explicit AdaptiveMaxPool(Spatial output_size) : output_size_(std::move(output_size)) {
    initialize();
  }
  explicit AdaptiveMaxPool(Blank /*blank*/) {}
  Tensor forward(const Tensor& x) override { return with_indices(x).values; }
  /// The maxima with their positions.
  Pooled with_indices(const Tensor& x) const { return adaptive_max_pool(x, kAxes, output_size_); }
  std::string class_name() const override {
    return "AdaptiveMaxPool" + std::to_string(kAxes) + "d";
  }
  /// Whether Python's layer gives `with_indices`.
  bool returns_indices() const { return return_indices_; }

 private:
  Arguments arguments() override {
    return {.required = {{"output_size", &output_size_}},
            .optional = {{"return_indices", &return_indices_}}};
  }
  void initialize() override;

  Spatial output_size_;
  bool return_indices_ = false;
};
extern template class AdaptiveMaxPool<1>;
extern template class AdaptiveMaxPool<2>;
extern template class AdaptiveMaxPool<3>;
using AdaptiveMaxPool1d = AdaptiveMaxPool<1>;
using AdaptiveMaxPool2d = AdaptiveMaxPool<2>;
using AdaptiveMaxPool3d = AdaptiveMaxPool<3>;

/// `adaptive_avg_pool` as a layer. Use it as `AdaptiveAvgPool1d` and so on.
template <std::size_t kAxes>
class AdaptiveAvgPool : public Layer, public Definition {
 public:
  explicit AdaptiveAvgPool(Spatial output_size) : output_size_(std::move(output_size)) {
    initialize();
  }
  explicit AdaptiveAvgPool(Blank /*blank*/) {}
  Tensor forward(const Tensor& x) override { return adaptive_avg_pool(x, kAxes, output_size_); }
  std::string class_name() const override {
    return "AdaptiveAvgPool" + std::to_string(kAxes) + "d";
  }

 private:
  Arguments arguments() override { return {.required = {{"output_size", &output_size_}}}; }
  void initialize() override;

  Spatial output_size_;
};
extern template class AdaptiveAvgPool<1>;
extern template class AdaptiveAvgPool<2>;
extern template class AdaptiveAvgPool<3>;
using AdaptiveAvgPool1d = AdaptiveAvgPool<1>;
using AdaptiveAvgPool2d = AdaptiveAvgPool<2>;
using AdaptiveAvgPool3d = AdaptiveAvgPool<3>;

}  // namespace frit::nn
#pragma GCC visibility pop
