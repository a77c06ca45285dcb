// Resizing, one axis at a time. The weights are worked out in double precision on the host.

#include <algorithm>
#include <cmath>
#include <span>

#include "frit/nn/pooling.hpp"
#include "frit/nn/resampling.hpp"
#include "internal/axis_map.hpp"
#include "internal/mutation.hpp"
#include "nn/spatial/axes.hpp"
#include "nn/spatial/cubic.hpp"

namespace frit::nn {
namespace {

using enum Interpolation;
using internal::AxisMap;

bool is_nearest(Interpolation mode) { return mode == kNearest || mode == kNearestExact; }
bool has_filter(Interpolation mode) { return !is_nearest(mode) && mode != kArea; }
std::string_view name_of(Interpolation mode) { return choice_of(&mode).name(); }

void check_resizing(std::string_view op, const InterpolateOptions& options) {
  if (options.size.list().empty() == options.scale_factor.list().empty())
    fail<ValueError>("{}: give either size or scale_factor.", op);
  for (const std::int64_t each : options.size.list()) at_least(op, "size", each, 1);
  for (const double each : options.scale_factor.list()) {
    if (!(each > 0) || std::isinf(each))
      fail<ValueError>("{}: scale_factor must be finite and above 0, not {}.", op, each);
  }
  if (!has_filter(options.mode) && (options.align_corners == true || options.antialias)) {
    fail<ValueError>("{}: {} is for the linear and cubic modes, not for '{}'.", op,
                     options.antialias ? "antialias" : "align_corners", name_of(options.mode));
  }
  if (options.recompute_scale_factor == true && options.scale_factor.list().empty())
    fail<ValueError>("{}: recompute_scale_factor needs a scale_factor.", op);
}

/// One axis's change of size.
class Resizing {
 public:
  /// `factor` is 0 unless positions follow from it.
  Resizing(std::int64_t inputs, std::int64_t outputs, double factor,
           const InterpolateOptions& options)
      : map_{inputs, outputs}, options_(options), aligns_(options.align_corners.value_or(false)) {
    const auto from = static_cast<double>(inputs), to = static_cast<double>(outputs);
    step_ = aligns_      ? (outputs > 1 ? (from - 1) / (to - 1) : 0)
            : factor > 0 ? 1 / factor
                         : from / to;
  }

  AxisMap map() && {
    const double reach = options_.antialias ? std::max(step_, 1.0) : 1;
    AxisMap::check_size("interpolate", static_cast<double>(map_.outputs) * 2 * radius() * reach);
    for (std::int64_t output = 0; output < map_.outputs; ++output) {
      if (is_nearest(options_.mode)) {
        add_nearest(output);
      } else if (options_.antialias) {
        add_widened(output, reach);
      } else {
        add_filtered(output);
      }
    }
    return std::move(map_);
  }

 private:
  double radius() const {
    return is_nearest(options_.mode) ? 0.5 : options_.mode == kBicubic ? 2 : 1;
  }

  double filter(double distance) const {
    const double a = options_.antialias ? kSmoothCubic : kSharpCubic;
    if (distance >= radius()) return 0;
    if (options_.mode != kBicubic) return 1 - distance;
    return distance < 1 ? cubic_near(distance, a) : cubic_far(distance, a);
  }

  // PyTorch scales in float32, and models that were trained on it expect its very choices. That
  // would skip elements of a long axis.
  void add_nearest(std::int64_t output) {
    constexpr std::int64_t kLongestInFloat32 = std::int64_t{1} << 22;
    const double own = static_cast<double>(output) + (options_.mode == kNearestExact ? 0.5 : 0);
    const double source = std::max(map_.inputs, map_.outputs) > kLongestInFloat32
                              ? own * step_
                              : static_cast<float>(own) * static_cast<float>(step_);
    map_.terms.push_back({output, std::min(static_cast<std::int64_t>(source), map_.inputs - 1)});
  }

  // Past the image, its edge repeats.
  void add_filtered(std::int64_t output) {
    const auto own = static_cast<double>(output);
    double source = aligns_ ? own * step_ : (own + 0.5) * step_ - 0.5;
    if (options_.mode != kBicubic) source = std::max(source, 0.0);
    const auto taps = static_cast<std::int64_t>(radius());
    const auto below = static_cast<std::int64_t>(std::floor(source));
    for (std::int64_t input = below - taps + 1; input <= below + taps; ++input) {
      const double weight = filter(std::abs(static_cast<double>(input) - source));
      if (weight != 0)
        map_.terms.push_back({output, std::clamp<std::int64_t>(input, 0, map_.inputs - 1), weight});
    }
  }

