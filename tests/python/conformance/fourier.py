"""Fourier transforms: each radix, several passes, real signals, and a length that needs a chirp."""

from collections.abc import Iterator, Sequence
from functools import partial

import frit
from conformance import inputs
from conformance.case import Batch, Case, Run

LENGTHS = {"short": (24,), "primes": (70, 2 * 11 * 17), "passes": (1200,), "chirp": (263,)}


def _transforms(lengths: Sequence[int], dtype: str, run: Run) -> Iterator[Batch]:
    for n in lengths:
        x = run.put(inputs.moderate(run, (3, n, 5), dtype))
        half = frit.fft.rfft(x, axis=1)
        yield Batch(
            {
                f"rfft of {n}": half,
                f"irfft of {n}": frit.fft.irfft(half * 1j, n, axis=1),
                f"ifft of {n // 2}": frit.fft.ifft(half, n // 2, axis=1, norm="ortho"),
            }
        )


def fourier_cases() -> Iterator[Case]:
    for dtype in ("float32", "float64"):
        for form, lengths in LENGTHS.items():
            essential = (dtype, form) == ("float32", "passes")
            program = partial(_transforms, lengths, dtype)
            yield Case(f"fourier/{dtype}/{form}", program, dtype, essential)
