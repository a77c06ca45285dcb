#include <algorithm>

#include "frit/elementwise.hpp"
#include "frit/linalg.hpp"
#include "frit/matrices.hpp"
#include "frit/reduction.hpp"
#include "frit/views.hpp"
#include "ops/linalg/operands.hpp"
#include "ops/shared.hpp"

namespace frit {

Tensor dot(const Tensor& a, const Tensor& b) {
  const DType dtype = ops::bilinear_dtype("dot", a, b);
  if (a.ndim() == 0 || b.ndim() == 0) return a * b;
  const std::int64_t axis = std::max<std::int64_t>(b.ndim() - 2, 0);
  if (a.shape().back() != b.shape()[axis]) {
    fail<ValueError>("dot: shapes {} and {} do not fit: {} != {}.", a.shape(), b.shape(),
                     a.shape().back(), b.shape()[axis]);
  }
  if (a.ndim() == 1 && b.ndim() == 1) {
    // A sum fuses with its neighbours, and works on a kernel's lines too.
    const DType wide = widened(dtype);
    return astype(sum(astype(a, wide) * astype(b, wide), {.dtype = wide}), dtype);
  }
  return b.ndim() <= 2 ? matmul(a, b) : tensordot(a, b, {.axes = {Shape{-1}, Shape{axis}}});
}

Tensor outer(const Tensor& a, const Tensor& b) {
  ops::check_same_device("outer", a, b);
  return reshape(a, {a.size(), 1}) * reshape(b, {1, b.size()});
}

Tensor kron(const Tensor& a, const Tensor& b) {
  ops::check_same_device("kron", a, b);
  const auto extent_from_end = [](const Tensor& x, std::int64_t place) {
    return place <= x.ndim() ? x.shape()[x.ndim() - place] : 1;
  };
  // Each axis of the result is one that counts the blocks, and one within a block.
  Shape blocks, within, joined;
  for (std::int64_t place = std::max(a.ndim(), b.ndim()); place > 0; --place) {
    const std::int64_t count = extent_from_end(a, place), extent = extent_from_end(b, place);
    check_shape("kron", {count, extent});
    blocks = replace_axes(blocks, blocks.size(), 0, {count, 1});
    within = replace_axes(within, within.size(), 0, {1, extent});
    joined.push_back(count * extent);
  }
  return reshape(reshape(a, blocks) * reshape(b, within), joined);
}

}  // namespace frit
