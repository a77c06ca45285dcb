#include "base/layout.hpp"

#include <algorithm>
#include <cstring>
#include <functional>
#include <span>

#include "base/shape.hpp"
#include "base/small_vector.hpp"

namespace frit {
namespace {

struct MergedAxes {
  Shape extents;
  Strides strides;
};

/// The same map with as many axes merged as possible.
MergedAxes merge_axes(const Shape& shape, const Strides& strides) {
  MergedAxes runs;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (!runs.extents.empty() && runs.strides.back() == strides[axis] * shape[axis]) {
      runs.extents.back() *= shape[axis];
      runs.strides.back() = strides[axis];
    } else {
      runs.extents.push_back(shape[axis]);
      runs.strides.push_back(strides[axis]);
    }
  }
  return runs;
}

/// The index that has this row-major position.
Shape unravel(std::int64_t position, const Shape& shape) {
  Shape index = shape;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return index;
}

/// Any multiple of the stride from 0 up to so many times.
struct Multiples {
  std::int64_t stride, most;
};

/// Whether the terms, largest stride first, can add up to the total. It gives up and says so when
/// its `tries` run out, since the problem is NP-hard in general.
bool may_add_up(std::span<const Multiples> terms, std::int64_t total, int& tries) {
  if (terms.empty()) return total == 0;
  std::int64_t rest = 0;
  for (const auto& [stride, most] : terms.subspan(1)) rest += stride * most;
  const auto [stride, most] = terms[0];
  for (std::int64_t times = std::min(total / stride, most);
       total >= 0 && times >= 0 && total - times * stride <= rest; --times) {
    --tries;
    if (tries < 0 || may_add_up(terms.subspan(1), total - times * stride, tries)) return true;
  }
  return false;
}

template <std::size_t kSize>
void copy_row(const std::byte* source, std::int64_t stride, std::int64_t count,
              std::byte* destination) {
  constexpr auto kStep = static_cast<std::int64_t>(kSize);
  for (std::int64_t i = 0; i < count; ++i) {
    std::memcpy(destination + i * kStep, source + i * stride * kStep, kSize);
  }
}

}  // namespace

Layout contiguous_layout(const Shape& shape) {
  Layout layout{.strides = shape};
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    layout.strides[axis] = shape[axis] == 1 ? 0 : stride;
    stride *= shape[axis];
  }
  return layout;
}

bool is_contiguous(const Shape& shape, const Layout& layout) {
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1 && layout.strides[axis] != stride) return false;
    stride *= shape[axis];
  }
  return true;
}

Layout broadcast_layout(const Shape& from, const Shape& to) {
  Layout layout{.strides = Strides::filled(to.size() - from.size(), 0)};
  for (const std::int64_t stride : contiguous_layout(from).strides)
    layout.strides.push_back(stride);
  return layout;
}

// A step along an outer axis moves the inner index by a fixed amount unless an inner axis wraps. So
// measure the first step along each, and check that all corners stay inside the inner shape.
std::optional<Layout> compose(const Shape& outer_shape, const Layout& outer,
                              const Shape& inner_shape, const Layout& inner) {
  const MergedAxes runs = merge_axes(inner_shape, inner.strides);
  const Shape origin = unravel(outer.offset, runs.extents);
  Shape lowest = origin;
  Shape highest = origin;
  Layout result{.strides = Strides::filled(outer_shape.size(), 0), .offset = inner.offset};
  for (std::size_t run = 0; run < origin.size(); ++run) {
    result.offset += origin[run] * runs.strides[run];
  }
  for (std::size_t axis = 0; axis < outer_shape.size(); ++axis) {
    if (outer.strides[axis] == 0) continue;
    const Shape next = unravel(outer.offset + outer.strides[axis], runs.extents);
    for (std::size_t run = 0; run < origin.size(); ++run) {
      const std::int64_t step = next[run] - origin[run];
      std::int64_t reach = 0;
      if (__builtin_mul_overflow(step, outer_shape[axis] - 1, &reach)) return std::nullopt;
      if (reach <= -runs.extents[run] || reach >= runs.extents[run]) return std::nullopt;
      (step < 0 ? lowest : highest)[run] += reach;
      if (lowest[run] < 0 || highest[run] >= runs.extents[run]) return std::nullopt;
      result.strides[axis] += step * runs.strides[run];
    }
  }
  return result;
}

bool may_overlap(const Shape& shape, const Layout& a, const Layout& b) {
  SmallVector<Multiples, 4> terms;
  std::int64_t total = b.offset - a.offset;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    for (const std::int64_t stride : {a.strides[axis], -b.strides[axis]}) {
      if (stride == 0) continue;
      if (stride < 0) total -= stride * (shape[axis] - 1);  // Count from the other end.
      auto* const same = std::ranges::find(terms, std::abs(stride), &Multiples::stride);
      same == terms.end() ? terms.push_back({std::abs(stride), shape[axis] - 1})
                          : void(same->most += shape[axis] - 1);
    }
  }
  std::ranges::sort(terms, std::greater(), &Multiples::stride);
  int tries = 32;
  return may_add_up(terms, total, tries);
}

void copy_contiguous(const std::byte* source, const Shape& shape, const Strides& strides,
                     std::size_t element_size, std::byte* destination) {
  const std::int64_t count = element_count(shape);
  if (count == 0) return;
  const MergedAxes runs = merge_axes(shape, strides);
  const std::int64_t length = runs.extents.empty() ? 1 : runs.extents.back();
  const std::int64_t stride = runs.extents.empty() ? 1 : runs.strides.back();
  const auto size = static_cast<std::int64_t>(element_size);
  const auto copy_strided = size == 1   ? copy_row<1>
                            : size == 2 ? copy_row<2>
                            : size == 4 ? copy_row<4>
                            : size == 8 ? copy_row<8>
                                        : copy_row<16>;
  for (std::int64_t first = 0; first < count; first += length) {
    const Shape index = unravel(first, runs.extents);
    const std::byte* row = source;
    for (std::size_t run = 0; run < index.size(); ++run)
      row += index[run] * runs.strides[run] * size;
    if (stride == 1) {
      std::memcpy(destination + first * size, row, static_cast<std::size_t>(length * size));
    } else {
      copy_strided(row, stride, length, destination + first * size);
    }
  }
}

}  // namespace frit
