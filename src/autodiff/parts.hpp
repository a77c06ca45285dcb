#pragma once

// The gradient of `x[i]` is a small part among zeros. While such a tensor is pending, the part can
// be found in its graph, and used without the zeros ever being written.

#include <cstddef>
#include <optional>

#include "base/layout.hpp"
#include "base/shape.hpp"
#include "frit/tensor.hpp"

namespace frit::autodiff {

/// The row-major positions that a layout maps to.
struct Region {
  Shape shape;
  Layout layout;

  static Region nowhere() { return {{0}, {{0}}}; }
  std::int64_t size() const { return element_count(shape); }
  /// False may also mean that it is hard to tell.
  bool is_apart_from(const Region& other) const;

  friend bool operator==(const Region&, const Region&) = default;
};

/// A tensor that is +0 outside a region. Its members have no history.
struct Part {
  Region region;
  /// What the region holds. With an index, it holds these added to zeros along the axis instead.
  Tensor values{};
  Tensor index{};
  std::size_t axis = 0;
};

/// Gives nothing unless the part is small.
std::optional<Part> find_part(const Tensor& x);

/// Whether `x` is pending, and only reshapes `origin` or writes +0 into it.
bool only_clears(const Tensor& x, const Tensor& origin);

/// Whether `x` is pending, and is `origin` with +0 written to a small part.
bool clears_a_part(const Tensor& x, const Tensor& origin);

/// Such an `x` again, with its history, but computed after `read`, which has the part's shape.
Tensor cleared_after(const Tensor& x, const Tensor& read);

}  // namespace frit::autodiff
