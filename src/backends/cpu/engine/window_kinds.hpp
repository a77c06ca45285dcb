#pragma once

// Tiles read their windows where they lie. Pixels whose windows have the same taps inside the image
// share tiles, which leave out the other taps: a product with the padding changes no sum.

#include <array>
#include <span>
#include <utility>
#include <vector>

#include "backends/cpu/engine/convolution.hpp"
#include "runtime/scratch.hpp"

namespace frit::cpu {

/// The windows of a range of pixels, by kind.
class WindowKinds {
 public:
  /// Along one axis, the taps of a window that lie inside the image.
  struct Taps {
    Taps() = default;
    Taps(const runtime::Window& window, std::int64_t position);
    friend bool operator==(const Taps&, const Taps&) = default;

    std::int64_t begin = 0, end = 0;
  };
  /// The offset of its first tap inside the image, and its row of the piece.
  struct Member {
    std::int64_t input, row;
  };
  struct Kind {
    std::array<Taps, 3> taps;
    std::vector<Member> members;
    std::vector<Segment> segments;
    /// The block of K that each segment lies in.
    std::vector<std::int64_t> blocks;
  };

  void find(const Images& images, const Panels& filters, std::int64_t first, std::int64_t count);
  std::span<const Kind> kinds() const { return std::span(kinds_).first(count_); }

  /// What the members' offsets count from. Of half-precision images, this widens just what the
  /// windows cover, and moves the members there.
  const std::byte* readable(const Images& images);

 private:
  using Range = std::pair<std::int64_t, std::int64_t>;

  Kind& kind_for(const Images& images, const Panels& filters, const std::array<Taps, 3>& taps);

  /// Those past the count keep their memory for later pieces.
  std::vector<Kind> kinds_;
  std::size_t count_ = 0;
  std::vector<Range> covered_;
  runtime::Scratch widened_;
};

}  // namespace frit::cpu
