#pragma once

// Moving pixels into channels, and back.

#include <cstdint>
#include <utility>

#include "frit/nn/definition.hpp"
#include "frit/nn/module.hpp"

#pragma GCC visibility push(default)
namespace frit::nn {

/// From (..., channels * factor^2, height, width) to (..., channels, height * factor, width *
/// factor).
Tensor pixel_shuffle(const Tensor& x, std::int64_t upscale_factor);
/// Its inverse.
Tensor pixel_unshuffle(const Tensor& x, std::int64_t downscale_factor);

/// `pixel_shuffle` as a layer.
class PixelShuffle : public Layer, public Definition {
 public:
  explicit PixelShuffle(std::int64_t upscale_factor) : factor_(upscale_factor) { initialize(); }
  explicit PixelShuffle(Blank /*blank*/) {}
  Tensor forward(const Tensor& x) override { return pixel_shuffle(x, factor_); }

 private:
  Arguments arguments() override { return {.required = {{"upscale_factor", &factor_}}}; }
  void initialize() override;

  std::int64_t factor_ = 1;
};

/// `pixel_unshuffle` as a layer.
class PixelUnshuffle : public Layer, public Definition {
 public:
  explicit PixelUnshuffle(std::int64_t downscale_factor) : factor_(downscale_factor) {
    initialize();
  }
  explicit PixelUnshuffle(Blank /*blank*/) {}
  Tensor forward(const Tensor& x) override { return pixel_unshuffle(x, factor_); }

 private:
  Arguments arguments() override { return {.required = {{"downscale_factor", &factor_}}}; }
  void initialize() override;

  std::int64_t factor_ = 1;
};

/// The options of `unfold` and `fold`, which are those of a convolution.
struct PatchOptions {
  Spatial dilation = 1, padding = 0, stride = 1;

  /// Lists them for the layers.
  std::vector<Argument> arguments() {
    return {{"dilation", &dilation}, {"padding", &padding}, {"stride", &stride}};
  }
};

/// From (batch, channels, height, width) to (batch, channels * the kernel's elements, windows). The
/// batch axis may be left out.
Tensor unfold(const Tensor& x, const Spatial& kernel_size, const PatchOptions& options = {});
/// Its transpose, which adds the windows up where they overlap.
Tensor fold(const Tensor& x, const Spatial& output_size, const Spatial& kernel_size,
            const PatchOptions& options = {});

/// `unfold` as a layer.
class Unfold : public Layer, public Definition {
 public:
  explicit Unfold(Spatial kernel_size, PatchOptions options = {})
      : kernel_size_(std::move(kernel_size)), options_(std::move(options)) {
    initialize();
  }
  explicit Unfold(Blank /*blank*/) {}
  Tensor forward(const Tensor& x) override { return unfold(x, kernel_size_, options_); }

 private:
  Arguments arguments() override {
    return {{{"kernel_size", &kernel_size_}}, options_.arguments()};
  }
  void initialize() override;

  Spatial kernel_size_;
  PatchOptions options_;
};

/// `fold` as a layer.
class Fold : public Layer, public Definition {
 public:
  Fold(Spatial output_size, Spatial kernel_size, PatchOptions options = {})
      : output_size_(std::move(output_size)),
        kernel_size_(std::move(kernel_size)),
        options_(std::move(options)) {
    initialize();
  }
  explicit Fold(Blank /*blank*/) {}
  Tensor forward(const Tensor& x) override { return fold(x, output_size_, kernel_size_, options_); }

 private:
  Arguments arguments() override {
    return {{{"output_size", &output_size_}, {"kernel_size", &kernel_size_}}, options_.arguments()};
  }
  void initialize() override;

  Spatial output_size_, kernel_size_;
  PatchOptions options_;
};

}  // namespace frit::nn
#pragma GCC visibility pop
