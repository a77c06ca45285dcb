#pragma once

// Boxes of indices. A kernel that reads a `concat`, a `roll` or a `pad` is cut into boxes, each of
// which reads from one part. So their index arithmetic is done by the planner, and no kernel has
// any.

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "base/layout.hpp"

namespace frit::fusion {

/// A cut before that position of a box's axis.
struct Split {
  std::size_t axis;
  std::int64_t position;
};

struct Box {
  Shape start, extents;

  static Box all_of(const Shape& shape) { return {Shape::filled(shape.size(), 0), shape}; }
  /// The box in `whole` that the layout walks in row-major order, if it walks one.
  static std::optional<Box> walked_by(const Shape& shape, const Layout& layout, const Shape& whole);

  /// The same map, for indices that count from the box's start.
  Layout within(Layout layout) const;
  std::pair<Box, Box> cut(Split split) const;
  /// The rest of `whole`, with the boxes that are most nearly contiguous as large as can be.
  std::vector<Box> complement(const Shape& whole) const;
};

/// How the positions that a layout walks lie to a box.
struct Meeting {
  enum class Kind : std::uint8_t { kInside, kOutside, kPartly };
  Kind kind;
  /// If they are partly inside, a cut along one of the box's faces, if there is one.
  std::optional<Split> split{};
};

/// The layout maps `shape` to row-major positions in `whole`.
Meeting meeting_of(const Shape& shape, const Layout& layout, const Box& box, const Shape& whole);

}  // namespace frit::fusion
