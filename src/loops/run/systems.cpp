#include "loops/run/systems.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <tuple>
#include <utility>

#include "kernel/terms.hpp"

namespace frit::loops {
namespace {

/// Fewer systems would leave most of a vector empty, and are better unrolled as one.
constexpr std::int64_t kFewestLanes = 8;

/// The lowest and the highest position.
std::pair<std::int64_t, std::int64_t> span_of(const Shape& shape, const Layout& layout) {
  std::pair span{layout.offset, layout.offset};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t reach = layout.strides[axis] * (shape[axis] - 1);
    (reach < 0 ? span.first : span.second) += reach;
  }
  return span;
}

/// The part's row-major position that the layout maps to this one, if there is one. As in any
/// slice, each of its strides must pass all that the smaller ones reach.
std::int64_t invert(std::int64_t position, const Shape& part, const Layout& layout) {
  std::vector<std::size_t> axes(part.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, {}, [&](std::size_t axis) { return -std::abs(layout.strides[axis]); });
  const Strides own = contiguous_layout(part).strides;
  std::int64_t rest = std::max<std::int64_t>(position - span_of(part, layout).first, 0), found = 0;
  for (const std::size_t axis : axes) {
    const std::int64_t stride = layout.strides[axis], last = part[axis] - 1;
    if (stride == 0) break;
    const std::int64_t steps = std::min(rest / std::abs(stride), last);
    rest -= steps * std::abs(stride);
    found += (stride > 0 ? steps : last - steps) * own[axis];
  }
  return found;
}

}  // namespace

std::vector<Shape> grids_to_try(const Loop& loop) {
  std::vector<Shape> grids{{1}};
  const auto add = [&](const Shape& grid) {
    if (std::ranges::count(grids, grid) == 0) grids.push_back(grid);
  };
  for (const Ref<graph::Node>& result : loop.body.results) {
    Shape leading;
    for (const std::int64_t extent : result->shape) {
      if (extent == 1) continue;
      leading.push_back(extent);
      add({element_count(leading)});
      add(leading);
    }
  }
  std::ranges::stable_sort(grids, {}, [](const Shape& grid) {
    const std::int64_t systems = element_count(grid);
    return std::tuple(grid.back() < kFewestLanes, systems > 1, -systems, grid.size());
  });
  return grids;
}

Share::Share(const Shape& grid, const Shape& shape)
    : strides(Strides::filled(grid.size(), 0)), count(element_count(shape)) {
  const auto* next = shape.begin();
  for (std::size_t axis = 0; axis < grid.size() && grid[axis] > 1; ++axis) {
    std::int64_t merged = 1;
    while (merged < grid[axis] && next != shape.end()) merged *= *next++;
    if (merged != grid[axis]) return;
    strides[axis] = count /= merged;
  }
}

std::optional<Layout> find_in_part(const Shape& grid, const Layout& at, const Shape& part,
                                   const Layout& layout) {
  Layout found{at.strides, invert(at.offset, part, layout)};
  for (std::int64_t& stride : found.strides)
    stride = invert(at.offset + stride, part, layout) - found.offset;
  const auto [lowest, highest] = span_of(grid, found);
  const bool is_right =
      lowest >= 0 && highest < element_count(part) && compose(grid, found, part, layout) == at;
  return is_right ? std::optional(found) : std::nullopt;
}

// Either the two lie apart, or they differ modulo the step from one system to the next.
bool misses_part(const Shape& grid, const Layout& at, const Shape& part, const Layout& layout) {
  constexpr std::int64_t kMostToCompare = 1024;
  const auto wanted = span_of(grid, at), covered = span_of(part, layout);
  if (wanted.second < covered.first || covered.second < wanted.first) return true;
  std::int64_t period = 0;
  for (const std::int64_t stride : at.strides) period = std::gcd(period, stride);
  const auto is_multiple = [&](std::int64_t n) { return (period == 0 ? n : n % period) == 0; };
  Shape distinct = part;
  for (std::size_t axis = 0; axis < part.size(); ++axis) {
    if (is_multiple(layout.strides[axis])) distinct[axis] = 1;
  }
  return element_count(distinct) <= kMostToCompare &&
         std::ranges::none_of(kernel::positions(distinct, layout), [&](std::size_t position) {
           return is_multiple(static_cast<std::int64_t>(position) - at.offset);
         });
}

}  // namespace frit::loops
