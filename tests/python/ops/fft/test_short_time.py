"""Spectrograms and windows, against PyTorch's."""

import numpy as np
import pytest
import torch

import frit
from frit import fft
from support import assert_close, assert_same, normal

pytestmark = pytest.mark.filterwarnings("ignore:A window was not provided")

WINDOWS = ["hann_window", "hamming_window", "blackman_window", "bartlett_window", "kaiser_window"]
HAMMING = np.hamming(24)
FRAMINGS = [
    {"n_fft": 16},
    {"n_fft": 24, "hop_length": 7, "window": HAMMING, "normalized": True},
    {"n_fft": 31, "hop_length": 5, "win_length": 24, "window": HAMMING},
    {"n_fft": 24, "hop_length": 24, "window": HAMMING, "center": False},
    {"n_fft": 20, "win_length": 9, "onesided": False},
]


def for_torch(options):
    return {key: torch.tensor(x) if key == "window" else x for key, x in options.items()}


@pytest.mark.parametrize("periodic", [True, False])
@pytest.mark.parametrize("name", WINDOWS)
def test_a_window_is_pytorchs(name, periodic):
    for n in 0, 1, 2, 7, 400:
        expected = getattr(torch, name)(n, periodic, dtype=torch.float64)
        found = getattr(fft, name)(n, periodic, dtype=frit.float64)
        assert_close(found, expected, 2e-15)
        assert_same(frit.flip(found[periodic:]), found[periodic:])
    assert getattr(fft, name)(4).dtype == frit.float32


@pytest.mark.parametrize(
    "options", [*FRAMINGS, {"n_fft": 8, "hop_length": 11, "pad_mode": "constant"}]
)
def test_stft_and_its_gradient_are_pytorchs(options):
    x = normal(3, 100, dtype="float64")
    leaf = torch.tensor(x, requires_grad=True)
    expected = torch.stft(leaf, **for_torch(options), return_complex=True)
    (expected.abs() ** 3).sum().backward()
    assert_close(fft.stft(x, **options), expected.detach(), 1e-12)
    gradient = frit.grad(lambda x: frit.sum(abs(fft.stft(x, **options)) ** 3))(frit.asarray(x))
    assert_close(gradient, leaf.grad, 1e-10)


@pytest.mark.parametrize("length", [None, 40])
@pytest.mark.parametrize("options", FRAMINGS)
def test_istft_and_its_gradient_are_pytorchs(options, length):
    spectra = np.asarray(fft.stft(normal(2, 100, dtype="float64"), **options))
    spectra = spectra * np.linspace(1, 2, spectra.shape[-1])
    leaf = torch.tensor(spectra, requires_grad=True)
    expected = torch.istft(leaf, **for_torch(options), length=length)
    (expected**3).sum().backward()
    inverse = lambda z: fft.istft(z, **options, length=length)  # noqa: E731
    assert_close(inverse(spectra), expected.detach(), 1e-12)
    gradient = frit.grad(lambda z: frit.sum(inverse(z) ** 3))(frit.asarray(spectra))
    assert_close(gradient, leaf.grad, 1e-10)


@pytest.mark.parametrize("is_complex", [False, True])
def test_istft_undoes_stft_for_any_batch(is_complex):
    x = normal(2, 3, 1000) * (1 + 2j if is_complex else 1)
    window = fft.hann_window(128)
    spectra = fft.stft(x, 128, window=window)
    assert spectra.shape == (2, 3, 128 if is_complex else 65, 32)
    back = fft.istft(spectra, 128, window=window, length=1000, return_complex=is_complex)
    assert back.dtype == frit.asarray(x).dtype
    assert_close(back, x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: fft.stft(x, 0), "n_fft must be from 1"),
        (lambda x: fft.stft(x, 8, 0), "hop_length must be at least 1"),
        (lambda x: fft.stft(x, 64, center=False), "too short for a frame"),
        (lambda x: fft.stft(x, 8, window=x), "from 1 to n_fft = 8, not 40"),
        (lambda x: fft.stft(x, 8, win_length=4, window=x[:8]), "must have shape \\(4,\\)"),
        (lambda x: fft.stft(x * 1j, 8, onesided=True), "both sides"),
        (lambda x: fft.stft(x, 8, return_complex=False), "always complex"),
        (lambda x: fft.istft(fft.stft(x, 8), 10), "must be \\(..., 6, frames\\)"),
        (lambda x: fft.istft(fft.stft(x, 8), 8, return_complex=True), "both sides"),
        (lambda x: fft.istft(fft.stft(x, 8), 8, 9), "leave gaps"),
        (lambda x: fft.istft(fft.stft(x, 8), 8, 8, window=fft.hann_window(8)), "sample 4 no"),
        (
            lambda x: fft.istft(fft.stft(x, 8), 8, window=fft.hann_window(8), center=False),
            "sample 0 no weight .* center=True",
        ),
        (lambda x: fft.kaiser_window(4, beta=np.nan), "beta must be from 0"),
        (lambda x: fft.hann_window(-1), "n must be from 0"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(frit.ones(40))
