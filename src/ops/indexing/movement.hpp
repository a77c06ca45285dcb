#pragma once

// The operations that move elements about, on which the public ones are built. They check nothing.
// Unless said otherwise, they have derivatives of every order.

#include <cstddef>
#include <string_view>

#include "base/layout.hpp"
#include "frit/tensor.hpp"
#include "graph/formula.hpp"

namespace frit::ops {

/// Where a part lies in the whole, if it begins at `start` along the axis and at 0 along the
/// others.
Layout layout_of_part(const Shape& part, const Shape& whole, std::size_t axis = 0,
                      std::int64_t start = 0);

/// A view of the elements at the row-major positions that the layout maps to, none of them twice.
Tensor extract(const Tensor& x, const Shape& shape, const Layout& layout);

/// `base` with `part` at the positions that `extract` would take it from. With `joins`, readers may
/// look through it, so the base should be cheap to compute.
Tensor overwrite(const Tensor& base, const Tensor& part, const Layout& layout, bool joins = false);

/// Whether so many elements are worth handling apart from the whole.
constexpr bool is_small_part(std::int64_t part, std::int64_t whole) {
  return whole > 256 && part <= whole / 8;
}

/// Elements that were read from `whole`. If they are few, a step of their own copies them, so that
/// `whole` can then be updated in place, however late they are used.
Tensor copied_out(const Tensor& part, const Tensor& whole);

/// Zeros like `x` that depend on it, so that whatever computes them computes `x` first. If `x` was
/// copied out of a tensor and they are written into that, no old version is left for `x` to read.
Tensor zeros_after(const Tensor& x);
const graph::Formula& zero_after();

/// A user's integer indices into an axis of that extent, as int64 from 0 up. One out of range is an
/// `IndexError`: now if they are already computed on the CPU, and else when they are evaluated.
Tensor checked_indices(std::string_view op, const Tensor& indices, std::int64_t extent);

/// Whether one line along the axis may name a position twice.
enum class Repeats : bool { kNever, kMay };

/// `result[i, j, k] = x[i, index[i, j, k], k]`, for axis 1. Both have one rank, and their other
/// axes broadcast. The indices are int64 and in range. It fuses with its index and with its users.
Tensor gather_along(const Tensor& x, const Tensor& index, std::size_t axis,
                    Repeats repeats = Repeats::kMay);

/// The slices that such indices name. Their axes take the place of the one indexed.
Tensor take_along(const Tensor& x, const Tensor& indices, std::size_t axis,
                  Repeats repeats = Repeats::kMay);

/// `base` after `base[i, index[i, j, k], k] = source[i, j, k]` for each j in turn. The source has
/// the base's dtype and other extents, and the index broadcasts to it as for `gather_along`.
Tensor scatter_along(const Tensor& base, const Tensor& index, const Tensor& source,
                     std::size_t axis, Repeats repeats = Repeats::kMay);

/// The same with `+=`.
Tensor scatter_add_along(const Tensor& base, const Tensor& index, const Tensor& source,
                         std::size_t axis, Repeats repeats = Repeats::kMay);

/// `scatter_along` or `scatter_add_along`.
using Scatter = decltype(&scatter_along);

/// The reverse of `take_along`. The source has the shape of its result.
Tensor put_along(Scatter scatter, const Tensor& base, const Tensor& indices, const Tensor& source,
                 std::size_t axis, Repeats repeats = Repeats::kMay);

/// The row-major int64 positions of the elements that are not zero. It evaluates `x`.
Tensor nonzero_positions(const Tensor& x);

/// Each element combined with all before it along the axis, by `add` or `multiply`, in an order
/// that the axis's length alone fixes. It has no derivative.
Tensor scan(const Tensor& x, std::size_t axis, const graph::Formula& combine);

const graph::Formula& addition();
const graph::Formula& multiplication();

}  // namespace frit::ops
