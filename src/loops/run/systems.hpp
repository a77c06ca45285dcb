#pragma once

// A loop's kernel runs a grid of independent systems, one on each thread. A layout over that grid
// names one element of a tensor for each system, by its row-major position.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "loops/loop.hpp"

namespace frit::loops {

/// The grids that the loop's shapes suggest, best first. A single system is the grid (1,).
std::vector<Shape> grids_to_try(const Loop& loop);

/// The consecutive elements of a tensor that are each system's own.
struct Share {
  Strides strides;
  std::int64_t count;

  /// The tensor's first axes are the grid's, as far as they agree. Along the grid's other axes,
  /// systems have the same elements.
  Share(const Shape& grid, const Shape& shape);

  Layout element(std::int64_t number) const { return {strides, number}; }
  bool holds(const Layout& at) const {
    return at.strides == strides && at.offset >= 0 && at.offset < count;
  }
};

/// For a part that lies in a whole by that layout: where the whole's elements `at` are in the part,
/// if it has all of them.
std::optional<Layout> find_in_part(const Shape& grid, const Layout& at, const Shape& part,
                                   const Layout& layout);
/// Whether it is sure that the part has none of them.
bool misses_part(const Shape& grid, const Layout& at, const Shape& part, const Layout& layout);

}  // namespace frit::loops
