"""Values to compute on, and ways to lay them out in a device's memory."""

from collections.abc import Callable

import numpy as np

import frit
from conformance.case import Run
from support import COMPLEX, FLOATS, Array, notable
from support.formats import from_parts

Shape = tuple[int, ...]


def _part_dtype(dtype: str) -> str:
    return np.zeros((), dtype).real.dtype.name


def moderate(run: Run, shape: Shape, dtype: str) -> Array:
    """Floats whose sum shows the order of adding in its last bits, or integers of any size."""
    if dtype == "bool":
        return np.asarray(run.random.random(shape) < 0.5)
    if dtype in COMPLEX:
        return from_parts(*(moderate(run, shape, _part_dtype(dtype)) for _ in range(2)))
    if dtype in FLOATS:
        return np.asarray(run.random.standard_normal(shape), dtype)
    return run.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, np.dtype(dtype))


def varied(run: Run, count: int, dtype: str) -> Array:
    """A mixture of arbitrary bits and of the values that are met in practice."""
    if dtype == "bool":
        return moderate(run, (count,), dtype)
    if dtype in COMPLEX:
        return from_parts(*(varied(run, count, _part_dtype(dtype)) for _ in range(2)))
    arbitrary = np.frombuffer(run.random.bytes(count * np.dtype(dtype).itemsize), dtype)
    if dtype in FLOATS:
        # A NaN's sign is not specified, and signbit would show it.
        with np.errstate(invalid="ignore"):
            arbitrary = np.where(np.isnan(arbitrary), np.asarray(np.nan, dtype), arbitrary)
        usual = run.random.standard_normal(count) * run.random.choice([0.5, 3, 40], count)
    else:
        usual = run.random.integers(max(np.iinfo(dtype).min, -70), 70, count).astype(float)
    return np.where(run.random.random(count) < 0.35, arbitrary, usual.astype(dtype))


def operands(run: Run, count: int, dtype: str) -> list[Array]:
    """Three vectors, which pair the notable values in every way that fits, among varied ones."""
    edges = notable(dtype)
    pairs = run.random.permutation(len(edges) ** 2)[: count // 2]
    thirds = run.random.integers(len(edges), size=len(pairs))
    order = run.random.permutation(count)
    return [
        np.concatenate([edges[picks], varied(run, count - len(pairs), dtype)])[order]
        for picks in (*np.divmod(pairs, len(edges)), thirds)
    ]


def misaligned(run: Run, x: Array) -> frit.Tensor:
    return frit.reshape(run.put(np.insert(x.ravel(), 0, x.flat[0]))[1:], x.shape)


def transposed(run: Run, x: Array) -> frit.Tensor:
    return frit.matrix_transpose(run.put(x.mT))


def reversed_rows(run: Run, x: Array) -> frit.Tensor:
    return run.put(x[..., ::-1])[..., ::-1]


def padded_rows(run: Run, x: Array) -> frit.Tensor:
    """Rows are consecutive, and each starts at another alignment."""
    return run.put(np.concatenate([x, x[..., :1]], axis=-1))[..., :-1]


def every_other(run: Run, x: Array) -> frit.Tensor:
    return run.put(np.stack([np.zeros_like(x), x], axis=-1))[..., 1]


# Each gives a tensor with the array's values.
Layout = Callable[[Run, Array], frit.Tensor]
LAYOUTS: dict[str, Layout] = {
    "contiguous": lambda run, x: run.put(x),
    "misaligned": misaligned,
    "transposed": transposed,
    "reversed": reversed_rows,
    "padded": padded_rows,
    "stepped": every_other,
}
