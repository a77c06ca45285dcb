// Tiles read their windows where they lie. Pixels whose windows have the same taps inside the image
// share tiles, which leave out the other taps: a product with the padding changes no sum.

#include "backends/cpu/engine/convolution.hpp"

#include <algorithm>
#include <vector>

#include "backends/cpu/engine/pieces.hpp"
#include "backends/cpu/engine/product.hpp"

namespace frit::cpu {
namespace {

using runtime::Window;

/// Along one axis, the taps of a window that lie inside the image.
struct Taps {
  Taps() = default;
  Taps(const Window& window, std::int64_t position) : end(window.kernel) {
    const std::int64_t start = window.place_of(position, 0);
    if (start < 0) begin = divide_up(-start, window.dilation);
    if (window.place_of(position, end - 1) >= window.input)
      end = divide_up(std::max<std::int64_t>(window.input - start, 0), window.dilation);
    if (begin >= end) begin = end = 0;
  }
  friend bool operator==(const Taps&, const Taps&) = default;

  std::int64_t begin = 0, end = 0;
};

/// From one term of a segment to the next.
std::int64_t left_step(const Images& images) {
  return images.is_depthwise() ? images.windows[2].dilation * images.strides[3]
                               : element_bytes(images.dtype);
}

/// The windows of a range of pixels, by kind.
class WindowKinds {
 public:
  /// Where its first tap inside the image lies in bytes, and its row of the piece.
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

  std::span<const Kind> kinds() const { return std::span(kinds_).first(count_); }

