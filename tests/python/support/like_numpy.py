"""Runs one expression in frit and in NumPy or PyTorch."""

import re
import warnings
from typing import Any

import numpy as np

import frit
from support import Array, read


def _run(library: Any, call: str, inputs: dict[str, Any]) -> list[Any]:
    result = eval(call, {**vars(library), **inputs})
    return list(result) if isinstance(result, tuple | list) else [result]


def _used(call: str, inputs: dict[str, Array]) -> dict[str, Array]:
    return {name: x for name, x in inputs.items() if re.search(rf"\b{name}\b", call)}


def assert_like_numpy(
    call: str, inputs: dict[str, Array], tolerance: float = 0, *, numpy: str | None = None
) -> None:
    """The same shapes, dtypes and values. Where NumPy chooses float64, frit may choose float32."""
    arrays = _used(call, inputs)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = [np.asarray(y) for y in _run(np, numpy or call, arrays)]
    found = _run(frit, call, {name: frit.asarray(x) for name, x in arrays.items()})
    has_double = any(x.dtype in (np.float64, np.complex128) for x in arrays.values())
    for y, wanted in zip(map(read, found), expected, strict=True):
        is_narrower = not has_double and (y.dtype, wanted.dtype) == (np.float32, np.float64)
        assert (y.shape, y.dtype) == (wanted.shape, np.float32 if is_narrower else wanted.dtype)
        if is_narrower or tolerance:
            bound = max(tolerance, 1e-6 if is_narrower else 0)
            np.testing.assert_allclose(y, wanted, rtol=bound, atol=bound)
        else:
            np.testing.assert_array_equal(y, wanted)


def assert_gradients_like_torch(call: str, torch_call: str, inputs: dict[str, Array]) -> None:
    import torch

    arrays = _used(call, inputs)
    leaves = {name: torch.tensor(x, requires_grad=True) for name, x in arrays.items()}
    expected = _run(torch, torch_call, leaves)[0]
    cotangent = np.random.default_rng(0).standard_normal(expected.shape)
    gradients = torch.autograd.grad(expected, list(leaves.values()), torch.tensor(cotangent))
    found, pullback = frit.vjp(lambda given: _run(frit, call, given)[0], arrays)
    np.testing.assert_allclose(read(found), expected.detach(), rtol=1e-12, atol=1e-12)
    for own, wanted in zip(pullback(cotangent)[0].values(), gradients, strict=True):
        np.testing.assert_allclose(read(own), wanted, rtol=1e-10, atol=1e-11)
