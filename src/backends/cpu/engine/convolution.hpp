#pragma once

// Convolutions of channels-last images. A result is a matrix with a row for each pixel, and its
// sums go over (tap, input channel). Gradients by the input are lowered to such convolutions.

#include <array>
#include <optional>

#include "backends/cpu/engine/matrix.hpp"
#include "runtime/buffer.hpp"
#include "runtime/convolution.hpp"
#include "runtime/registry.hpp"

namespace frit::cpu {

void add_convolutions(runtime::Registry& registry);

/// A convolution with three spatial axes, and its contiguous input. Offsets and strides count the
/// bytes that the input would have in the dtype of the sums.
struct Images {
  Images(const runtime::Convolution& convolution, const runtime::Addresses& at);

  /// The input from an offset on, with rows that lie `pitch` apart.
  Matrix from(std::int64_t offset, std::int64_t pitch = 0) const {
    const int halving = is_half(stored) ? 1 : 0;
    return {data, stored, pitch >> halving, element_bytes(stored), offset >> halving};
  }
  /// Copies so many bytes of each such row, in the dtype of the sums.
  void read(std::int64_t offset, std::int64_t pitch, std::int64_t rows, std::int64_t bytes,
            Rows target) const;
  /// Reads a copy from now on, in the dtype of the sums and with room for a vector after it.
  void copy(bool with_padding);

  std::int64_t taps() const { return windows[0].kernel * windows[1].kernel * windows[2].kernel; }
  std::int64_t pixels_per_image() const {
    return windows[0].output * windows[1].output * windows[2].output;
  }
  /// The terms of each sum.
  std::int64_t terms() const { return taps() * inputs; }
  bool is_depthwise() const { return groups > 1 && inputs == 1 && outputs == 1; }
  bool has_padding() const;
  /// Whether the taps along the width, with their channels, are one run of memory.
  bool has_adjacent_taps() const { return groups == 1 && windows[2].dilation == 1; }
  /// Whether they are one run of terms, at least.
  bool joins_taps() const { return has_adjacent_taps() || is_depthwise(); }
  /// From one term of a run of a window to the next.
  std::int64_t term_step() const {
    return is_depthwise() ? windows[2].dilation * strides[3] : kernels.size;
  }

  /// An output pixel's image, and its position along each axis.
  using Pixel = std::array<std::int64_t, 4>;
  Pixel pixel_at(std::int64_t number) const;
  void advance(Pixel& pixel, std::int64_t along_width) const;

  const Microkernels& kernels;
  DType dtype, stored;
  std::int64_t batch, groups, inputs, outputs;
  std::array<runtime::Window, 3> windows{};
  const std::byte* data;
  /// From one image to the next and then along each axis.
  std::array<std::int64_t, 4> strides{};

 private:
  void find_strides();

  std::optional<runtime::Buffer> copy_;
};

/// A weight as the right operand of each group's product. If it is depthwise, there is one, with a
/// column for each group.
struct Filters {
  Filters(const Images& images, const runtime::Addresses& at);

  Panels of_group(std::int64_t group) const {
    return {first.data + group * group_bytes, first.k_step, first.panel_step, first.block_step};
  }

  Panels first;
  std::int64_t group_bytes;
  runtime::Buffer memory;
  bool are_finite = true;
};

/// Those of the second input. A weight that comes a second time keeps them, as long as it lives.
std::shared_ptr<const Filters> filters_for(const Images& images, const runtime::Addresses& at);
/// Frees all that weights keep, and returns whether there were any.
bool forget_filters();

void convolve(const runtime::Convolution& convolution, const runtime::Addresses& at);
void find_weight_gradient(const runtime::Convolution& convolution, const runtime::Addresses& at);

}  // namespace frit::cpu