  void find(const Images& images, const Panels& filters, std::int64_t first, std::int64_t count) {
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

 private:
  Kind& kind_for(const Images& images, const Panels& filters, const std::array<Taps, 3>& taps) {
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

  static void find_segments(const Images& images, const Panels& filters, Kind& kind) {
    const auto& [depth, height, width] = kind.taps;
    const auto distance = [&](std::size_t axis, std::int64_t tap) {
      return (tap - kind.taps[axis].begin) * images.windows[axis].dilation *
             images.strides[axis + 1];
    };
    const bool joins = images.has_adjacent_taps() || images.is_depthwise();
    const std::int64_t at_once = joins ? width.end - width.begin : 1, step = left_step(images);
    for (std::int64_t z = depth.begin; z < depth.end; ++z) {
      for (std::int64_t y = height.begin; y < height.end; ++y) {
        for (std::int64_t x = width.begin; x < width.end; x += at_once) {
          const std::int64_t tap =
              (z * images.windows[1].kernel + y) * images.windows[2].kernel + x;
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

  /// Those past the count keep their memory for later pieces.
  std::vector<Kind> kinds_;
  std::size_t count_ = 0;
};

class Convolver {
 public:
  Convolver(const Microkernels& kernels, const Images& images, const Filters& filters,
            const Output& output)
      : kernels_(kernels),
        images_(images),
        filters_(filters),
        output_(output),
        left_(images.is_depthwise() ? Left::kLanewise : Left::kBroadcast),
        channels_(images.groups * images.outputs),
        columns_(cut_channels()),
        rows_(cut_pixels()) {}

  void run() {
    const auto pixels = static_cast<double>(rows_.extent);
    const double products = pixels * static_cast<double>(channels_ * images_.terms());
    const int threads = runtime::threads_for(
        time_to_multiply(kernels_, products, 2 * pixels * static_cast<double>(channels_)));
    balance(rows_, columns_, 1, threads, 2);
    const std::int64_t pieces = rows_.parts * columns_.parts;
    runtime::for_pieces(pieces, threads, [&](std::int64_t number) {
      const std::int64_t down = number / columns_.parts, across = number % columns_.parts;
      const runtime::FinishedTile tile{rows_.begin(down), rows_.size(down), columns_.begin(across),
                                       columns_.size(across)};
      output_.write(kernels_, tile, [&](Rows place) {
        compute(tile, place, columns_.begin((across + 1) % columns_.parts));
      });
    });
  }

 private:
  /// Some channels of a piece.
  struct Part {
    const std::byte* input;
    Rows result;
    std::int64_t columns;
    /// For the input of a later tile, if this one began at the first pixel.
    Lookahead ahead;
  };

  /// The channels of one product.
  std::int64_t per_product() const {
    return left_ == Left::kLanewise ? channels_ : images_.outputs;
  }

  // A piece has whole groups, or lies within one.
  Cut cut_channels() const {
    constexpr std::int64_t kWidestOfGroups = 256;
    const std::int64_t own = per_product(), width = kernels_.width;
    if (own < channels_) return {channels_, own, 0, std::max(own, kWidestOfGroups)};
    const std::int64_t grain = 2 * width;
    const std::int64_t most = Blocking(kernels_, own, 2 * images_.terms()).columns;
    if (left_ == Left::kLanewise) return {own, grain, 8 * width, 32 * width};
    return {own, grain, std::max<std::int64_t>(grain, 64), most + width};
  }

  // Whole rows and images have more pixels of each kind.
  Cut cut_pixels() const {
    constexpr std::int64_t kResultBytes = 128 << 10, kLeast = 42, kMost = 1024;
    const std::int64_t most =
        std::clamp(kResultBytes / kernels_.size / columns_.size(0), 2 * kLeast, kMost);
    const std::int64_t image = images_.pixels_per_image(), row = images_.windows[2].output;
    const std::int64_t grain = image <= most && images_.batch >= 8 ? image
                               : 2 * row <= most                   ? row
                                                                   : Tile::kMostRows;
    return {images_.batch * image, grain, kLeast, most};
  }

  void compute(const runtime::FinishedTile& piece, Rows place, std::int64_t next_column) const {
    const Borrowed<WindowKinds> windows;
    windows->find(images_, filters_.first, piece.first_row, piece.rows);
    const std::int64_t end = piece.first_column + piece.columns, own = per_product();
    const Blocking blocking(kernels_, std::min(piece.columns, own), images_.terms());
    Tile tile{
        {}, {},   nullptr, left_step(images_), filters_.first.k_step, filters_.first.panel_step,
        {}, false};
    for (std::int64_t column = piece.first_column, count = 0; column < end; column += count) {
      count = std::min({blocking.columns, end - column, own - column % own});
      const std::int64_t input = left_ == Left::kLanewise ? column : column / own * images_.inputs;
      const Part part{images_.data + input * kernels_.size,
                      place.at(0, (column - piece.first_column) * kernels_.size), count,
                      count == channels_ ? input_lookahead() : Lookahead()};
      tile.right = filters_at(0, column).data;
      for (std::int64_t k = 0; k < images_.terms(); k += blocking.k) {
        const std::int64_t after = std::min(k + blocking.k, images_.terms());
        const std::int64_t steps = piece.rows / Tile::kMostRows * divide_up(count, kernels_.width) *
                                   ((after - k) / Lookahead::kInterval) * 3 / 4;
        const std::int64_t next_k = after < images_.terms() ? after : 0;
        const std::int64_t next = next_k > 0             ? column
                                  : column + count < end ? column + count
                                                         : next_column;
        if (next != column || next_k != k) {
          tile.lookaheads[1] =
              filters_at(next_k, next)
                  .lookahead(kernels_, std::min(blocking.k, images_.terms() - next_k), count,
                             steps);
        } else {
          tile.lookaheads[1] =
              output_.lookahead(piece, steps_per_tile(count) * piece.rows / Tile::kMostRows);
        }
        for (const WindowKinds::Kind& kind : windows->kinds())
          multiply_kind(kind, part, k / kBlock, divide_up(after, kBlock), tile);
      }
    }
  }

  std::int64_t steps_per_tile(std::int64_t columns) const {
    const std::int64_t segments = images_.taps() / images_.windows[2].kernel;
    return divide_up(columns, kernels_.width) *
           std::max(segments, images_.terms() / Lookahead::kInterval);
  }

  /// With few terms a convolution is bound by memory. Only a window's last rows are new to the
  /// cache.
  Lookahead input_lookahead() const {
    constexpr std::int64_t kBytesAhead = 4096;
    const auto& [depth, height, width] = images_.windows;
    if (images_.terms() > kBlock || depth.kernel * height.dilation > 1 ||
        width.stride > width.kernel)
      return {};
    const std::int64_t rows = std::min(height.stride, height.kernel);
    const std::int64_t length = Tile::kMostRows * width.stride * images_.strides[3];
    return Lookahead(images_.data, rows, length, images_.strides[2], steps_per_tile(channels_))
        .moved((height.kernel - rows) * images_.strides[2] + std::max(length, kBytesAhead / rows));
  }

  Panels filters_at(std::int64_t k, std::int64_t column) const {
    return filters_.of_group(column / per_product()).at(kernels_, k, column % per_product());
  }

  void multiply_kind(const WindowKinds::Kind& kind, const Part& part, std::int64_t first_block,
                     std::int64_t end_block, Tile& tile) const {
    const auto place_of = [&](std::int64_t block) {
      return static_cast<std::size_t>(std::ranges::lower_bound(kind.blocks, block) -
                                      kind.blocks.begin());
    };
    const std::size_t begin = place_of(first_block), end = place_of(end_block);
    // Windows that lie wholly in the padding still need their zeros.
    if (begin == end && (first_block > 0 || !kind.segments.empty())) return;
    const Tiling tiling(std::ssize(kind.members));
    for (std::int64_t number = 0; number < tiling.count; ++number) {
      for (std::int64_t i = 0; i < tiling.height(number); ++i) {
        const auto [input, row] = kind.members[tiling.begin(number) + i];
        tile.left[i] = part.input + input;
        tile.result[i] = part.result.at(row, 0).data;
      }
      tile.lookaheads[0] = part.ahead.moved(tile.left[0] - part.input);
      std::size_t next = begin;
      do {
        const std::size_t first = next;
        while (next < end && kind.blocks[next] == kind.blocks[first]) ++next;
        tile.segments = std::span(kind.segments).subspan(first, next - first);
        tile.adds = first > 0;
        kernels_.multiply(tile, tiling.height(number), part.columns, left_);
      } while (next < end);
    }
  }

  const Microkernels& kernels_;
  const Images& images_;
  const Filters& filters_;
  const Output& output_;
  Left left_;
  std::int64_t channels_;
  Cut columns_, rows_;
};

}  // namespace

void convolve(const runtime::Convolution& convolution, const runtime::Addresses& at) {
  const Microkernels& kernels = microkernels_for(convolution.dtype);
  Images images(convolution, at.inputs[0]);
  const std::shared_ptr<const Filters> filters = filters_for(kernels, images, at);
  // Zero times infinity does change a sum. And depthwise, a last vector may reach past the input.
  if ((!filters->are_finite && images.has_padding()) ||
      (images.is_depthwise() && images.groups % kernels.lanes != 0))
    images.copy_with_padding();
  const Output output{{at.outputs[0], images.groups * images.outputs * kernels.size}, at.epilogue};
  Convolver(kernels, images, *filters, output).run();
}

}  // namespace frit::cpu
