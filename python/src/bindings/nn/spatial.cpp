// The layers and functions of `frit.nn` that work on images, sequences and volumes.

#include "frit/nn/spatial.hpp"

#include "bindings/nn/classes.hpp"
#include "frit/nn/patches.hpp"
#include "frit/nn/pooling.hpp"
#include "frit/nn/resampling.hpp"

namespace frit::python {
namespace {

using Maxima = Returned<"Any">;

Maxima pair_of(const nn::Pooled& pooled) {
  return {nb::make_tuple(wrap(pooled.values), wrap(pooled.indices))};
}

template <typename Layer>
Maxima maxima_of(const Loaded<Layer>& layer, const Tensor& x) {
  return layer->returns_indices() ? pair_of(layer->with_indices(x))
                                  : Maxima{wrap(layer->forward(x))};
}

template <std::size_t kAxes>
void bind_convolutions(nb::module_& module) {
  bind_layer<nn::Conv<kAxes>>(module,
                              {with_axes("Conv", kAxes),
                               "A convolution, with more kinds of padding than the function has."});
  bind_layer<nn::ConvTranspose<kAxes>>(
      module, {with_axes("ConvTranspose", kAxes), "A transposed convolution."},
      [](const Loaded<nn::ConvTranspose<kAxes>>& layer, const Tensor& x, const Spatial& size) {
        return layer->forward(x, size.list());
      },
      "x"_a, "output_size"_a = nb::none(), "`output_size` takes the place of `output_padding`.");
}

template <std::size_t kAxes>
void bind_pooling(nb::module_& module) {
  constexpr const char* kLargest =
      "The largest element of each window. With `return_indices`, also their positions in the\n"
      "flattened axes that were pooled.";
  constexpr const char* kMean = "The mean of each window.";
  constexpr const char* kAdaptiveLargest =
      "The maxima of windows that are chosen to give that size.";
  constexpr const char* kAdaptiveMean = "The means of windows that are chosen to give that size.";
  bind_layer<nn::MaxPool<kAxes>>(module, {with_axes("MaxPool", kAxes), kLargest},
                                 maxima_of<nn::MaxPool<kAxes>>, "x"_a);
  bind_layer<nn::AvgPool<kAxes>>(module, {with_axes("AvgPool", kAxes), kMean});
  bind_layer<nn::AdaptiveMaxPool<kAxes>>(module,
                                         {with_axes("AdaptiveMaxPool", kAxes), kAdaptiveLargest},
                                         maxima_of<nn::AdaptiveMaxPool<kAxes>>, "x"_a);
  bind_layer<nn::AdaptiveAvgPool<kAxes>>(module,
                                         {with_axes("AdaptiveAvgPool", kAxes), kAdaptiveMean});
  bind_function(
      module, with_axes("max_pool", kAxes),
      [](const Tensor& x, const Spatial& kernel, const Spatial& stride, const Spatial& padding,
         const Spatial& dilation, bool ceil_mode, bool indices) {
        const nn::PoolLayerOptions options{stride, padding, ceil_mode, true, dilation};
        return indices ? pair_of(nn::max_pool_with_indices(x, kAxes, kernel, options))
                       : Maxima{wrap(nn::max_pool(x, kAxes, kernel, options))};
      },
      "input"_a, "kernel_size"_a, "stride"_a = nb::none(), "padding"_a = 0, "dilation"_a = 1,
      "ceil_mode"_a = false, "return_indices"_a = false, kLargest);
  bind_function(
      module, with_axes("avg_pool", kAxes),
      [](const Tensor& x, const Spatial& kernel, const Spatial& stride, const Spatial& padding,
         bool ceil_mode, bool counts_padding, std::optional<std::int64_t> divisor) {
        return nn::avg_pool(x, kAxes, kernel,
                            {stride, padding, ceil_mode, counts_padding, 1, divisor});
      },
      "input"_a, "kernel_size"_a, "stride"_a = nb::none(), "padding"_a = 0, "ceil_mode"_a = false,
      "count_include_pad"_a = true, "divisor_override"_a = nb::none(), kMean);
  bind_function(
      module, with_axes("adaptive_max_pool", kAxes),
      [](const Tensor& x, const Spatial& size, bool indices) {
        const nn::Pooled pooled = nn::adaptive_max_pool(x, kAxes, size);
        return indices ? pair_of(pooled) : Maxima{wrap(pooled.values)};
      },
      "input"_a, "output_size"_a, "return_indices"_a = false, kAdaptiveLargest);
  bind_function(
      module, with_axes("adaptive_avg_pool", kAxes),
      [](const Tensor& x, const Spatial& size) { return nn::adaptive_avg_pool(x, kAxes, size); },
      "x"_a, "output_size"_a, kAdaptiveMean);
}

struct NamedInterpolation {
  [[maybe_unused]] friend Hinted<"str"> hint_of(NamedInterpolation* /*type*/) { return {}; }
  friend void from_python(Call& call, nb::handle given, NamedInterpolation& mode) {
    assign(call, given, {"mode", nn::choice_of(&mode.value)});
  }