  // What is left of the filter within the image is scaled to a sum of 1.
  void add_widened(std::int64_t output, double reach) {
    const double center = (static_cast<double>(output) + 0.5) * step_, half = radius() * reach;
    const auto first = std::max<std::int64_t>(std::llround(center - half), 0);
    const auto end = std::min<std::int64_t>(std::llround(center + half), map_.inputs);
    const std::size_t start = map_.terms.size();
    double total = 0;
    for (std::int64_t input = first; input < end; ++input) {
      const double weight = filter(std::abs(static_cast<double>(input) + 0.5 - center) / reach);
      if (weight != 0) map_.terms.push_back({output, input, weight});
      total += weight;
    }
    for (AxisMap::Term& term : std::span(map_.terms).subspan(start)) term.weight /= total;
  }

  AxisMap map_;
  const InterpolateOptions& options_;
  bool aligns_;
  /// From one output to the next, in inputs.
  double step_;
};

/// The number of axes to resize.
std::size_t check_resizable(const Tensor& x, Interpolation mode) {
  const std::int64_t axes = x.ndim() - 2;
  const std::int64_t wanted = mode == kLinear ? 1 : mode == kTrilinear ? 3 : 2;
  if (has_filter(mode) && axes != wanted) {
    fail<ValueError>("interpolate: mode '{}' takes an input of (batch, channels, {}), not {}.",
                     name_of(mode), names_of_axes(wanted), x.shape());
  }
  if (axes < 1 || axes > 3) {
    fail<ValueError>(
        "interpolate: the input must have a batch, channels and 1 to 3 more axes, not shape {}.",
        x.shape());
  }
  check_has_pixels("interpolate", x, axes);
  return axes;
}

Shape scaled_size(const Shape& image, const std::vector<double>& factors) {
  Shape size;
  for (std::size_t axis = 0; axis < image.size(); ++axis) {
    const double length = std::floor(static_cast<double>(image[axis]) * factors[axis]);
    if (length < 1) {
      fail<ValueError>("interpolate: scale_factor {} leaves nothing of an axis of {}.",
                       factors[axis], image[axis]);
    }
    AxisMap::check_size("interpolate", length);
    size.push_back(static_cast<std::int64_t>(length));
  }
  return size;
}

/// Whether positions follow from `scale_factor`, and not from the sizes. As in PyTorch, some modes
/// go by the sizes where an axis keeps its length or doubles it.
bool follows_factor(const InterpolateOptions& options, std::size_t axes, std::int64_t inputs,
                    std::int64_t outputs) {
  if (options.recompute_scale_factor == true) return false;
  if (options.mode == kNearest && axes == 2) return outputs != inputs && outputs != 2 * inputs;
  return outputs != inputs || is_nearest(options.mode) ||
         (options.mode == kBicubic && !options.antialias);
}

}  // namespace

Choice choice_of(Interpolation* mode) {
  return {mode,
          {{"nearest", kNearest},
           {"nearest-exact", kNearestExact},
           {"linear", kLinear},
           {"bilinear", kBilinear},
           {"trilinear", kTrilinear},
           {"bicubic", kBicubic},
           {"area", kArea}}};
}

Tensor interpolate(const Tensor& x, const InterpolateOptions& options) {
  constexpr std::string_view kOp = "interpolate";
  check_resizing(kOp, options);
  const std::size_t axes = check_resizable(x, options.mode);
  std::vector<double> factors = options.scale_factor.list();
  if (factors.size() > 1 && factors.size() != axes) {
    fail<ValueError>("interpolate: scale_factor has {} numbers. Give one, or one for each of {}.",
                     factors.size(), axes);
  }
  const bool is_scaled = !factors.empty();
  factors.resize(axes, is_scaled ? factors[0] : 0);
  const Shape image = last_extents(x, axes);
  const Shape size =
      is_scaled ? scaled_size(image, factors) : per_axis(kOp, "size", options.size, axes, 1);
  if (options.mode == kArea) return adaptive_avg_pool(x, axes, size);
  Tensor y =
      is_nearest(options.mode) ? internal::unchanged(x) : as_wide_floats(kOp, "the input", x);
  for (std::size_t axis = axes; axis-- > 0;) {
    const double factor =
        follows_factor(options, axes, image[axis], size[axis]) ? factors[axis] : 0;
    if (size[axis] == image[axis] && (factor == 0 || factor == 1)) continue;
    y = Resizing(image[axis], size[axis], factor, options)
            .map()
            .apply(y, static_cast<std::int64_t>(2 + axis));
  }
  return astype(y, x.dtype());
}

void Upsample::initialize() { check_resizing("Upsample", options_); }

}  // namespace frit::nn
