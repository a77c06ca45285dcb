// Windows and frequencies. They are computed in float64 on the CPU, and rounded once.

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/evaluation.hpp"
#include "frit/fft.hpp"
#include "frit/functions.hpp"
#include "frit/special.hpp"
#include "ops/fft/roots_of_unity.hpp"
#include "ops/fft/transform.hpp"
#include "ops/shared.hpp"

namespace frit::fft {
namespace {

void check_count(std::string_view op, std::int64_t n, std::int64_t least) {
  if (n < least || n > ops::kLongestTransform)
    fail<ValueError>("{}: n must be from {} to 2^31, not {}.", op, least, n);
}

/// It is evaluated, so that no kernel that broadcasts it computes it again for each row.
Tensor as_asked(std::string_view op, const Tensor& values, const auto& options) {
  const DType dtype = options.dtype.value_or(default_dtype());
  if (!is_floating(dtype)) ops::reject_dtype(op, dtype, is_floating);
  const Device device = options.device.value_or(default_device());
  ops::check_holds(op, tensor::Internals::inside(device), dtype);
  Tensor result = astype(values, dtype).to_device(device);
  eval(result);
  return result;
}

/// For so many cycles in all of the signal.
Tensor frequencies(std::string_view op, const Tensor& cycles, std::int64_t n,
                   const FrequencyOptions& options) {
  if (options.d == 0) fail<ValueError>("{}: the samples' spacing d must not be 0.", op);
  return as_asked(op, astype(cycles, float64) / (static_cast<double>(n) * options.d), options);
}

/// `shape` gets each point's distance from the nearer end, and the distance between the ends.
Tensor window(std::string_view op, std::int64_t n, const auto& options, const auto& shape) {
  check_count(op, n, 0);
  const Tensor k = ops::count_on_host(n);
  if (n <= 1) return as_asked(op, k + 1, options);
  const std::int64_t period = options.periodic ? n : n - 1;
  return as_asked(op, shape(minimum(k, period - k), period), options);
}

/// `0.5 - 0.5 cos(2 pi k / period)`, as a square, which does not cancel near the ends.
Tensor raised_cosine(const Tensor& k, std::int64_t period) {
  return square(imag(ops::roots_of_unity(k, 2 * period)));
}

}  // namespace

Tensor fftfreq(std::int64_t n, const FrequencyOptions& options) {
  check_count("fftfreq", n, 1);
  const Tensor k = ops::count_on_host(n);
  return frequencies("fftfreq", where(2 * k < n, k, k - n), n, options);
}

Tensor rfftfreq(std::int64_t n, const FrequencyOptions& options) {
  check_count("rfftfreq", n, 1);
  return frequencies("rfftfreq", ops::count_on_host(n / 2 + 1), n, options);
}

Tensor hann_window(std::int64_t n, const WindowOptions& options) {
  return window("hann_window", n, options, raised_cosine);
}

Tensor hamming_window(std::int64_t n, const WindowOptions& options) {
  return window("hamming_window", n, options, [](const Tensor& k, std::int64_t period) {
    return 0.08 + 0.92 * raised_cosine(k, period);
  });
}

Tensor blackman_window(std::int64_t n, const WindowOptions& options) {
  return window("blackman_window", n, options, [](const Tensor& k, std::int64_t period) {
    const Tensor hann = raised_cosine(k, period);
    return hann * (0.36 + 0.64 * hann);
  });
}

Tensor bartlett_window(std::int64_t n, const WindowOptions& options) {
  return window("bartlett_window", n, options, [](const Tensor& k, std::int64_t period) {
    return astype(2 * k, float64) / period;
  });
}

Tensor kaiser_window(std::int64_t n, const KaiserOptions& options) {
  constexpr double kLargestBeta = 700;
  if (!(options.beta >= 0 && options.beta <= kLargestBeta))
    fail<ValueError>("kaiser_window: beta must be from 0 to 700, not {}.", options.beta);
  return window("kaiser_window", n, options, [&](const Tensor& k, std::int64_t period) {
    const Tensor height = 2 * sqrt(astype(k * (period - k), float64)) / period;
    return i0(options.beta * height) / i0(full_like(height, options.beta));
  });
}

}  // namespace frit::fft
