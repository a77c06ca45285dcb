// A long scan is cut into blocks, so that many threads can share it and rounding errors stay small.
// Each block is scanned by itself, then the blocks' totals are, in the same way, and last each
// block but the first is combined with the total of all before it.

#include "frit/creation.hpp"
#include "frit/views.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/shared.hpp"

namespace frit::ops {
namespace {

using tensor::node_of;

/// Not a power of two, at which neighbouring blocks would map to the same cache sets.
constexpr std::int64_t kBlock = 240;

}  // namespace

Tensor scan(const Tensor& x, std::size_t axis, const graph::Formula& combine) {
  const Shape& shape = x.shape();
  const std::int64_t length = shape[axis];
  if (length <= 2 * kBlock || x.size() == 0)
    return tensor::wrap(graph::make_scan(node_of(x), axis, combine));

  const std::int64_t before = element_count(select_axes(shape, first_axes(axis)));
  const std::int64_t after = x.size() / before / length;
  const std::int64_t blocks = divide_up(length, kBlock);
  const Shape padded = with_extent(shape, axis, blocks * kBlock);
  // Whatever lies past the end reaches only the last total, which nothing uses.
  const Tensor whole =
      tensor::wrap(graph::make_first_part(padded, node_of(x), contiguous_layout(padded)));
  const Tensor own = scan(reshape(whole, {before, blocks, kBlock, after}), 2, combine);
  const Tensor totals = scan(own[{Slice{}, Slice{.stop = -1}, Slice{.start = -1}}], 1, combine);

  const Tensor block = reshape(arange(blocks, {.device = x.device()}), {1, blocks, 1, 1});
  const Tensor earlier = gather_along(totals, maximum(block - 1, 0), 1);
  const Tensor joined = apply_formula(combine, x.dtype(), own.shape(), earlier, own);
  return narrow(reshape(where(block == 0, own, joined), padded), static_cast<std::int64_t>(axis), 0,
                length);
}

}  // namespace frit::ops
