// The public transforms: their checks, lengths and scales.

#include "frit/fft.hpp"

#include <cmath>

#include "frit/elementwise.hpp"
#include "ops/fft/transform.hpp"
#include "ops/shared.hpp"

namespace frit::fft {
namespace {

using ops::Direction;

enum class Signal : bool { kComplex, kReal };

/// The axes of one call, with the signal's length along each.
class Call {
 public:
  Call(std::string_view op, const Tensor& x, Direction direction, Signal signal)
      : op_(op), x_(x), direction_(direction), is_real_(signal == Signal::kReal) {}

  Tensor run(const Options& options) {
    add_axis(options.axis, options.n);
    return transform(options.norm);
  }

  Tensor run(const AxesOptions& options, std::optional<std::int64_t> usual_count = {}) {
    const std::optional<Shape>& lengths = options.s;
    const std::int64_t count = lengths ? std::ssize(*lengths) : usual_count.value_or(x_.ndim());
    const Shape axes = options.axes.list().value_or(ops::count_from(-count, count));
    normalize_axes(op_, axes, x_.shape());
    if (lengths && lengths->size() != axes.size()) {
      fail<ValueError>("{}: s must have a length for each axis, but s is {} and axes is {}.", op_,
                       *lengths, axes);
    }
    if (is_real_ && axes.empty()) fail<ValueError>("{}: there must be an axis to transform.", op_);
    for (std::size_t i = 0; i < axes.size(); ++i) {
      std::optional<std::int64_t> length;
      if (lengths) length = (*lengths)[i];
      if (length == -1) length = x_.shape()[normalize_axis(op_, axes[i], x_.shape())];
      add_axis(axes[i], length, i + 1 == axes.size());
    }
    return transform(options.norm);
  }

 private:
  void add_axis(std::int64_t given, std::optional<std::int64_t> n, bool is_last = true) {
    const std::size_t axis = normalize_axis(op_, given, x_.shape());
    const std::int64_t extent = x_.shape()[axis];
    const bool is_half = is_last && is_real_ && direction_ == Direction::kInverse;
    const std::int64_t length = n.value_or(is_half ? 2 * (extent - 1) : extent);
    if (length < 1 && !n) {
      fail<ValueError>("{}: axis {} of shape {} leaves no points to transform. Give the length.",
                       op_, given, x_.shape());
    }
    if (length < 1 || length > ops::kLongestTransform)
      fail<ValueError>("{}: a length must be from 1 to 2^31, not {}.", op_, length);
    axes_.push_back(static_cast<std::int64_t>(axis));
    lengths_.push_back(length);
  }

  Tensor converted() const {
    const DType given = x_.dtype();
    const DType real = is_inexact(given) ? ir_dtype_of(given) : default_dtype();
    ops::check_holds(op_, tensor::node_of(x_).device, real);
    if (!is_real_ || direction_ == Direction::kInverse) return astype(x_, complex_of(real));
    if (is_complex(given)) {
      fail<TypeError>("{}: the signal must be real, not {}. Take its real part, or use fft.", op_,
                      given);
    }
    return astype(x_, real);
  }

  double scale_for(Norm norm) const {
    double points = 1;
    for (const std::int64_t length : lengths_) points *= static_cast<double>(length);
    if (norm == Norm::kOrtho) return std::sqrt(1 / points);
    return (norm == Norm::kBackward) == (direction_ == Direction::kInverse) ? 1 / points : 1;
  }

  /// The first step takes the whole scale, which then rounds once.
  Tensor transform(Norm norm) const {
    Tensor x = converted();
    double scale = scale_for(norm);
    const auto fitted = [&](std::size_t i) { return ops::resized(x, axes_[i], lengths_[i]); };
    const std::size_t complex_axes = axes_.size() - (is_real_ ? 1 : 0);
    if (is_real_ && direction_ == Direction::kForward)
      x = ops::half_spectrum(fitted(complex_axes), axes_.back(), std::exchange(scale, 1));
    for (std::size_t i = complex_axes; i-- > 0;)
      x = ops::complex_transform(fitted(i), axes_[i], direction_, std::exchange(scale, 1));
    if (!is_real_ || direction_ == Direction::kForward) return x;
    return ops::real_signal(ops::resized(x, axes_.back(), lengths_.back() / 2 + 1), axes_.back(),
                            lengths_.back(), scale);
  }

