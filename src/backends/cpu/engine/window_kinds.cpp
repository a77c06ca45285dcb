#include "backends/cpu/engine/window_kinds.hpp"

#include <algorithm>

#include "base/shape.hpp"

namespace frit::cpu {
namespace {

using runtime::Window;

void find_segments(const Images& images, const Panels& filters, WindowKinds::Kind& kind) {
  const auto& [depth, height, width] = kind.taps;
  const auto distance = [&](std::size_t axis, std::int64_t tap) {
    return (tap - kind.taps[axis].begin) * images.windows[axis].dilation * images.strides[axis + 1];
  };
  const std::int64_t at_once = images.joins_taps() ? width.end - width.begin : 1,
                     step = images.term_step();
  for (std::int64_t z = depth.begin; z < depth.end; ++z) {
    for (std::int64_t y = height.begin; y < height.end; ++y) {
      for (std::int64_t x = width.begin; x < width.end; x += at_once) {
        const std::int64_t tap = (z * images.windows[1].kernel + y) * images.windows[2].kernel + x;
        const std::int64_t left = distance(0, z) + distance(1, y) + distance(2, x);
        const std::int64_t first = tap * images.inputs, end = first + at_once * images.inputs;
        for (std::int64_t k = first, length = 0; k < end; k += length) {
          length = std::min(end - k, kBlock - k % kBlock);
          kind.segments.push_back({left + (k - first) * step, filters.offset_of(k), length});
          kind.blocks.push_back(k / kBlock);
        }
      }
    }
  }
}

}  // namespace

WindowKinds::Taps::Taps(const Window& window, std::int64_t position) : end(window.kernel) {
  const std::int64_t start = window.place_of(position, 0);
  if (start < 0) begin = divide_up(-start, window.dilation);
  if (window.place_of(position, end - 1) >= window.input)
    end = divide_up(std::max<std::int64_t>(window.input - start, 0), window.dilation);
  if (begin >= end) begin = end = 0;
}

void WindowKinds::find(const Images& images, const Panels& filters, std::int64_t first,
                       std::int64_t count) {
  count_ = 0;
  const Window& along = images.windows[2];
  // Only windows up to this one lie wholly before the right edge.
  const std::int64_t room = along.input - 1 - along.place_of(0, along.kernel - 1);
  const std::int64_t last_inside = room < 0 ? -1 : room / along.stride;
  Images::Pixel pixel = images.pixel_at(first);
  for (std::int64_t row = 0, run = 0; row < count; row += run, images.advance(pixel, run)) {
    std::array<Taps, 3> taps;
    std::int64_t input = pixel[0] * images.strides[0];
    for (std::size_t axis = 0; axis < 3; ++axis)
      taps[axis] = Taps(images.windows[axis], pixel[axis + 1]);
    const bool is_blank = std::ranges::count(taps, Taps()) > 0;
    for (std::size_t axis = 0; axis < 3 && !is_blank; ++axis)
      input += images.windows[axis].place_of(pixel[axis + 1], taps[axis].begin) *
               images.strides[axis + 1];
    const bool is_inside = taps[2].end - taps[2].begin == along.kernel;
    run = is_inside ? std::min({last_inside + 1, along.output, pixel[3] + count - row}) - pixel[3]
                    : 1;
    std::vector<Member>& members = kind_for(images, filters, taps).members;
    const std::int64_t step = is_blank || run == 1 ? 0 : along.stride * images.strides[3];
    for (std::int64_t i = 0; i < run; ++i) members.push_back({input + i * step, row + i});
  }
}

WindowKinds::Kind& WindowKinds::kind_for(const Images& images, const Panels& filters,
                                         const std::array<Taps, 3>& taps) {
  for (std::size_t i = count_; i-- > 0;) {
    if (kinds_[i].taps == taps) return kinds_[i];
  }
  if (count_ == kinds_.size()) kinds_.emplace_back();
  Kind& kind = kinds_[count_++];
  kind.taps = taps;
  kind.members.clear();
  kind.segments.clear();
  kind.blocks.clear();
  find_segments(images, filters, kind);
  return kind;
}

const std::byte* WindowKinds::readable(const Images& images) {
  if (!is_half(images.stored)) return images.data;
  const std::int64_t step = images.term_step();
  const std::int64_t other_groups = images.strides[3] - images.inputs * images.kernels.size;
  covered_.clear();
  for (const Kind& kind : kinds()) {
    for (const Segment& segment : kind.segments) {
      const std::int64_t length = (segment.length - 1) * step + images.kernels.size + other_groups;
      covered_.emplace_back(kind.members.front().input + segment.left,
                            kind.members.back().input + segment.left + length);
    }
  }
  if (covered_.empty()) return images.data;
  std::ranges::sort(covered_);
  const std::int64_t first = covered_[0].first;
  const std::int64_t last = std::ranges::max(covered_, {}, &Range::second).second;
  std::byte* const copy = widened_.reserve(last - first);
  for (std::int64_t done = first; const auto& [begin, end] : covered_) {
    done = std::max(done, begin);
    if (done < end) images.read(done, 0, 1, end - done, {copy + (done - first), 0});
    done = std::max(done, end);
  }
  for (Kind& kind : std::span(kinds_).first(count_)) {
    for (Member& member : kind.members) member.input -= kind.segments.empty() ? 0 : first;
  }
  return copy;
}

}  // namespace frit::cpu
