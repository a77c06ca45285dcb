"""Linear algebra and Fourier transforms: the calls, their inputs, and how a result is checked."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from programs import Array, Function, as_tuple

Shape = tuple[int, ...]

SIDES = (64, 512, 2048)
BATCH = 1_000_000
# Of the error's norm, relative to the expected result's.
TOLERANCES = {"float32": 1e-5, "float64": 1e-12}
# A function, and its input's shape.
TRANSFORMS: tuple[tuple[str, Shape], ...] = (
    *(("fft", (n,)) for n in (256, 4096, 65_536, 2**20)),
    *(("fft", shape) for shape in ((1024, 256), (256, 1000), (64, 4096), (16, 65_536))),
    *(("fft", shape) for shape in ((10_007,), (1_000_003,), (1024, 101), (64, 1009))),
    *(("fft2", (side, side)) for side in (256, 1024)),
    *(("rfft", shape) for shape in ((4096,), (2**20,), (1024, 512), (1024, 375))),
    ("irfft", (1024, 257)),
    ("rfft2", (1024, 1024)),
)


class Call(NamedTuple):
    # The library's function of that name is called on the inputs.
    function: str
    make_inputs: Callable[[], list[Array]]
    # From the inputs in double precision and the results, two arrays that should be equal. Without
    # it, those are the result and NumPy's.
    identity: Function | None = None

    def check(self, results: Sequence[Array], oracle: Function, arrays: Sequence[Array]) -> None:
        precision = arrays[0].real.dtype
        if any(each.real.dtype != precision for each in results):
            raise ValueError(f"the result is {results[0].dtype}")
        wide = [each.astype(np.result_type(each, np.float64)) for each in arrays]
        found, expected = (
            self.identity(*wide, *results)
            if self.identity
            else (*results, *as_tuple(oracle(*wide)))
        )
        error = np.linalg.norm((found - expected).ravel()) / np.linalg.norm(expected.ravel())
        if found.shape != expected.shape or not error <= TOLERANCES[precision.name]:
            raise ValueError(f"the result is {error:.3g} away from NumPy's")


def _normal(shape: Shape, dtype: str, seed: int = 0) -> Array:
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def _matrices(function: str, batch: Shape, side: int, dtype: str) -> list[Array]:
    """They are well conditioned, so that the results can be compared."""
    a = _normal((*batch, side, side), dtype) / side**0.5
    if function in ("cholesky", "eigh"):
        return [a @ a.mT + np.eye(side, dtype=dtype)]
    if function in ("solve", "inv", "det", "slogdet"):
        # With the rows reversed, the largest elements are off the diagonal, and need pivoting.
        a = (a / 4 + np.eye(side, dtype=dtype))[..., ::-1, :].copy()
    return [a, _normal((*batch, side, 1), dtype, seed=1)] if function == "solve" else [a]


def _signal(function: str, shape: Shape, dtype: str) -> list[Array]:
    real = _normal(shape, dtype)
    return [real if function.startswith("r") else real + 1j * _normal(shape, dtype, seed=1)]


def _factorisations() -> Iterator[tuple[str, Call]]:
    identities: dict[str, Function | None] = {
        "cholesky": None,
        "solve": None,
        "inv": None,
        "qr": lambda a, q, r: (q @ np.triu(r), a),
        "eigh": lambda a, w, v: (v * w @ v.T, a),
        "svd": lambda a, u, s, vh: (u * s @ vh, a),
    }
    for function, identity in identities.items():
        for side in SIDES:
            make = partial(_matrices, function, (), side, "float64")
            yield f"{function}/{side}x{side}", Call(function, make, identity)


def _small_matrices() -> Iterator[tuple[str, Call]]:
    for function, side, dtype in [
        ("solve", 3, "float32"),
        ("solve", 3, "float64"),
        ("inv", 4, "float32"),
        ("det", 3, "float64"),
        ("cholesky", 3, "float64"),
    ]:
        make = partial(_matrices, function, (BATCH,), side, dtype)
        yield f"{function}/{BATCH}x{side}x{side}-{dtype}", Call(function, make)


def _transforms() -> Iterator[tuple[str, Call]]:
    for function, shape in TRANSFORMS:
        for dtype in TOLERANCES:
            make = partial(_signal, function, shape, dtype)
            yield f"{function}/{'x'.join(map(str, shape))}-{dtype}", Call(function, make)


FACTORISATIONS = dict(_factorisations())
SMALL_MATRICES = dict(_small_matrices())
FOURIER = dict(_transforms())
CALLS = FACTORISATIONS | SMALL_MATRICES | FOURIER


def functions_in(linalg: Any, fft: Any, **fft_options: object) -> Callable[[str], Function]:
    """Looks a library's functions up by name."""

    def find(name: str) -> Function:
        if "fft" not in name:
            function: Function = getattr(linalg, name)
            return function
        return partial(getattr(fft, name), **fft_options)

    return find
