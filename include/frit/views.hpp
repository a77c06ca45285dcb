#pragma once

// The same elements seen another way. A view costs no kernel of its own.

#include <concepts>
#include <cstdint>
#include <vector>

#include "frit/index.hpp"
#include "frit/reduction.hpp"
#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// The elements in row-major order under a new shape. One extent may be -1, to be worked out.
Tensor reshape(const Tensor& x, const Shape& shape);

/// Axis `i` of the result is axis `axes[i]` of `x`.
Tensor permute_dims(const Tensor& x, const Shape& axes);

/// Moves each axis in `source` to its place in `destination`. The others keep their order.
Tensor moveaxis(const Tensor& x, const Axes& source, const Axes& destination);

/// Swaps two axes.
Tensor transpose(const Tensor& x, std::int64_t a, std::int64_t b);

/// Swaps the last two axes.
Tensor matrix_transpose(const Tensor& x);

/// Repeats `x` along new leading axes and axes of extent 1.
Tensor broadcast_to(const Tensor& x, const Shape& shape);

/// The shape that all these broadcast to.
Shape broadcast_shapes(const std::vector<Shape>& shapes);

/// Each tensor, broadcast to the shape of all.
std::vector<Tensor> broadcast_arrays(const std::vector<Tensor>& tensors);

/// Whether `meshgrid`'s first tensor runs along the columns, as x does, or down the rows.
enum class Indexing : std::uint8_t { kXy, kIj };

/// The options of `meshgrid`.
struct MeshgridOptions {
  Indexing indexing = Indexing::kXy;
};

/// From tensors with one axis each, the coordinates of all points of their grid.
std::vector<Tensor> meshgrid(const std::vector<Tensor>& tensors,
                             const MeshgridOptions& options = {});

/// The options of `expand_dims`, `squeeze`, `flip` and `roll`.
struct AxisOptions {
  Axes axis{};
};

/// Inserts axes of extent 1 at the given positions of the result; by default, one in front.
Tensor expand_dims(const Tensor& x, const AxisOptions& options = {});
/// `expand_dims` at one position.
template <std::integral T>
Tensor expand_dims(const Tensor& x, T axis) {
  return expand_dims(x, AxisOptions{axis});
}

/// Drops the given axes, which must have extent 1; by default, all that have.
Tensor squeeze(const Tensor& x, const AxisOptions& options = {});
/// `squeeze` of one axis.
template <std::integral T>
Tensor squeeze(const Tensor& x, T axis) {
  return squeeze(x, AxisOptions{axis});
}

/// Reverses the given axes; by default, all.
Tensor flip(const Tensor& x, const AxisOptions& options = {});

/// The options of `split` and `unstack`.
struct SplitOptions {
  std::int64_t axis = 0;
};

namespace detail {
/// What `split` calls for a number of sections.
std::vector<Tensor> split_evenly(const Tensor& x, std::int64_t count, const SplitOptions& options);
}  // namespace detail

/// The slices before, between and after the given positions: `split(x, {2, 5})` is Python's
/// `x[:2], x[2:5], x[5:]`.
std::vector<Tensor> split(const Tensor& x, const Shape& positions,
                          const SplitOptions& options = {});
/// So many slices of one length: `split(x, 3)`.
template <std::integral T>
std::vector<Tensor> split(const Tensor& x, T sections, const SplitOptions& options = {}) {
  return detail::split_evenly(x, static_cast<std::int64_t>(sections), options);
}

/// The slices at each position along an axis, which they lack. It undoes `stack`.
std::vector<Tensor> unstack(const Tensor& x, const SplitOptions& options = {});

/// `length` positions along `axis`, from `start`.
Tensor narrow(const Tensor& x, std::int64_t axis, std::int64_t start, std::int64_t length);

}  // namespace frit
#pragma GCC visibility pop
