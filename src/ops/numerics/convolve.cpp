#include <algorithm>
#include <string_view>

#include "frit/autocast.hpp"
#include "frit/convolution.hpp"
#include "frit/creation.hpp"
#include "frit/numerics.hpp"
#include "frit/rearranging.hpp"
#include "frit/views.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/linalg/operands.hpp"
#include "ops/shared.hpp"
#include "tensor/history.hpp"

namespace frit {
namespace {

/// Up to here, one fused pass is faster than the convolution engine.
constexpr std::int64_t kMostFusedTaps = 8;
/// The engine's lanes go across channels, so a signal is cut into so many.
constexpr std::int64_t kChannels = 32;

/// A view of a vector as rows that start `step` apart, and may overlap.
Tensor overlapping_rows(const Tensor& x, const Shape& shape, std::int64_t step) {
  const Layout layout{{shape[0] > 1 ? step : 0, 1}};
  const auto add_up = [step](const Tensor& cotangent, const Shape& whole) {
    const Tensor places = ops::positions_along(cotangent, 0, cotangent.shape()[0]) * step +
                          ops::positions_along(cotangent, 1, cotangent.shape()[1]);
    return ops::put_along(ops::scatter_add_along,
                          zeros(whole, {cotangent.dtype(), cotangent.device()}), places, cotangent,
                          0);
  };
  return tensor::recorded_linear(tensor::wrap(graph::make_view(tensor::node_of(x), shape, layout)),
                                 x, add_up);
}

/// `result[k] = sum(signal[i + k] * taps[i])`, where the signal is no shorter than the taps.
Tensor slide(const Tensor& signal, const Tensor& taps, Overlap mode) {
  const std::int64_t reach = taps.size() - 1;
  const std::int64_t before = mode == Overlap::kFull   ? reach
                              : mode == Overlap::kSame ? taps.size() / 2
                                                       : 0;
  const std::int64_t after = mode == Overlap::kSame ? reach - before : before;
  const std::int64_t count = before + signal.size() + after - reach;
  if (taps.size() <= kMostFusedTaps) {
    const Tensor padded = pad(signal, {before, after});
    Tensor total = narrow(padded, 0, 0, count) * narrow(taps, 0, 0, 1);
    for (std::int64_t i = 1; i <= reach; ++i)
      total += narrow(padded, 0, i, count) * narrow(taps, 0, i, 1);
    return total;
  }
  const std::int64_t channels = std::min(kChannels, count), each = divide_up(count, channels);
  const Tensor padded = pad(signal, {before, after + channels * each - count});
  const autocast off(std::nullopt);
  const Tensor results =
      conv1d(overlapping_rows(padded, {channels, each + reach}, each),
             broadcast_to(taps, {channels, 1, taps.size()}), {.groups = channels});
  return narrow(reshape(results, {channels * each}), 0, 0, count);
}

DType dtype_of_sliding(std::string_view op, const Tensor& a, const Tensor& v) {
  if (a.ndim() > 1 || v.ndim() > 1 || a.size() == 0 || v.size() == 0) {
    fail<ValueError>(
        "{}: takes vectors that are not empty, not shapes {} and {}. For a batch, use "
        "vmap or conv1d.",
        op, a.shape(), v.shape());
  }
  return ops::bilinear_dtype(op, a, v);
}

Tensor as_signal(const Tensor& x, DType dtype) {
  return reshape(astype(x, widened(dtype)), {x.size()});
}

}  // namespace

Tensor convolve(const Tensor& a, const Tensor& v, const ConvolveOptions& options) {
  const DType dtype = dtype_of_sliding("convolve", a, v);
  const Tensor x = as_signal(a, dtype), y = as_signal(v, dtype);
  const bool is_swapped = y.size() > x.size();
  return astype(slide(is_swapped ? y : x, flip(is_swapped ? x : y), options.mode), dtype);
}

Tensor correlate(const Tensor& a, const Tensor& v, const CorrelateOptions& options) {
  const DType dtype = dtype_of_sliding("correlate", a, v);
  const Tensor x = as_signal(a, dtype), y = ops::conj_if_complex(as_signal(v, dtype));
  return astype(y.size() > x.size() ? flip(slide(y, x, options.mode)) : slide(x, y, options.mode),
                dtype);
}

}  // namespace frit
