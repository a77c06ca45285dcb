// The gradient of a convolution's weight is a sum over all pixels, in row-major order.

#include <algorithm>
#include <vector>

#include "backends/cpu/device.hpp"
#include "backends/cpu/engine/convolution.hpp"
#include "backends/cpu/engine/matmul.hpp"

namespace frit::cpu {
namespace {

using runtime::Window;

/// Each group's matrix, with a row for each pixel and a column for each term of its window.
class WindowMatrix final : public VirtualMatrix {
 public:
  explicit WindowMatrix(const Images& images)
      : images_(images),
        size_(images.kernels.size),
        pixels_(images.batch * images.pixels_per_image()) {}

  Matrix first() const { return {nullptr, images_.dtype, pitch(), size_, 0, this}; }
  std::int64_t group_stride() const { return pixels_ * pitch(); }

  void read(std::int64_t offset, std::int64_t rows, std::int64_t columns,
            Rows target) const override {
    const std::int64_t group = offset / group_stride(), first = offset % pitch() / size_;
    const Images::Pixel pixel = images_.pixel_at(offset / pitch() % pixels_);
    const auto& [depth, height, width] = images_.windows;
    const std::int64_t inputs = images_.inputs;
    const std::int64_t longest = images_.has_adjacent_taps() ? width.kernel * inputs : inputs;
    for (std::int64_t term = first, count = 0; term < first + columns; term += count) {
      count = std::min(first + columns - term, longest - term % longest);
      const std::int64_t tap = term / inputs;
      const Run run{{tap / width.kernel / height.kernel, tap / width.kernel % height.kernel,
                     tap % width.kernel},
                    (group * inputs + term % inputs) * size_,
                    count * size_};
      copy_run(run, pixel, rows, target.at(0, (term - first) * size_));
    }
  }

 private:
  /// Terms that are adjacent in the input: their first tap, and their offset and length in bytes.
  struct Run {
    std::array<std::int64_t, 3> tap;
    std::int64_t offset, length;
  };

  /// One element more than a row has, so that even a single column has two different strides.
  std::int64_t pitch() const { return (images_.terms() + 1) * size_; }

  void copy_run(const Run& run, Images::Pixel pixel, std::int64_t rows, Rows target) const {
    const auto& [depth, height, width] = images_.windows;
    const std::array<std::int64_t, 4>& strides = images_.strides;
    for (std::int64_t row = 0, count = 0; row < rows; row += count, images_.advance(pixel, count)) {
      const std::int64_t z = depth.place_of(pixel[1], run.tap[0]);
      const std::int64_t y = height.place_of(pixel[2], run.tap[1]);
      const std::int64_t x = width.place_of(pixel[3], run.tap[2]);
      std::byte* const place = target.at(row, 0).data;
      count = 1;
      if (z < 0 || z >= depth.input || y < 0 || y >= height.input || x >= width.input ||
          x < -width.kernel) {
        std::fill_n(place, run.length, std::byte{});
        continue;
      }
      const std::int64_t line = pixel[0] * strides[0] + z * strides[1] + y * strides[2];
      const std::int64_t start = x * strides[3] + run.offset;
      if (const std::int64_t room = strides[2] - start - run.length; start >= 0 && room >= 0) {
        count =
            std::min({rows - row, width.output - pixel[3], room / strides[3] / width.stride + 1});
        images_.read(line + start, count == 1 ? 0 : width.stride * strides[3], count, run.length,
                     {place, target.pitch});
        continue;
      }
      std::fill_n(place, run.length, std::byte{});
      const std::int64_t begin = std::max<std::int64_t>(start, 0);
      const std::int64_t end = std::min(start + run.length, strides[2]);
      if (begin < end) images_.read(line + begin, 0, 1, end - begin, {place + (begin - start), 0});
    }
  }

  const Images& images_;
  std::int64_t size_, pixels_;
};

/// Sums whose tiles read the padded image where it lies: a row for each term of a window, and a
/// lane for each output. A depthwise window has a term for each tap, and its lanes are the
/// channels.
class SumsInPlace {
 public:
  SumsInPlace(Images& images, const Matrix& cotangent)
      : images_(images),
        kernels_(images.kernels),
        cotangent_(cotangent),
        pixels_(images.batch * images.pixels_per_image()),
        columns_(images.groups * images.outputs),
        pitch_(columns_ * kernels_.size) {
    if (images.has_padding() || is_half(images.stored) ||
        (images.is_depthwise() && columns_ % kernels_.lanes != 0))
      images.copy(true);
    const auto& [depth, height, width] = images.windows;
    for (std::int64_t term = 0; term < images.terms(); ++term) {
      const std::int64_t tap = term / images.inputs;
      firsts_.push_back(images.data + term % images.inputs * kernels_.size +
                        tap / width.kernel / height.kernel * depth.dilation * images.strides[1] +
                        tap / width.kernel % height.kernel * height.dilation * images.strides[2] +
                        tap % width.kernel * width.dilation * images.strides[3]);
    }
  }

