#pragma once

// Affine index maps. One type describes a tensor in a buffer, a view of another tensor, and a
// kernel's path through an operand; `compose` is all that is needed to stack them.

#include <cstddef>
#include <cstdint>
#include <optional>

#include "frit/shape.hpp"

namespace frit {

/// Maps an index `i` within some shape to the position `offset + sum(i[axis] * strides[axis])`.
/// The stride of an axis of extent 1 is always 0, so equal maps compare equal.
struct Layout {
  Strides strides{};
  std::int64_t offset = 0;

  friend bool operator==(const Layout&, const Layout&) = default;
};

/// Counts through the shape in row-major order.
Layout contiguous_layout(const Shape& shape);

/// Whether the positions are consecutive in row-major order, from any offset.
bool is_contiguous(const Shape& shape, const Layout& layout);

/// Maps an index within `to` to the row-major position in `from`, which broadcasts to it.
Layout broadcast_layout(const Shape& from, const Shape& to);

/// Follows `outer`, whose positions count in row-major order through `inner_shape`, and then
/// `inner`. Gives nothing if the two together are not affine, as when a transpose is flattened.
std::optional<Layout> compose(const Shape& outer_shape, const Layout& outer,
                              const Shape& inner_shape, const Layout& inner);

/// False only if the two maps of the shape's indices are sure to share no position.
bool may_overlap(const Shape& shape, const Layout& a, const Layout& b);

/// Copies strided elements of `element_size` bytes into row-major order.
void copy_contiguous(const std::byte* source, const Shape& shape, const Strides& strides,
                     std::size_t element_size, std::byte* destination);

}  // namespace frit
