// The module `frit.fft`.

#include "frit/fft.hpp"

#include "bindings/calls.hpp"
#include "bindings/pad_mode.hpp"

namespace frit::python {
namespace {

using NormName = Hinted<"Literal['backward', 'ortho', 'forward']">;

fft::Norm to_norm(std::string_view op, nb::handle name) {
  if (name.is_none()) return fft::Norm::kBackward;
  return choose<fft::Norm>(op, "norm", name,
                           {{"backward", fft::Norm::kBackward},
                            {"ortho", fft::Norm::kOrtho},
                            {"forward", fft::Norm::kForward}});
}

void bind_transform(nb::module_& module, const char* name,
                    Tensor (*transform)(const Tensor&, const fft::Options&), const char* summary) {
  module.def(
      name,
      [=](TensorLike x, Integer n, Integer axis, NormName norm) {
        return wrap(
            transform(*TensorArgument(name, x),
                      {to_optional_integer(name, n), to_integer(name, axis), to_norm(name, norm)}));
      },
      nb::arg(), "n"_a = nb::none(), "axis"_a = -1, "norm"_a.none() = "backward", summary);
}

void bind_transform(nb::module_& module, const char* name,
                    Tensor (*transform)(const Tensor&, const fft::AxesOptions&),
                    const char* summary) {
  module.def(
      name,
      [=](TensorLike x, Integers s, Integers axes, NormName norm) {
        return wrap(
            transform(*TensorArgument(name, x),
                      {unless_none<to_shape>(name, s), to_axes(name, axes), to_norm(name, norm)}));
      },
      nb::arg(), "s"_a = nb::none(), "axes"_a = nb::none(), "norm"_a.none() = "backward", summary);
}

void bind_transforms(nb::module_& module) {
  bind_transform(
      module, "fft", fft::fft,
      "result[k] = sum(x[j] * exp(-2j * pi * j * k / n)) along an axis, which is first\n"
      "cut or padded with zeros to n points. `norm` names the direction that divides by n.");
  bind_transform(module, "ifft", fft::ifft, "The inverse of `fft`.");
  bind_transform(module, "rfft", fft::rfft,
                 "The first n // 2 + 1 elements of a real signal's `fft`.");
  bind_transform(module, "irfft", fft::irfft,
                 "The inverse of `rfft`. By default n is even, so give it for an odd length.");
  bind_transform(module, "hfft", fft::hfft,
                 "The real `fft` of a Hermitian signal, from its first half.");
  bind_transform(module, "ihfft", fft::ihfft, "The inverse of `hfft`.");
  bind_transform(module, "fftn", fft::fftn,
                 "`fft` along several axes, by default all. s has an n for each.");
  bind_transform(module, "ifftn", fft::ifftn, "The inverse of `fftn`.");
  bind_transform(module, "rfftn", fft::rfftn,
                 "`rfft` along the last of the axes, and `fft` along the others.");
  bind_transform(module, "irfftn", fft::irfftn, "The inverse of `rfftn`.");
  bind_transform(module, "fft2", fft::fft2, "`fftn`, along the last two axes by default.");
  bind_transform(module, "ifft2", fft::ifft2, "The inverse of `fft2`.");
  bind_transform(module, "rfft2", fft::rfft2, "`rfftn`, along the last two axes by default.");
  bind_transform(module, "irfft2", fft::irfft2, "The inverse of `rfft2`.");
}

void bind_frequencies(nb::module_& module, const char* name,
                      Tensor (*make)(std::int64_t, const fft::FrequencyOptions&),
                      const char* summary) {
  module.def(
      name,
      [=](Integer n, RealNumber d, DTypeLike dtype, DeviceLike device) {
        return wrap(make(to_integer(name, n), {to_double(name, d), to_optional_dtype(name, dtype),
                                               to_optional_device(name, device)}));
      },
      nb::arg(), "d"_a = 1.0, nb::kw_only(), "dtype"_a = nb::none(), "device"_a = nb::none(),
      summary);
}

void bind_window(nb::module_& module, const char* name,
                 Tensor (*make)(std::int64_t, const fft::WindowOptions&), const char* summary) {
  module.def(
      name,
      [=](Integer n, bool periodic, DTypeLike dtype, DeviceLike device) {
        return wrap(make(to_integer(name, n), {periodic, to_optional_dtype(name, dtype),
                                               to_optional_device(name, device)}));
      },
      nb::arg(), "periodic"_a = true, nb::kw_only(), "dtype"_a = nb::none(),
      "device"_a = nb::none(), summary);
}

auto kaiser(Integer n, bool periodic, RealNumber beta, DTypeLike dtype, DeviceLike device) {
  constexpr std::string_view kOp = "kaiser_window";
  return wrap(fft::kaiser_window(to_integer(kOp, n),
                                 {periodic, to_double(kOp, beta), to_optional_dtype(kOp, dtype),
                                  to_optional_device(kOp, device)}));
}

using OptionalBool = Hinted<"bool">;

std::optional<bool> to_optional_bool(nb::handle object) {
  return object.is_none() ? std::nullopt : std::optional(static_cast<bool>(nb::bool_(object)));
}

std::optional<Tensor> to_window(std::string_view op, nb::handle window, nb::handle x) {
  if (window.is_none()) return std::nullopt;
  return to_tensor_among(op, window, std::array{x, window});
}

auto short_time(TensorLike x, Integer n_fft, Integer hop_length, Integer win_length,
                TensorLike window, bool center, PadModeName pad_mode, bool normalized,
                OptionalBool onesided, bool return_complex) {
  constexpr std::string_view kOp = "stft";
  if (!return_complex) {
    fail<ValueError>("stft: the result is always complex. Take its real and imag for the parts.");
  }
  return wrap(fft::stft(*TensorArgument(kOp, x, std::array{x.object, window.object}),
                        to_integer(kOp, n_fft),
                        {to_optional_integer(kOp, hop_length), to_optional_integer(kOp, win_length),
                         to_window(kOp, window, x), center, to_pad_mode(kOp, "pad_mode", pad_mode),
                         normalized, to_optional_bool(onesided)}));
}

auto inverse_short_time(TensorLike x, Integer n_fft, Integer hop_length, Integer win_length,
                        TensorLike window, bool center, bool normalized, OptionalBool onesided,
                        Integer length, bool return_complex) {
  constexpr std::string_view kOp = "istft";
  return wrap(fft::istft(
      *TensorArgument(kOp, x, std::array{x.object, window.object}), to_integer(kOp, n_fft),
      {to_optional_integer(kOp, hop_length), to_optional_integer(kOp, win_length),
       to_window(kOp, window, x), center, normalized, to_optional_bool(onesided),
       to_optional_integer(kOp, length), return_complex}));
}

}  // namespace

void bind_fft() {
  nb::module_ module = new_module("frit.fft");
  module.doc() = "Fourier transforms of any length, spectrograms and windows.";
  bind_transforms(module);
  bind_frequencies(module, "fftfreq", fft::fftfreq,
                   "The frequency of each element of `fft`, for n samples that lie d apart.");
  bind_frequencies(module, "rfftfreq", fft::rfftfreq,
                   "The frequency of each element of `rfft`, for n samples that lie d apart.");
  bind_with_options<Axes>(
      module, "fftshift", fft::fftshift, nb::arg(), "axes"_a = nb::none(),
      "Rolls a spectrum so that its frequencies ascend, by default on all axes.");
  bind_with_options<Axes>(module, "ifftshift", fft::ifftshift, nb::arg(), "axes"_a = nb::none(),
                          "The inverse of `fftshift`.");
  module.def("stft", short_time, nb::arg(), "n_fft"_a, "hop_length"_a = nb::none(),
             "win_length"_a = nb::none(), "window"_a = nb::none(), "center"_a = true,
             "pad_mode"_a = "reflect", "normalized"_a = false, "onesided"_a = nb::none(),
             "return_complex"_a = true,
             "The spectra of overlapping frames of the last axis, as (..., frequencies, frames).\n"
             "The arguments are PyTorch's.");
  module.def("istft", inverse_short_time, nb::arg(), "n_fft"_a, "hop_length"_a = nb::none(),
             "win_length"_a = nb::none(), "window"_a = nb::none(), "center"_a = true,
             "normalized"_a = false, "onesided"_a = nb::none(), "length"_a = nb::none(),
             "return_complex"_a = false,
             "The signal whose `stft` is nearest, by least squares. The arguments are PyTorch's.");
  bind_window(module, "hann_window", fft::hann_window, "0.5 - 0.5 cos(t), for t from 0 to 2 pi.");
  bind_window(module, "hamming_window", fft::hamming_window,
              "0.54 - 0.46 cos(t), for t from 0 to 2 pi.");
  bind_window(module, "blackman_window", fft::blackman_window,
              "0.42 - 0.5 cos(t) + 0.08 cos(2 t), for t from 0 to 2 pi.");
  bind_window(module, "bartlett_window", fft::bartlett_window,
              "A triangle that rises from 0 to 1.");
  module.def("kaiser_window", kaiser, nb::arg(), "periodic"_a = true, "beta"_a = 12.0,
             nb::kw_only(), "dtype"_a = nb::none(), "device"_a = nb::none(),
             "i0(beta * sqrt(1 - t**2)) / i0(beta), for t from -1 to 1.");
}

}  // namespace frit::python
