// A long scan is cut into blocks, so that many threads can share it and rounding errors stay small.
// Each block is scanned by itself, then the blocks' totals are, in the same way, and last each
// block but the first is combined with the total of all before it.

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/views.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/shared.hpp"
#include "tensor/history.hpp"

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
  const std::int64_t blocks = length / kBlock, in_blocks = blocks * kBlock;
  const auto scan_part = [&](std::int64_t start, std::int64_t count, std::int64_t extent) {
    const Tensor part =
        narrow(tensor::detached(x), static_cast<std::int64_t>(axis), start, count * extent);
    return scan(reshape(part, {before, count, extent, after}), 2, combine);
  };
  const Tensor own = scan_part(0, blocks, kBlock);
  const Slice all_but_last{.stop = divide_up(length, kBlock) - 1};
  const Tensor totals = scan(own[{Slice{}, all_but_last, Slice{.start = -1}}], 1, combine);
  const auto join = [&](const Tensor& earlier, const Tensor& later) {
    return apply_formula(combine, x.dtype(), later.shape(), earlier, later);
  };

  const Tensor block = reshape(arange(blocks, {.device = x.device()}), {1, blocks, 1, 1});
  const Tensor joined = join(gather_along(totals, maximum(block - 1, 0), 1), own);
  const Tensor most = where(block == 0, own, joined);
  if (in_blocks == length) return reshape(most, shape);
  const Tensor rest =
      join(narrow(totals, 1, blocks - 1, 1), scan_part(in_blocks, 1, length - in_blocks));
  // Each part keeps its axis of blocks, so that it is computed straight into its place.
  const auto place_of = [&](const Tensor& part, std::int64_t start) {
    Layout layout{{length * after, kBlock * after, after, 1}, start * after};
    for (std::size_t each = 0; each < 4; ++each)
      layout.strides[each] *= part.shape()[each] == 1 ? 0 : 1;
    return layout;
  };
  const Tensor whole =
      tensor::wrap(graph::make_first_part(shape, node_of(most), place_of(most, 0)));
  return overwrite(whole, rest, place_of(rest, in_blocks));
}

}  // namespace frit::ops