  nn::Interpolation value;
};

struct NamedGridPadding {
  [[maybe_unused]] friend Hinted<"Literal['zeros', 'border', 'reflection']"> hint_of(
      NamedGridPadding* /*type*/) {
    return {};
  }
  friend void from_python(Call& call, nb::handle given, NamedGridPadding& padding) {
    using enum nn::GridPadding;
    padding.value = choose<nn::GridPadding>(
        call.op, "padding_mode", given,
        {{"zeros", kZeros}, {"border", kBorder}, {"reflection", kReflection}});
  }

  nn::GridPadding value;
};

void bind_resampling(nb::module_& module) {
  const auto align_corners = "align_corners"_a = nb::none();
  bind_layer<nn::Upsample>(module, {"Upsample", "`interpolate` as a layer."});
  bind_function(
      module, "interpolate",
      [](const Tensor& x, const Spatial& size, const nn::Factors& factors, NamedInterpolation mode,
         std::optional<bool> aligns, std::optional<bool> recomputes, bool antialias) {
        return nn::interpolate(x, {size, factors, mode.value, aligns, recomputes, antialias});
      },
      "input"_a, "size"_a = nb::none(), "scale_factor"_a = nb::none(), "mode"_a = "nearest",
      align_corners, "recompute_scale_factor"_a = nb::none(), "antialias"_a = false,
      "Resizes the one to three axes after the channels. The modes are 'nearest', "
      "'nearest-exact',\n"
      "'linear', 'bilinear', 'trilinear', 'bicubic' and 'area'.");
  bind_function(
      module, "grid_sample",
      [](const Tensor& x, const Tensor& grid, NamedInterpolation mode, NamedGridPadding padding,
         std::optional<bool> aligns) {
        return nn::grid_sample(x, grid, {mode.value, padding.value, aligns.value_or(false)});
      },
      "input"_a, "grid"_a, "mode"_a = "bilinear", "padding_mode"_a = "zeros", align_corners,
      "The input's values at the points of a grid of shape (batch, height, width, 2) or (batch,\n"
      "depth, height, width, 3). A point is (x, y) or (x, y, z), from -1 to 1. The modes are\n"
      "'bilinear', 'nearest', and for images 'bicubic'.");
  bind_function(
      module, "affine_grid",
      [](const Tensor& theta, const Shape& size, std::optional<bool> aligns) {
        return nn::affine_grid(theta, size, aligns.value_or(false));
      },
      "theta"_a, "size"_a, align_corners,
      "The grid that matrices of shape (batch, 2, 3) or (batch, 3, 4) map a result of that size "
      "to.");
}

void bind_patches(nb::module_& module) {
  bind_layer<nn::PixelShuffle>(module, {"PixelShuffle", "`pixel_shuffle` as a layer."});
  bind_layer<nn::PixelUnshuffle>(module, {"PixelUnshuffle", "`pixel_unshuffle` as a layer."});
  bind_layer<nn::Unfold>(module, {"Unfold", "`unfold` as a layer."});
  bind_layer<nn::Fold>(module, {"Fold", "`fold` as a layer."});
  bind_function(module, "pixel_shuffle", nn::pixel_shuffle, "input"_a, "upscale_factor"_a,
                "Spreads each run of `upscale_factor`^2 channels over a square of pixels.");
  bind_function(module, "pixel_unshuffle", nn::pixel_unshuffle, "input"_a, "downscale_factor"_a,
                "The inverse of `pixel_shuffle`.");
  bind_function(
      module, "unfold",
      [](const Tensor& x, const Spatial& kernel, const Spatial& dilation, const Spatial& padding,
         const Spatial& stride) { return nn::unfold(x, kernel, {dilation, padding, stride}); },
      "input"_a, "kernel_size"_a, "dilation"_a = 1, "padding"_a = 0, "stride"_a = 1,
      "From (batch, channels, height, width) to (batch, channels * the kernel's elements, "
      "windows).");
  bind_function(
      module, "fold",
      [](const Tensor& x, const Spatial& size, const Spatial& kernel, const Spatial& dilation,
         const Spatial& padding,
         const Spatial& stride) { return nn::fold(x, size, kernel, {dilation, padding, stride}); },
      "input"_a, "output_size"_a, "kernel_size"_a, "dilation"_a = 1, "padding"_a = 0,
      "stride"_a = 1, "The transpose of `unfold`, which adds the windows up where they overlap.");
}

}  // namespace

void bind_spatial(nb::module_& module) {
  for (const auto bind :
       {bind_convolutions<1>, bind_convolutions<2>, bind_convolutions<3>, bind_pooling<1>,
        bind_pooling<2>, bind_pooling<3>, bind_resampling, bind_patches})
    bind(module);
}

}  // namespace frit::python
