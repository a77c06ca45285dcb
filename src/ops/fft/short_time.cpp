// The short-time Fourier transform and its inverse.

#include <cmath>

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/fft.hpp"
#include "frit/reduction.hpp"
#include "ops/fft/transform.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/shared.hpp"
#include "tensor/history.hpp"

namespace frit::fft {
namespace {

/// Adds up frames, which are the last two axes, where they lie in a signal of that length.
Tensor overlap_add(const Tensor& frames, std::int64_t hop, std::int64_t length) {
  const std::size_t axis = frames.shape().size() - 2;
  const std::int64_t count = frames.shape()[axis], size = frames.shape().back();
  const Tensor places =
      ops::positions_in(frames, {count, 1}) * hop + ops::positions_in(frames, {size});
  const Tensor silence =
      zeros(replace_axes(frames.shape(), axis, 2, {length}), {frames.dtype(), frames.device()});
  return ops::put_along(ops::scatter_add_along, silence, places, frames, axis);
}

/// The transpose of that, as a view.
Tensor frames_of(const Tensor& x, std::int64_t size, std::int64_t hop) {
  const std::size_t axis = x.shape().size() - 1;
  const std::int64_t count = (x.shape().back() - size) / hop + 1;
  const Shape shape = replace_axes(x.shape(), axis, 1, {count, size});
  check_shape("stft", shape);
  if (count == 1) hop = 0;
  Layout layout = contiguous_layout(x.shape());
  const std::int64_t unit = std::exchange(layout.strides.back(), hop);
  layout.strides.push_back(size == 1 ? 0 : unit);
  return tensor::recorded_linear(tensor::wrap(graph::make_view(tensor::node_of(x), shape, layout)),
                                 x, [hop](const Tensor& cotangent, const Shape& signal) {
                                   return overlap_add(cotangent, hop, signal.back());
                                 });
}

/// The arguments that both directions share, checked.
struct Framing {
  Framing(std::string_view op, const Tensor& x, std::int64_t n_fft, const auto& options)
      : hop(options.hop_length.value_or(std::max<std::int64_t>(n_fft / 4, 1))),
        margin(options.center ? n_fft / 2 : 0),
        norm(options.normalized ? Norm::kOrtho : Norm::kBackward) {
    if (n_fft < 1 || n_fft > ops::kLongestTransform)
      fail<ValueError>("{}: n_fft must be from 1 to 2^31, not {}.", op, n_fft);
    if (hop < 1) fail<ValueError>("{}: hop_length must be at least 1, not {}.", op, hop);
    const std::optional<Tensor>& given = options.window;
    const std::int64_t length = options.win_length.value_or(given ? given->size() : n_fft);
    if (length < 1 || length > n_fft) {
      fail<ValueError>("{}: the window's length must be from 1 to n_fft = {}, not {}.", op, n_fft,
                       length);
    }
    if (given && given->shape() != Shape{length})
      fail<ValueError>("{}: the window must have shape ({},), not {}.", op, length, given->shape());
    if (given) ops::check_same_device(op, x, *given);
    const DType real = is_inexact(x.dtype()) ? ir_dtype_of(x.dtype()) : default_dtype();
    window = given ? astype(*given, result_type(given->dtype(), real))
                   : ones({length}, {real, x.device()});
    window = pad(window, {(n_fft - length) / 2, (n_fft - length + 1) / 2});
  }

  std::int64_t hop, margin;
  Norm norm;
  /// Of `n_fft` points.
  Tensor window;
};

/// Throws unless each sample's weight stands out from the rounding errors of the greatest.
void check_coverage(const Tensor& weights, const Framing& framing) {
  if (weights.size() == 0) return;
  const Tensor values = tensor::detached(weights);
  const double epsilon = std::ldexp(1.0, -fraction_bits(values.dtype()));
  const Tensor is_lost = values <= max(values) * (epsilon * epsilon);
  if (!any(is_lost).item<bool>()) return;
  fail<ValueError>(
      "istft: the window gives sample {} no weight in any frame, so it cannot be recovered. Use "
      "{}a "
      "shorter hop_length than {}, or a window without zeros.",
      argmax(astype(is_lost, uint8)).item<std::int64_t>(),
      framing.margin == 0 ? "center=True, " : "", framing.hop);
}

}  // namespace

Tensor stft(const Tensor& x, std::int64_t n_fft, const StftOptions& options) {
  const Framing framing("stft", x, n_fft, options);
  if (x.ndim() == 0 || x.shape().back() < std::max<std::int64_t>(n_fft - 2 * framing.margin, 1)) {
    fail<ValueError>("stft: the last axis of shape {} is too short for a frame of n_fft = {}.",
                     x.shape(), n_fft);
  }
  std::vector<std::pair<std::int64_t, std::int64_t>> margins(x.shape().size());
  margins.back() = {framing.margin, framing.margin};
  const Tensor padded = pad(x, margins, {.mode = options.pad_mode});
  const Tensor frames = frames_of(padded, n_fft, framing.hop) * framing.window;
  const bool is_real = !is_complex(frames.dtype()),
             is_onesided = options.onesided.value_or(is_real);
  if (is_onesided && !is_real)
    fail<ValueError>("stft: a complex signal or window needs both sides of the spectrum.");
  return matrix_transpose((is_onesided ? rfft : fft)(frames, {.norm = framing.norm}));
}

Tensor istft(const Tensor& x, std::int64_t n_fft, const IstftOptions& options) {
  const Framing framing("istft", x, n_fft, options);
  if (!is_complex(x.dtype())) ops::reject_dtype("istft", x.dtype(), is_complex);
  const std::int64_t bins = x.ndim() < 2 ? 0 : x.shape()[x.shape().size() - 2];
  const bool is_onesided = options.onesided.value_or(bins != n_fft);
  const std::int64_t expected = is_onesided ? n_fft / 2 + 1 : n_fft;
  if (bins != expected || x.shape().back() == 0) {
    fail<ValueError>("istft: for n_fft = {}, the shape must be (..., {}, frames), not {}.", n_fft,
                     expected, x.shape());
  }
  if (options.return_complex ? is_onesided : is_complex(framing.window.dtype())) {
    fail<ValueError>(
        "istft: a complex signal or window needs both sides of the spectrum, and return_complex.");
  }
  const std::int64_t count = x.shape().back();
  if (framing.hop > n_fft)
    fail<ValueError>("istft: frames of {} samples that lie {} apart leave gaps.", n_fft,
                     framing.hop);
  const std::int64_t whole = n_fft + framing.hop * (count - 1);
  const std::int64_t length = options.length.value_or(whole - 2 * framing.margin);
  if (length < 0) fail<ValueError>("istft: length must not be negative, and is {}.", length);

  const auto signal_of = [&](const Tensor& frames) {
    return narrow(overlap_add(frames, framing.hop, whole), -1, framing.margin,
                  std::min(length, whole - framing.margin));
  };
  const Tensor conjugate = ops::conj_if_complex(framing.window);
  const Tensor weights = signal_of(broadcast_to(real(framing.window * conjugate), {count, n_fft}));
  check_coverage(weights, framing);
  const Tensor frames = (options.return_complex ? ifft : irfft)(matrix_transpose(x),
                                                                {.n = n_fft, .norm = framing.norm});
  const Tensor signal = signal_of(frames * conjugate) / weights;
  return ops::resized(signal, signal.shape().size() - 1, length);
}

}  // namespace frit::fft
