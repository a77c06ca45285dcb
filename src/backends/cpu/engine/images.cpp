#include <algorithm>

#include "backends/cpu/device.hpp"
#include "backends/cpu/engine/convolution.hpp"
#include "backends/cpu/engine/pieces.hpp"

namespace frit::cpu {

using runtime::Convolution;
using runtime::Window;

void add_convolutions(runtime::Registry& registry) {
  const auto takes = [](Convolution::Part result) {
    return [result](const Convolution& convolution) {
      return convolution.result == result && convolution.channels_last &&
             size_of(convolution.dtype) >= 4;
    };
  };
  constexpr std::uint32_t kWeight = 0b10, kBoth = 0b11;
  registry.add<Convolution>(
      {.takes = takes(Convolution::Part::kOutput),
       .run = convolve,
       .abilities = {.strided = kWeight, .widened = kBoth, .epilogue = true}});
  registry.add<Convolution>({.takes = takes(Convolution::Part::kWeight),
                             .run = find_weight_gradient,
                             .abilities = {.widened = kBoth}});
}

Images::Images(const Convolution& convolution, const runtime::Addresses& at)
    : kernels(microkernels_for(convolution.dtype)),
      dtype(convolution.dtype),
      stored(at.dtypes[0]),
      batch(convolution.batch),
      groups(convolution.groups),
      inputs(convolution.inputs),
      outputs(convolution.outputs),
      data(at.inputs[0]) {
  std::ranges::copy_backward(convolution.windows, windows.end());
  // A step that is never taken may be too large to count in bytes.
  for (Window& window : windows) {
    if (window.kernel == 1) window.dilation = 1;
    if (window.output == 1) window.stride = 1;
  }
  find_strides();
}

void Images::find_strides() {
  strides[3] = groups * inputs * element_bytes(dtype);
  for (std::size_t axis = 3; axis-- > 0;) strides[axis] = strides[axis + 1] * windows[axis].input;
}

void Images::read(std::int64_t offset, std::int64_t pitch, std::int64_t rows, std::int64_t bytes,
                  Rows target) const {
  const Matrix source = from(offset, pitch);
  kernels.reading(stored).copy({source.data(), source.row_stride, source.column_stride, rows,
                                bytes / kernels.size, target.data, target.pitch});
}

bool Images::has_padding() const {
  return std::ranges::any_of(
      windows, [](const Window& window) { return window.padding > 0 || window.overhang() > 0; });
}

Images::Pixel Images::pixel_at(std::int64_t number) const {
  Pixel pixel{};
  for (std::size_t axis = 3; axis > 0; number /= windows[--axis].output)
    pixel[axis] = number % windows[axis - 1].output;
  pixel[0] = number;
  return pixel;
}

void Images::advance(Pixel& pixel, std::int64_t along_width) const {
  pixel[3] += along_width;
  for (std::size_t axis = 3; axis > 0 && pixel[axis] == windows[axis - 1].output; --axis) {
    pixel[axis] = 0;
    ++pixel[axis - 1];
  }
}

void Images::copy(bool with_padding) {
  const std::array<Window, 3> given = windows;
  const std::array<std::int64_t, 4> given_strides = strides;
  std::array<std::int64_t, 3> before{};
  for (std::size_t axis = 0; axis < 3 && with_padding; ++axis) {
    Window& window = windows[axis];
    before[axis] = std::max<std::int64_t>(window.padding, 0);
    window.input += before[axis] + std::max<std::int64_t>(window.overhang(), 0);
    window.padding -= before[axis];
  }
  check_shape("the padded input of a convolution",
              {batch, windows[0].input, windows[1].input, windows[2].input, groups * inputs});
  find_strides();
  std::byte* const memory =
      copy_.emplace(device().allocator(), batch * strides[0] + kCacheLine).data();
  std::fill_n(memory + batch * strides[0], kCacheLine, std::byte{});
  const std::int64_t height = windows[1].input, rows = batch * windows[0].input * height;
  const auto copy_rows = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) {
      const std::int64_t z = row / height % windows[0].input - before[0];
      const std::int64_t y = row % height - before[1];
      std::byte* next = memory + row * strides[2];
      if (z >= 0 && z < given[0].input && y >= 0 && y < given[1].input) {
        const std::int64_t image = row / height / windows[0].input;
        next = std::fill_n(next, before[2] * strides[3], std::byte{});
        read(image * given_strides[0] + z * given_strides[1] + y * given_strides[2], 0, 1,
             given_strides[2], {next, 0});
        next += given_strides[2];
      }
      std::fill(next, memory + (row + 1) * strides[2], std::byte{});
    }
  };
  runtime::share_out(rows, 1, 0.05 * static_cast<double>(batch * strides[0]), copy_rows);
  data = memory;
  stored = dtype;
}

}  // namespace frit::cpu
