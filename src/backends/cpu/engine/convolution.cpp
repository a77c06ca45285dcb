#include "backends/cpu/engine/convolution.hpp"

#include <algorithm>

#include "backends/cpu/engine/pieces.hpp"
#include "backends/cpu/engine/product.hpp"
#include "backends/cpu/engine/window_kinds.hpp"

namespace frit::cpu {
namespace {

class Convolver {
 public:
  Convolver(const Images& images, const Filters& filters, const Output& output)
      : kernels_(images.kernels),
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
        const std::int64_t next_column = columns_.begin((across + 1) % columns_.parts);
        const bool is_ragged = channels_ == images_.outputs && tile.columns % kernels_.lanes != 0;
        is_ragged ? compute_whole_vectors(tile, place, next_column)
                  : compute(tile, place, next_column);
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
    std::int64_t most =
        std::clamp(kResultBytes / kernels_.size / columns_.size(0), 2 * kLeast, kMost);
    // Under a large window, every pixel may be of its own kind.
    constexpr std::int64_t kMostSegments = 1 << 15;
    const std::int64_t runs =
        images_.taps() / (images_.joins_taps() ? images_.windows[2].kernel : 1);
    if (images_.has_padding())
      most = std::min(most, kMostSegments / (runs + images_.terms() / kBlock));
    const std::int64_t image = images_.pixels_per_image(), row = images_.windows[2].output;
    const std::int64_t grain = image <= most && images_.batch >= 8 ? image
                               : 2 * row <= most                   ? row
                                                                   : Tile::kMostRows;
    return {images_.batch * image, grain, kLeast, most};
  }

  /// A part of a vector would go through a temporary for each block of each tile.
  void compute_whole_vectors(const runtime::FinishedTile& piece, Rows place,
                             std::int64_t next_column) const {
    const Borrowed<runtime::Scratch, Convolver> scratch;
    const std::int64_t pitch = kernels_.whole_vectors(piece.columns) * kernels_.size;
    const Rows wider{scratch->reserve(piece.rows * pitch), pitch};
    compute(piece, wider, next_column, true);
    copy_matrix(kernels_, Matrix::of(wider, images_.dtype), piece.rows, piece.columns, place);
  }

  void compute(const runtime::FinishedTile& piece, Rows place, std::int64_t next_column,
               bool has_room = false) const {
    const Borrowed<WindowKinds> windows;
    windows->find(images_, filters_.first, piece.first_row, piece.rows);
    const std::byte* const data = windows->readable(images_);
    const std::int64_t end = piece.first_column + piece.columns, own = per_product();
    const Blocking blocking(kernels_, std::min(piece.columns, own), images_.terms());
    Tile tile{
        {}, {},   nullptr, images_.term_step(), filters_.first.k_step, filters_.first.panel_step,
        {}, false};
    for (std::int64_t column = piece.first_column, count = 0; column < end; column += count) {
      count = std::min({blocking.columns, end - column, own - column % own});
      const std::int64_t input = left_ == Left::kLanewise ? column : column / own * images_.inputs;
      const Part part{data + input * kernels_.size,
                      place.at(0, (column - piece.first_column) * kernels_.size),
                      has_room ? kernels_.whole_vectors(count) : count,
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
    if ((images_.terms() > kBlock && channels_ > kernels_.lanes) ||
        depth.kernel * height.dilation > 1 || width.stride > width.kernel ||
        is_half(images_.stored))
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
  Images images(convolution, at);
  const Microkernels& kernels = images.kernels;
  const std::shared_ptr<const Filters> filters = filters_for(images, at);
  // Zero times infinity does change a sum. And depthwise, a last vector may reach past the input.
  const bool reads_padding = !filters->are_finite && images.has_padding();
  if (reads_padding || (images.is_depthwise() && images.groups % kernels.lanes != 0))
    images.copy(reads_padding);
  const Output output{{at.outputs[0], images.groups * images.outputs * kernels.size}, at.epilogue};
  Convolver(images, *filters, output).run();
}

}  // namespace frit::cpu
