#pragma once

// What convolution and pooling share: checks of their parameters, and windows as views.

#include <cstddef>
#include <string_view>

#include "base/layout.hpp"
#include "frit/convolution.hpp"
#include "runtime/convolution.hpp"

namespace frit::ops {

using runtime::Window;
using runtime::Windows;

/// A call on an input with one to three spatial axes. Inside, every input is a batch of images or
/// volumes; a sequence is an image of one row.
class SpatialCall {
 public:
  /// Throws unless the input has that many spatial axes, channels, and perhaps a batch axis.
  SpatialCall(std::string_view own_op, const Tensor& x, std::size_t own_rank);

  /// A parameter along each of the images' spatial axes. Throws unless each number is at least
  /// `least`, which is also what a sequence's height gets.
  Shape per_axis(std::string_view name, const Spatial& given, std::int64_t least) const;

  /// "height, width", or the like.
  std::string_view axis_names() const;

  /// The distance from the first of `count` things to the last. Throws if it is too large to add.
  std::int64_t reach(std::int64_t count, std::int64_t step) const;

  /// Sets the outputs to the number of windows that fit. Throws if none does.
  void count_outputs(Windows& windows) const;

  /// Images in the form that the input had.
  Tensor restore(const Tensor& result) const;

  const std::string_view op;
  const std::size_t rank;
  const Shape input_shape;
  const Tensor images;
};

/// The images with as much `fill` around them as the windows need, which then lie within them.
Tensor pad_for(Windows& windows, const Tensor& images, Scalar fill);

/// Where the windows' elements are in images that they lie within.
struct Patches {
  Patches(const Shape& images, const Windows& windows);

  /// The batch, the channels, the kernel's axes and then the output's.
  Shape shape;
  Layout layout;
};

/// A view of those elements. Windows overlap, so it has no derivative.
Tensor patches_of(const Tensor& images, const Windows& windows);

}  // namespace frit::ops
