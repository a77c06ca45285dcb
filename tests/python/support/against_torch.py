"""Compares an operation's values and gradients with PyTorch's, on inputs in awkward layouts.

for generator in seeds():
    x = normal(generator, shape(generator))
    compare(generator, lambda x: frit.sum(x), lambda x: torch.sum(x), x)
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

import frit
from support import FULL, Array

Generator = np.random.Generator

_TOLERANCES = {"float16": 2e-3, "float32": 2e-5, "complex64": 2e-5}


def seeds(count: int = 20) -> Iterator[Generator]:
    """One generator for each case. There are ten times as many with FRIT_TEST_FULL=1."""
    return (np.random.default_rng(seed) for seed in range(count * 10 if FULL else count))


def shape(
    generator: Generator, min_rank: int = 0, max_rank: int = 4, *, empty: bool = True
) -> tuple[int, ...]:
    """Small extents, among which 1 is common. Unless `empty` is false, some shapes have a 0."""
    extents = generator.choice([1, 2, 3, 4, 5, 9], generator.integers(min_rank, max_rank + 1))
    if empty and extents.size > 0 and generator.random() < 0.12:
        extents[generator.integers(extents.size)] = 0
    return tuple(int(extent) for extent in extents)


def axis(generator: Generator, rank: int) -> int:
    return int(generator.integers(-rank, rank))


def axes(generator: Generator, rank: int) -> int | tuple[int, ...] | None:
    """An `axis` argument of a reduction. It is never (), which PyTorch takes for all axes."""
    if rank == 0 or generator.random() < 0.2:
        return None
    if generator.random() < 0.5:
        return axis(generator, rank)
    chosen = generator.permutation(rank)[: generator.integers(1, rank + 1)]
    return tuple(int(each - rank * generator.integers(2)) for each in chosen)


def normal(generator: Generator, extents: tuple[int, ...], dtype: str = "float64") -> Array:
    """Normal values. Now and then one axis is a broadcast, which `laid_out` keeps."""
    own = list(extents)
    if own and generator.random() < 0.2:
        own[generator.integers(len(own))] = 1
    values = np.asarray(generator.standard_normal(own))
    if np.dtype(dtype).kind == "c":
        values = values + 1j * generator.standard_normal(own)
    return np.broadcast_to(np.asarray(values, dtype), extents)


def laid_out(generator: Generator, array: Array) -> frit.Tensor:
    """The array's values: contiguous, transposed, reversed, with gaps, or still to be computed."""
    if array.ndim == 0:
        return frit.asarray(array)
    if array.size > 0 and any(
        s == 0 and n > 1 for s, n in zip(array.strides, array.shape, strict=True)
    ):
        core = array[tuple(slice(None) if stride else slice(1) for stride in array.strides)]
        return frit.broadcast_to(frit.asarray(core.copy()), array.shape)
    match generator.integers(5):
        case 0:
            order = generator.permutation(array.ndim)
            stored = frit.asarray(array.transpose(order).copy())
            return frit.permute_dims(stored, np.argsort(order).tolist())
        case 1:
            return frit.asarray(np.flip(array).copy())[(slice(None, None, -1),) * array.ndim]
        case 2:
            wide = np.ones([2 * extent + 1 for extent in array.shape], array.dtype)
            gaps = (slice(1, None, 2),) * array.ndim
            wide[gaps] = array
            return frit.asarray(wide)[gaps]
        case 3:
            stored = frit.asarray(array.copy())
            return frit.where(frit.ones(array.shape, dtype=frit.bool), stored, stored)
    return frit.asarray(array.copy())


def _results(returned: Any) -> list[Any]:
    return list(returned) if isinstance(returned, list | tuple) else [returned]


def _to_numpy(tensor: Any) -> Array:
    return np.asarray(tensor.detach().resolve_conj().resolve_neg().numpy())


def _assert_close(actual: Array, expected: Array, tolerance: float | None, what: str) -> None:
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), what
    if expected.dtype.kind not in "fc":
        np.testing.assert_array_equal(actual, expected, err_msg=what)
        return
    if tolerance is None:
        tolerance = _TOLERANCES.get(expected.dtype.name, 1e-11)
    scale = float(np.abs(expected[np.isfinite(expected)]).max(initial=1))
    np.testing.assert_allclose(actual, expected, tolerance, tolerance * scale, err_msg=what)


def compare(
    generator: Generator,
    ours: Callable[..., Any],
    theirs: Callable[..., Any],
    *arrays: Array,
    gradients: bool = True,
    tolerance: float | None = None,
    note: object = "",
) -> None:
    """Both functions take a tensor for each array, and give a tensor or a sequence of them.

    Shapes, dtypes and values must agree. So must the gradients by every floating-point or complex
    input under random cotangents, wherever PyTorch's are finite. A failure shows `note`.
    """
    what = f"{note} on {[(array.shape, array.dtype.name) for array in arrays]}"
    tracked = [i for i, array in enumerate(arrays) if gradients and array.dtype.kind in "fc"]
    inputs = [laid_out(generator, array) for array in arrays]
    twins = [torch.tensor(a.copy(), requires_grad=i in tracked) for i, a in enumerate(arrays)]
    expected = _results(theirs(*twins))
    for actual, wanted in zip(_results(ours(*inputs)), expected, strict=True):
        _assert_close(np.asarray(actual), _to_numpy(wanted), tolerance, f"value of {what}")

    weights = {
        i: normal(generator, tuple(y.shape), _to_numpy(y).dtype.name).copy()
        for i, y in enumerate(expected)
        if y.requires_grad
    }
    if not weights:
        return

    def loss(*tensors: frit.Tensor) -> frit.Tensor:
        results = _results(ours(*tensors))
        terms = [frit.sum(results[i] * weight.conj()) for i, weight in weights.items()]
        total = sum(terms[1:], terms[0])
        return frit.real(total) if "complex" in str(total.dtype) else total

    derivatives = torch.autograd.grad(
        [expected[i] for i in weights],
        [twins[i] for i in tracked],
        [torch.tensor(weight) for weight in weights.values()],
        materialize_grads=True,
    )
    found = frit.grad(loss, tuple(tracked))(*inputs)
    for i, actual, derivative in zip(tracked, found, derivatives, strict=True):
        wanted = _to_numpy(derivative)
        assert actual.shape == wanted.shape, f"gradient {i} of {what}"
        finite = np.isfinite(wanted)
        _assert_close(
            np.asarray(actual)[finite], wanted[finite], tolerance, f"gradient {i} of {what}"
        )
