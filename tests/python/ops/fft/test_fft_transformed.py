"""Fourier transforms under each of frit's transforms."""

import pytest

from autodiff import test_every_derivative as checks
from support.op_examples import Example

CALLS = [
    "fft.fft(t, axis=1)",
    "fft.ifft(a, n=263, norm='ortho')",
    "fft.rfft(real(a), n=6, axis=0)",
    "fft.rfft(imag(a), n=263)",
    "fft.irfft(a)",
    "fft.irfft(a, n=7, norm='forward')",
    "fft.hfft(v)",
    "fft.ihfft(real(v))",
    "fft.irfftn(fft.rfftn(real(t)) ** 2)",
    "fft.ifftshift(fft.fft2(t), axes=1)",
    "fft.stft(real(signal), 4, 3, window=real(v))",
    "fft.istft(t, 4, 2, window=fft.hann_window(4, dtype=float64))",
]


@pytest.mark.parametrize(
    "check",
    [
        checks.test_both_modes_match_finite_differences_to_second_order,
        checks.test_vmap_and_its_gradient_match_a_loop,
        checks.test_checkpoint_changes_no_bit,
        checks.test_scan_changes_no_bit,
    ],
)
@pytest.mark.parametrize("call", CALLS)
def test_it_passes_the_checks_of_every_op(call, check):
    check(Example("fft", call, "complex128"))
