// The gradient of a convolution's weight is a sum over all pixels, in row-major order.

#include <algorithm>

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

/// For one block of pixels: a row for each tap, and a lane for each channel.
void sum_depthwise_block(const Images& images, const Matrix& cotangent, std::int64_t first,
                         std::byte* sums) {
  const Microkernels& kernels = images.kernels;
  const auto& [depth, height, width] = images.windows;
  const std::array<std::int64_t, 4>& strides = images.strides;
  const std::int64_t end = std::min(first + kBlock, images.batch * images.pixels_per_image());
  const Borrowed<runtime::Scratch, WindowMatrix> scratch;
  const std::byte* right = cotangent.at(first, 0).data();
  if (!cotangent.is_plain() || images.groups % kernels.lanes != 0) {
    const std::int64_t bytes = (end - first) * strides[3];
    const Rows copy{scratch->reserve(bytes + kCacheLine), strides[3]};
    copy_matrix(kernels, cotangent.at(first, 0), end - first, images.groups, copy);
    std::fill_n(copy.data + bytes, kCacheLine, std::byte{});
    right = copy.data;
  }
  std::array<Segment, kBlock> segments;
  std::size_t count = 0;
  Images::Pixel pixel = images.pixel_at(first);
  for (std::int64_t done = 0; first + done < end;) {
    const std::int64_t length = std::min(end - first - done, width.output - pixel[3]);
    std::int64_t input = pixel[0] * strides[0];
    for (std::size_t axis = 0; axis < 3; ++axis)
      input += images.windows[axis].place_of(pixel[axis + 1], 0) * strides[axis + 1];
    segments[count++] = {input, done * strides[3], length};
    images.advance(pixel, length);
    done += length;
  }
  Tile tile{{},
            {},
            right,
            width.stride * strides[3],
            strides[3],
            kernels.width * kernels.size,
            std::span(segments).first(count),
            false};
  const Tiling tiling(images.taps());
  for (std::int64_t number = 0; number < tiling.count; ++number) {
    for (std::int64_t i = 0, tap = tiling.begin(number); i < tiling.height(number); ++i, ++tap) {
      tile.left[i] = images.data +
                     tap / width.kernel / height.kernel * depth.dilation * strides[1] +
                     tap / width.kernel % height.kernel * height.dilation * strides[2] +
                     tap % width.kernel * width.dilation * strides[3];
      tile.result[i] = sums + tap * strides[3];
    }
    kernels.multiply(tile, tiling.height(number), images.groups, Left::kLanewise);
  }
}

void sum_depthwise(Images& images, const Matrix& cotangent, std::byte* result) {
  const Microkernels& kernels = images.kernels;
  const std::int64_t pixels = images.batch * images.pixels_per_image(), pitch = images.strides[3];
  if (images.has_padding() || is_half(images.stored) || images.groups % kernels.lanes != 0)
    images.copy(true);
  const std::int64_t taps = images.taps(), size = taps * images.groups;
  const auto compute = [&](std::int64_t first, std::int64_t count, std::byte* sums) {
    const double time =
        time_to_multiply(kernels, 3.0 * static_cast<double>(count * kBlock * size), 0);
    runtime::share_out(count, 1, time, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t block = begin; block < end; ++block)
        sum_depthwise_block(images, cotangent, (first + block) * kBlock,
                            sums + block * taps * pitch);
    });
  };
  const runtime::Buffer by_tap(device().allocator(), taps * pitch);
  add_blocks(kernels, divide_up(pixels, kBlock), size, compute, by_tap.data());
  copy_matrix(kernels, Matrix::of({by_tap.data(), pitch}, images.dtype).transposed(), images.groups,
              taps, {result, taps * kernels.size});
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
  if (images.is_depthwise()) return sum_depthwise(images, cotangent, at.outputs[0]);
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