  std::string_view op_;
  const Tensor& x_;
  Direction direction_;
  bool is_real_;
  Shape axes_, lengths_;
};

/// For a transform that is computed as one in the other direction.
Options reversed(Options options) {
  if (options.norm != Norm::kOrtho)
    options.norm = options.norm == Norm::kBackward ? Norm::kForward : Norm::kBackward;
  return options;
}

Tensor shifted(std::string_view op, const Tensor& x, const ShiftOptions& options, int sign) {
  const Shape axes = options.axes.list().value_or(ops::count_from(0, x.ndim()));
  normalize_axes(op, axes, x.shape());
  if (axes.empty()) return x;
  Shape shifts;
  for (const std::int64_t axis : axes)
    shifts.push_back(sign * (x.shape()[normalize_axis(op, axis, x.shape())] / 2));
  return roll(x, shifts, {.axis = axes});
}

}  // namespace

Tensor fft(const Tensor& x, const Options& options) {
  return Call("fft", x, Direction::kForward, Signal::kComplex).run(options);
}
Tensor ifft(const Tensor& x, const Options& options) {
  return Call("ifft", x, Direction::kInverse, Signal::kComplex).run(options);
}
Tensor rfft(const Tensor& x, const Options& options) {
  return Call("rfft", x, Direction::kForward, Signal::kReal).run(options);
}
Tensor irfft(const Tensor& x, const Options& options) {
  return Call("irfft", x, Direction::kInverse, Signal::kReal).run(options);
}
Tensor hfft(const Tensor& x, const Options& options) {
  return Call("hfft", ops::conj_if_complex(x), Direction::kInverse, Signal::kReal)
      .run(reversed(options));
}
Tensor ihfft(const Tensor& x, const Options& options) {
  return conj(Call("ihfft", x, Direction::kForward, Signal::kReal).run(reversed(options)));
}

Tensor fftn(const Tensor& x, const AxesOptions& options) {
  return Call("fftn", x, Direction::kForward, Signal::kComplex).run(options);
}
Tensor ifftn(const Tensor& x, const AxesOptions& options) {
  return Call("ifftn", x, Direction::kInverse, Signal::kComplex).run(options);
}
Tensor rfftn(const Tensor& x, const AxesOptions& options) {
  return Call("rfftn", x, Direction::kForward, Signal::kReal).run(options);
}
Tensor irfftn(const Tensor& x, const AxesOptions& options) {
  return Call("irfftn", x, Direction::kInverse, Signal::kReal).run(options);
}

Tensor fft2(const Tensor& x, const AxesOptions& options) {
  return Call("fft2", x, Direction::kForward, Signal::kComplex).run(options, 2);
}
Tensor ifft2(const Tensor& x, const AxesOptions& options) {
  return Call("ifft2", x, Direction::kInverse, Signal::kComplex).run(options, 2);
}
Tensor rfft2(const Tensor& x, const AxesOptions& options) {
  return Call("rfft2", x, Direction::kForward, Signal::kReal).run(options, 2);
}
Tensor irfft2(const Tensor& x, const AxesOptions& options) {
  return Call("irfft2", x, Direction::kInverse, Signal::kReal).run(options, 2);
}

Tensor fftshift(const Tensor& x, const ShiftOptions& options) {
  return shifted("fftshift", x, options, 1);
}
Tensor ifftshift(const Tensor& x, const ShiftOptions& options) {
  return shifted("ifftshift", x, options, -1);
}

}  // namespace frit::fft