  void run(std::byte* result) const {
    const std::int64_t terms = images_.terms(), size = terms * columns_;
    const auto compute = [&](std::int64_t first, std::int64_t count, std::byte* sums) {
      const double cost = images_.is_depthwise() ? 3 : 1;
      const double time =
          time_to_multiply(kernels_, cost * static_cast<double>(count * kBlock * size), 0);
      runtime::share_out(count, 1, time, [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t block = begin; block < end; ++block)
          sum_block((first + block) * kBlock, sums + block * terms * pitch_);
      });
    };
    const runtime::Buffer by_term(device().allocator(), terms * pitch_);
    add_blocks(kernels_, divide_up(pixels_, kBlock), size, compute, by_term.data());
    copy_matrix(kernels_, Matrix::of({by_term.data(), pitch_}, images_.dtype).transposed(),
                columns_, terms, {result, terms * kernels_.size});
  }

 private:
  /// The cotangent's rows for a block. Many tiles read them, unless the sums are depthwise.
  Panels panels_for(std::int64_t first, std::int64_t count, runtime::Scratch& scratch) const {
    const Matrix rows = cotangent_.at(first, 0);
    if (rows.is_plain() && columns_ % kernels_.lanes == 0 &&
        (images_.is_depthwise() || columns_ <= kernels_.width))
      return Panels::in_place(kernels_, rows);
    Panels panels = Panels::layout(kernels_, count, columns_);
    panels.data = scratch.reserve(panels.bytes(count));
    pack(kernels_, rows, count, columns_, panels);
    return panels;
  }

  void sum_block(std::int64_t first, std::byte* sums) const {
    const Window& width = images_.windows[2];
    const std::array<std::int64_t, 4>& strides = images_.strides;
    const std::int64_t all = std::min(kBlock, pixels_ - first);
    const Borrowed<runtime::Scratch, SumsInPlace> scratch;
    const Panels right = panels_for(first, all, *scratch);
    std::array<Segment, kBlock> segments;
    std::size_t count = 0;
    Images::Pixel pixel = images_.pixel_at(first);
    for (std::int64_t done = 0; done < all;) {
      const std::int64_t length = std::min(all - done, width.output - pixel[3]);
      std::int64_t input = pixel[0] * strides[0];
      for (std::size_t axis = 0; axis < 3; ++axis)
        input += images_.windows[axis].place_of(pixel[axis + 1], 0) * strides[axis + 1];
      segments[count++] = {input, done * right.k_step, length};
      images_.advance(pixel, length);
      done += length;
    }
    Tile tile{{},
              {},
              right.data,
              width.stride * strides[3],
              right.k_step,
              right.panel_step,
              std::span(segments).first(count),
              false};
    const Tiling tiling(images_.terms());
    for (std::int64_t number = 0; number < tiling.count; ++number) {
      for (std::int64_t i = 0, term = tiling.begin(number); i < tiling.height(number); ++i) {
        tile.left[i] = firsts_[term + i];
        tile.result[i] = sums + (term + i) * pitch_;
      }
      kernels_.multiply(tile, tiling.height(number), columns_,
                        images_.is_depthwise() ? Left::kLanewise : Left::kBroadcast);
    }
  }

  const Images& images_;
  const Microkernels& kernels_;
  Matrix cotangent_;
  std::int64_t pixels_, columns_, pitch_;
  /// Where each term lies in a window that begins at the image's first pixel.
  std::vector<const std::byte*> firsts_;
};

/// With few outputs, copying the windows takes nearly as long as multiplying them. But reading in
/// place needs a padded copy of the images, which must not be much larger than they are.
bool is_better_in_place(const Images& images) {
  constexpr std::int64_t kMostOutputs = 64, kMostInputs = 128;
  constexpr double kMostGrowth = 1.6;
  double growth = 1;
  for (const Window& window : images.windows) {
    const std::int64_t padding =
        std::max<std::int64_t>(window.padding, 0) + std::max<std::int64_t>(window.overhang(), 0);
    growth *= 1 + static_cast<double>(padding) / static_cast<double>(window.input);
  }
  return images.groups == 1 && images.taps() > 1 && !is_half(images.stored) &&
         growth <= kMostGrowth && images.inputs <= kMostInputs &&
         images.outputs >= images.kernels.lanes && images.outputs <= kMostOutputs;
}

bool has_window_for_each_pixel(const Window& window) {
  return window.kernel == 1 && window.stride == 1 && window.padding == 0 &&
         window.input == window.output;
}

}  // namespace

void find_weight_gradient(const runtime::Convolution& convolution, const runtime::Addresses& at) {
  Images images(convolution, at);
  const Microkernels& kernels = images.kernels;
  const std::int64_t size = kernels.size, own = element_bytes(at.dtypes[1]);
  const Matrix cotangent{at.inputs[1], at.dtypes[1], images.groups * images.outputs * own, own};
  if (images.is_depthwise() || is_better_in_place(images))
    return SumsInPlace(images, cotangent).run(at.outputs[0]);
  const WindowMatrix windows(images);
  const bool is_plain = std::ranges::all_of(images.windows, has_window_for_each_pixel);
  const Matrix right = is_plain ? images.from(0, images.strides[3]) : windows.first();
  Batch batch{{cotangent.transposed(), right, images.outputs, images.terms(),
               images.batch * images.pixels_per_image()}};
  batch.add_axis(images.groups, images.outputs * own,
                 is_plain ? images.inputs * right.column_stride : windows.group_stride());
  multiply(kernels, batch, {{at.outputs[0], images.terms() * size}});
}

}  // namespace frit::cpu
