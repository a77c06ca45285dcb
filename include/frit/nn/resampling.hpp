#pragma once

// Images and volumes at other positions than their own. Inputs are (batch, channels, ...).

#include <cstdint>
#include <optional>
#include <utility>

#include "frit/nn/definition.hpp"
#include "frit/nn/module.hpp"

#pragma GCC visibility push(default)
namespace frit::nn {

/// How a value between pixels is found.
enum class Interpolation : std::uint8_t {
  kNearest,       ///< The pixel in which the new one starts.
  kNearestExact,  ///< The pixel in which its centre lies.
  kLinear,        ///< Along one axis. The next two are the same along two and three.
  kBilinear,
  kTrilinear,
  kBicubic,
  kArea,  ///< `adaptive_avg_pool`.
};

/// Points to one, with PyTorch's names.
Choice choice_of(Interpolation* mode);

/// The options of `interpolate`. Give either `size` or `scale_factor`.
struct InterpolateOptions {
  Spatial size{};
  /// The new size is the old one times this, rounded down.
  Factors scale_factor{};
  Interpolation mode = Interpolation::kNearest;
  /// Whether the centres of the outermost pixels keep their places, and not their edges.
  std::optional<bool> align_corners{};
  /// Whether positions follow from the rounded size, and not from `scale_factor` itself.
  std::optional<bool> recompute_scale_factor{};
  /// Whether a linear or cubic filter widens as the image shrinks, as Pillow's does.
  bool antialias = false;
};

/// Resizes the one to three axes after the channels.
Tensor interpolate(const Tensor& x, const InterpolateOptions& options);

/// `interpolate` as a layer.
class Upsample : public Layer, public Definition {
 public:
  explicit Upsample(InterpolateOptions options) : options_(std::move(options)) { initialize(); }
  explicit Upsample(Blank /*blank*/) {}
  Tensor forward(const Tensor& x) override { return interpolate(x, options_); }

 private:
  Arguments arguments() override {
    return {.optional = {{"size", &options_.size},
                         {"scale_factor", &options_.scale_factor},
                         {"mode", choice_of(&options_.mode)},
                         {"align_corners", &options_.align_corners},
                         {"recompute_scale_factor", &options_.recompute_scale_factor}},
            .keyword_only = {{"antialias", &options_.antialias}}};
  }
  void initialize() override;

  InterpolateOptions options_;
};

/// What lies outside the image.
enum class GridPadding : std::uint8_t { kZeros, kBorder, kReflection };

/// The options of `grid_sample`.
struct GridSampleOptions {
  /// `kBilinear`, which serves for volumes too, `kNearest`, or for images `kBicubic`.
  Interpolation mode = Interpolation::kBilinear;
  GridPadding padding_mode = GridPadding::kZeros;
  /// Whether -1 and 1 are the centres of the outermost pixels, and not their edges.
  bool align_corners = false;
};

/// The input's values at the points of a grid of shape (batch, height, width, 2) or (batch, depth,
/// height, width, 3). A point is (x, y) or (x, y, z), from -1 to 1. One with a NaN gives NaN.
Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options = {});

/// The grid that matrices of shape (batch, 2, 3) or (batch, 3, 4) map a result of that size to.
Tensor affine_grid(const Tensor& theta, const Shape& size, bool align_corners = false);

}  // namespace frit::nn
#pragma GCC visibility pop
