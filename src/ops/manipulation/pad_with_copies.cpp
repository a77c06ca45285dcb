// Such padding is a gather along each axis. But a CPU gathers along the last axis one element at a
// time, so long rows are put together from views instead: the tensor, its edges and its corners.
// Many small images share one table of positions, and so take one gather.

#include "ops/manipulation/pad_with_copies.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/views.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/shared.hpp"
#include "tensor/history.hpp"

namespace frit::ops {
namespace {

using Sides = std::pair<std::int64_t, std::int64_t>;

/// For each position along the padded axis, the one in `x` that it copies.
Tensor sources_along(const Tensor& like, std::size_t axis, std::int64_t extent, Sides sides,
                     PadMode mode) {
  const Tensor position =
      positions_along(like, axis, sides.first + extent + sides.second) - sides.first;
  if (mode == PadMode::kEdge || extent == 1) return clip(position, 0, extent - 1);
  if (mode == PadMode::kWrap) return position % extent;
  const bool repeats_ends = mode == PadMode::kSymmetric;
  const std::int64_t period = repeats_ends ? 2 * extent : 2 * extent - 2;
  const Tensor phase = position % period;
  return minimum(phase, (repeats_ends ? period - 1 : period) - phase);
}

/// So many positions from `target` on copy those from `source` on, `step` apart.
struct Stretch {
  std::int64_t count, target, source, step;
};

/// The axis itself, and then its two sides, which must be narrower than it.
std::array<Stretch, 3> stretches_of(std::int64_t extent, Sides sides, PadMode mode) {
  const std::int64_t before = sides.first;
  const auto with = [&](std::int64_t first, std::int64_t second, std::int64_t step) {
    return std::array<Stretch, 3>{{{extent, before, 0, 1},
                                   {before, 0, first, step},
                                   {sides.second, before + extent, second, step}}};
  };
  if (mode == PadMode::kEdge) return with(0, extent - 1, 0);
  if (mode == PadMode::kWrap) return with(extent - before, 0, 1);
  return mode == PadMode::kSymmetric ? with(before - 1, extent - 1, -1)
                                     : with(before, extent - 2, -1);
}

/// A view of `x`, and its place in the result.
struct Patch {
  Shape shape{};
  Layout source{}, target{};
};

/// Gives nothing where gathering is better.
std::optional<std::vector<Patch>> patches_of(const Tensor& x, const Shape& shape,
                                             std::span<const Sides> widths, PadMode mode) {
  constexpr std::int64_t kLeastPerPatch = 1024, kMostPatches = 27;
  const Strides from = contiguous_layout(x.shape()).strides, to = contiguous_layout(shape).strides;
  std::vector<Patch> patches(1);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t extent = x.shape()[axis];
    if (std::max(widths[axis].first, widths[axis].second) >= extent) return std::nullopt;
    const std::vector<Patch> outer = std::exchange(patches, {});
    for (const auto& [count, target, source, step] : stretches_of(extent, widths[axis], mode)) {
      if (count == 0) continue;
      for (Patch patch : outer) {
        patch.shape.push_back(count);
        patch.source.strides.push_back(count > 1 ? step * from[axis] : 0);
        patch.target.strides.push_back(count > 1 ? to[axis] : 0);
        patch.source.offset += source * from[axis];
        patch.target.offset += target * to[axis];
        patches.push_back(std::move(patch));
      }
    }
    if (std::ssize(patches) > std::min(x.size() / kLeastPerPatch, kMostPatches))
      return std::nullopt;
  }
  return patches;
}

Tensor from_patches(const Tensor& x, const Shape& shape, const std::vector<Patch>& patches) {
  Tensor whole;
  for (const auto& [own, source, target] : patches) {
    const Tensor part = extract(x, own, source);
    whole = whole.defined()
                ? overwrite(whole, part, target)
                : tensor::wrap(graph::make_first_part(shape, tensor::node_of(part), target));
  }
  return whole;
}

Tensor by_gathers(Tensor x, std::span<const Sides> widths, PadMode mode) {
  for (std::size_t axis = 0; axis < widths.size(); ++axis) {
    if (widths[axis] != Sides())
      x = gather_along(x, sources_along(x, axis, x.shape()[axis], widths[axis], mode), axis);
  }
  return x;
}

/// The reverse derivative of `by_gathers`.
Tensor folded_back(Tensor cotangent, const Shape& own, std::span<const Sides> widths,
                   PadMode mode) {
  for (std::size_t axis = own.size(); axis-- > 0;) {
    if (widths[axis] == Sides()) continue;
    const Tensor start = zeros(with_extent(cotangent.shape(), axis, own[axis]),
                               {cotangent.dtype(), cotangent.device()});
    cotangent = scatter_add_along(start, sources_along(start, axis, own[axis], widths[axis], mode),
                                  cotangent, axis);
  }
  return cotangent;
}

/// Gives nothing unless there are many images, with short rows.
Tensor by_one_gather(const Tensor& x, const Shape& shape, std::span<const Sides> widths,
                     PadMode mode) {
  constexpr std::int64_t kLongRow = 80, kFewImages = 8;
  const auto is_padded = [](const Sides& sides) { return sides != Sides(); };
  const std::size_t outer = std::ranges::find_if(widths, is_padded) - widths.begin();
  const std::int64_t images = element_count(select_axes(shape, first_axes(outer)));
  if (shape.back() >= kLongRow || images < kFewImages) return {};
  const Tensor places = by_gathers(positions_in(x, replace_axes(x.shape(), 0, outer, {})),
                                   widths.subspan(outer), mode);
  return reshape(take_along(reshape(x, {images, -1}), reshape(places, {-1}), 1), shape);
}

}  // namespace

Tensor pad_with_copies(const Tensor& x, const Shape& shape, std::span<const Sides> widths,
                       PadMode mode) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (x.shape()[axis] > 0 || shape[axis] == 0) continue;
    fail<ValueError>("pad: axis {} of shape {} has no element to repeat. Pad it with a constant.",
                     axis, x.shape());
  }
  if (!tensor::node_of(x).device.is_host() || widths.back() == Sides() || x.size() == 0)
    return by_gathers(x, widths, mode);
  Tensor padded = by_one_gather(tensor::detached(x), shape, widths, mode);
  if (!padded.defined()) {
    const auto patches = patches_of(x, shape, widths, mode);
    if (!patches) return by_gathers(x, widths, mode);
    padded = from_patches(tensor::detached(x), shape, *patches);
  }
  return tensor::recorded_linear(std::move(padded), x,
                                 [sides = std::vector(widths.begin(), widths.end()), mode](
                                     const Tensor& cotangent, const Shape& own) {
                                   return folded_back(cotangent, own, sides, mode);
                                 });
}

}  // namespace frit::ops
