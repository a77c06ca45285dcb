#pragma once

// Discrete Fourier transforms, as in the Array API standard and NumPy. Every length takes
// O(n log n) time. Half precision is widened to float32, and integers take the default dtype.

#include <cstdint>
#include <optional>

#include "frit/rearranging.hpp"
#include "frit/tensor.hpp"
#include "frit/views.hpp"

#pragma GCC visibility push(default)
namespace frit::fft {

/// Which direction divides by the number of points. With `kOrtho`, each divides by its root.
enum class Norm : std::uint8_t { kBackward, kOrtho, kForward };

/// The options of a transform along one axis.
struct Options {
  /// The signal's length. The input is cut or padded with zeros to fit it. Left out, it is the
  /// input's, or `2 * (m - 1)` for half a spectrum of `m` elements.
  std::optional<std::int64_t> n{};
  std::int64_t axis = -1;
  Norm norm = Norm::kBackward;
};

/// `result[k] = sum(x[j] * exp(-2 pi i j k / n))`.
Tensor fft(const Tensor& x, const Options& options = {});
/// The inverse of `fft`.
Tensor ifft(const Tensor& x, const Options& options = {});
/// The first `n / 2 + 1` elements of a real signal's `fft`. The rest would be their conjugates.
Tensor rfft(const Tensor& x, const Options& options = {});
/// The inverse of `rfft`. It ignores the imaginary parts that no real signal's spectrum has.
Tensor irfft(const Tensor& x, const Options& options = {});
/// The real `fft` of a Hermitian signal, from its first half.
Tensor hfft(const Tensor& x, const Options& options = {});
/// The inverse of `hfft`.
Tensor ihfft(const Tensor& x, const Options& options = {});

/// The options of a transform along several axes.
struct AxesOptions {
  /// An `n` for each axis. With -1, it is the input's extent.
  std::optional<Shape> s{};
  /// Left out, they are the last ones: as many as `s` has, or else two for `fft2` and its like, and
  /// all for the others.
  Axes axes{};
  Norm norm = Norm::kBackward;
};

/// `fft` along each axis.
Tensor fftn(const Tensor& x, const AxesOptions& options = {});
/// The inverse of `fftn`.
Tensor ifftn(const Tensor& x, const AxesOptions& options = {});
/// `rfft` along the last of the axes, and `fft` along the others.
Tensor rfftn(const Tensor& x, const AxesOptions& options = {});
/// The inverse of `rfftn`.
Tensor irfftn(const Tensor& x, const AxesOptions& options = {});

/// The same four, along the last two axes by default.
Tensor fft2(const Tensor& x, const AxesOptions& options = {});
Tensor ifft2(const Tensor& x, const AxesOptions& options = {});
Tensor rfft2(const Tensor& x, const AxesOptions& options = {});
Tensor irfft2(const Tensor& x, const AxesOptions& options = {});

/// The options of `fftfreq` and `rfftfreq`.
struct FrequencyOptions {
  /// The time from one sample to the next.
  double d = 1;
  std::optional<DType> dtype{};
  std::optional<Device> device{};
};

/// The frequency of each element of `fft`, in cycles per unit of time: 0, the positive ones, and
/// then the negative ones.
Tensor fftfreq(std::int64_t n, const FrequencyOptions& options = {});
/// The same for `rfft`, which has no negative ones.
Tensor rfftfreq(std::int64_t n, const FrequencyOptions& options = {});

/// The options of `fftshift` and `ifftshift`.
struct ShiftOptions {
  Axes axes{};
};

/// Rolls a spectrum so that its frequencies ascend; by default along all axes.
Tensor fftshift(const Tensor& x, const ShiftOptions& options = {});
/// The inverse of `fftshift`.
Tensor ifftshift(const Tensor& x, const ShiftOptions& options = {});

/// The options of `stft`, which are PyTorch's.
struct StftOptions {
  /// From one frame to the next; by default a quarter of `n_fft`.
  std::optional<std::int64_t> hop_length{};
  /// By default the window's, or `n_fft` without one. A shorter window lies in the frame's middle.
  std::optional<std::int64_t> win_length{};
  /// By default all ones.
  std::optional<Tensor> window{};
  /// Whether the signal is padded so that frame `t` has sample `t * hop_length` in its middle.
  bool center = true;
  PadMode pad_mode = PadMode::kReflect;
  /// Whether to divide by the root of `n_fft`.
  bool normalized = false;
  /// Whether to leave out the negative frequencies; by default if signal and window are real.
  std::optional<bool> onesided{};
};

/// The spectra of overlapping frames of the last axis, as (..., frequencies, frames).
Tensor stft(const Tensor& x, std::int64_t n_fft, const StftOptions& options = {});

/// The options of `istft`. The first five are those that `stft` was given.
struct IstftOptions {
  std::optional<std::int64_t> hop_length{}, win_length{};
  std::optional<Tensor> window{};
  bool center = true;
  bool normalized = false;
  /// By default, whether there are fewer than `n_fft` frequencies.
  std::optional<bool> onesided{};
  /// The signal's length, to which the result is cut or padded with zeros.
  std::optional<std::int64_t> length{};
  /// A real signal is made from the frequencies that are not negative.
  bool return_complex = false;
};

/// The signal whose `stft` is nearest, by least squares. It evaluates the window, and throws if a
/// sample has no weight in any frame.
Tensor istft(const Tensor& x, std::int64_t n_fft, const IstftOptions& options = {});

/// The options of the windows.
struct WindowOptions {
  /// A periodic window suits `stft`. It is a symmetric one of `n + 1` points, less the last.
  bool periodic = true;
  std::optional<DType> dtype{};
  std::optional<Device> device{};
};

/// `0.5 - 0.5 cos(t)`, for t from 0 to 2 pi.
Tensor hann_window(std::int64_t n, const WindowOptions& options = {});
/// `0.54 - 0.46 cos(t)`.
Tensor hamming_window(std::int64_t n, const WindowOptions& options = {});
/// `0.42 - 0.5 cos(t) + 0.08 cos(2 t)`.
Tensor blackman_window(std::int64_t n, const WindowOptions& options = {});
/// A triangle that rises from 0 to 1.
Tensor bartlett_window(std::int64_t n, const WindowOptions& options = {});

/// The options of `kaiser_window`.
struct KaiserOptions {
  bool periodic = true;
  /// A larger one gives lower side lobes, and a wider main lobe. It is at most 700.
  double beta = 12;
  std::optional<DType> dtype{};
  std::optional<Device> device{};
};

/// `i0(beta sqrt(1 - t^2)) / i0(beta)`, for t from -1 to 1.
Tensor kaiser_window(std::int64_t n, const KaiserOptions& options = {});

}  // namespace frit::fft
#pragma GCC visibility pop
