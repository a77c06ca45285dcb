#pragma once

// Operations that slide a window over an input of shape (batch, channels, length), (batch,
// channels, height, width) or (batch, channels, depth, height, width). The batch axis may be left
// out. Layouts and meanings are PyTorch's.

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>

#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// One number for all the spatial axes, or a braced list with one for each.
class Spatial {
 public:
  Spatial() = default;
  template <std::integral T>
  Spatial(T value) : list_{value} {}
  Spatial(std::initializer_list<Shape::Entry> values) : list_(values) {}
  Spatial(Shape values) : list_(std::move(values)) {}

  /// The numbers as given.
  const Shape& list() const { return list_; }

 private:
  Shape list_;
};

/// The options of `conv1d`, `conv2d` and `conv3d`.
struct ConvOptions {
  /// One number for each output channel, which is added to it.
  std::optional<Tensor> bias{};
  /// The step from one window to the next.
  Spatial stride = 1;
  /// So many zeros are put on both sides of the input.
  Spatial padding = 0;
  /// The step from one element of a window to the next.
  Spatial dilation = 1;
  /// The channels are split into so many groups, which are convolved apart.
  std::int64_t groups = 1;
};

/// The cross-correlation with a weight of shape (out channels, in channels / groups, length).
Tensor conv1d(const Tensor& x, const Tensor& weight, const ConvOptions& options = {});

/// As `conv1d`, with a weight of shape (out channels, in channels / groups, height, width).
Tensor conv2d(const Tensor& x, const Tensor& weight, const ConvOptions& options = {});

/// As `conv2d`, with a depth before the height.
Tensor conv3d(const Tensor& x, const Tensor& weight, const ConvOptions& options = {});

/// The options of a transposed convolution. Most are those of the convolution that it transposes.
struct ConvTransposeOptions {
  std::optional<Tensor> bias{};
  Spatial stride = 1;
  Spatial padding = 0;
  /// Lengthens the result at its end. It must be less than the stride or the dilation.
  Spatial output_padding = 0;
  std::int64_t groups = 1;
  Spatial dilation = 1;
};

/// The transpose of `conv1d` as a linear map of its input. The weight has shape (in channels, out
/// channels / groups, length).
Tensor conv_transpose1d(const Tensor& x, const Tensor& weight,
                        const ConvTransposeOptions& options = {});

/// The transpose of `conv2d`, likewise.
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight,
                        const ConvTransposeOptions& options = {});

/// The transpose of `conv3d`, likewise.
Tensor conv_transpose3d(const Tensor& x, const Tensor& weight,
                        const ConvTransposeOptions& options = {});

/// The options of `max_pool2d` and `avg_pool2d`.
struct PoolOptions {
  /// Left out, it is the kernel's size.
  Spatial stride{};
  /// On both sides of the input. It is at most half the kernel's size.
  Spatial padding = 0;
};

/// The largest element of each window, by the rules of `max`. Padding is never chosen. Of tied
/// elements, the first in row-major order takes the gradient.
Tensor max_pool2d(const Tensor& x, const Spatial& kernel_size, const PoolOptions& options = {});

/// The mean of each window, in which padding counts as zeros; `default_dtype()` for integers.
Tensor avg_pool2d(const Tensor& x, const Spatial& kernel_size, const PoolOptions& options = {});

/// Stretches or shrinks the last axis: `result[i] = x[floor(i * (length / size))]`.
Tensor upsample_nearest1d(const Tensor& x, const Spatial& size);

/// The same along the last two axes.
Tensor upsample_nearest2d(const Tensor& x, const Spatial& size);

}  // namespace frit
#pragma GCC visibility pop
