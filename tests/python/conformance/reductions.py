"""Reductions, and kernels of several passes, on both sides of each of the schedule's limits."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import frit
from conformance import inputs
from conformance.case import Batch, Case, Run
from support import COMPLEX, DTYPES, Array, notable
from support.formats import kind
from support.oracle import REDUCTIONS

BLOCK = 4096
# The lengths of one entry mostly share a kernel.
LENGTHS = {
    "8": (2, 7, 8),
    "32": (9, 31, 32),
    "128": (33, 127, 128),
    "512": (129, 511, 512),
    "1024": (513, 1023, 1024),
    "block": (1025, BLOCK - 1, BLOCK),
    "blocks": (BLOCK + 1, 3 * BLOCK, 5 * BLOCK + 77, 16 * BLOCK),
    "many-blocks": (16 * BLOCK + 1, 33 * BLOCK - 1, 256 * BLOCK + 1),
}
# With these, and as many rows, a GPU loads 16 bytes at once. Each has a kernel of its own.
WIDE_LENGTHS = {
    "wide-short": (8, 40, 120),
    "wide-warp": (136, 264, 760),
    "wide-warps": (1000, 1528, 2040),
    "wide-group": (3064, BLOCK, BLOCK + 8),
    "wide-blocks": (2 * BLOCK + 8, 17 * BLOCK + 64),
}
# None fills its last workgroup, whether that takes 8, 32 or 256 rows.
ROW_COUNTS, WIDE_ROW_COUNTS = (3, 261), (8, 264)
MOST_ELEMENTS = 300_000
ESSENTIAL = (
    "reduce/float32/rows/128",
    "reduce/float32/rows/block",
    "one-pass/float32/columns/blocks",
    "one-pass/float32/everything/many-blocks",
    "softmax/float32/rows/512",
    "one-pass/float32/rows/wide-group",
    "layer-norm/bfloat16/rows/wide-warp",
    "layer-norm/bfloat16/columns/wide-blocks",
)

Program = Callable[[frit.Tensor, tuple[int, ...]], dict[str, frit.Tensor]]
Geometry = Callable[[Run, Array], tuple[frit.Tensor, tuple[int, ...]]]


def _rows(run: Run, x: Array) -> tuple[frit.Tensor, tuple[int, ...]]:
    return run.put(x), (1,)


def _columns(run: Run, x: Array) -> tuple[frit.Tensor, tuple[int, ...]]:
    return run.put(x.T), (0,)


def _everything(run: Run, x: Array) -> tuple[frit.Tensor, tuple[int, ...]]:
    return run.put(x[0]), (0,)


def _scattered(run: Run, x: Array) -> tuple[frit.Tensor, tuple[int, ...]]:
    """The kept axis lies between two reduced ones, unless the length is a prime."""
    rows, length = x.shape
    outer = next((n for n in range(2, length) if length % n == 0), 1)
    return run.put(x.reshape(rows, outer, -1).transpose(1, 0, 2))[..., ::-1], (0, 2)


def _planes(run: Run, x: Array) -> tuple[frit.Tensor, tuple[int, ...]]:
    """As a batch norm's images are reduced."""
    return run.put(x.reshape(len(x), -1, 8).transpose(1, 0, 2)), (0, 2)


GEOMETRIES: dict[str, Geometry] = {
    "rows": _rows,
    "columns": _columns,
    "everything": _everything,
    "scattered": _scattered,
    "planes": _planes,
}


def _reduce(x: frit.Tensor, axes: tuple[int, ...]) -> dict[str, frit.Tensor]:
    names = ("sum", "mean") if str(x.dtype) in COMPLEX else REDUCTIONS
    return {name: getattr(frit, name)(x, axis=axes) for name in names}


def _one_pass(x: frit.Tensor, axes: tuple[int, ...]) -> dict[str, frit.Tensor]:
    """Without `argmax`, which reads a row twice and so changes how long rows are dealt out."""
    return {"sum": frit.sum(x, axis=axes), "max": frit.max(x, axis=axes)}


def _softmax(x: frit.Tensor, axes: tuple[int, ...]) -> dict[str, frit.Tensor]:
    e = frit.exp(x - frit.max(x, axis=axes, keepdims=True))
    return {"softmax": e / frit.sum(e, axis=axes, keepdims=True)}


def _layer_norm(x: frit.Tensor, axes: tuple[int, ...]) -> dict[str, frit.Tensor]:
    d = x - frit.mean(x, axis=axes, keepdims=True)
    variance = frit.mean(d * d, axis=axes, keepdims=True)
    return {"layer norm": d / frit.sqrt(variance + 1e-5), "variance": variance}


def _passes(x: frit.Tensor, axes: tuple[int, ...]) -> dict[str, frit.Tensor]:
    """A body so large that a thread can hold fewer elements."""
    largest = frit.argmax(x * x, axis=axes, keepdims=True)
    return _softmax(x, axes) | _layer_norm(x, axes) | {"argmax": largest}


PROGRAMS: dict[str, Program] = {
    "reduce": _reduce,
    "one-pass": _one_pass,
    "softmax": _softmax,
    "layer-norm": _layer_norm,
    "passes": _passes,
}


def _awkward(run: Run, x: Array) -> Array:
    """Ties everywhere, a few notable values, and rows that a wrong filler would spoil."""
    dtype, (rows, length) = x.dtype.name, x.shape
    y = run.random.choice(x.ravel()[:3], x.shape)
    for _ in range(3):
        y[range(rows), run.random.integers(length, size=rows)] = run.random.choice(
            notable(dtype), rows
        )
    if kind(x) == "f":
        y[-2:] = np.array([[-0.0], [-np.inf]], dtype)
    elif kind(x) == "i":
        y[-2:] = np.array([[np.iinfo(dtype).min], [np.iinfo(dtype).max]], dtype)
    return y


def _batches(program: Program, geometry: str, dtype: str, size: str, run: Run) -> Iterator[Batch]:
    for length in (LENGTHS | WIDE_LENGTHS)[size]:
        if size in WIDE_LENGTHS:
            counts, most = WIDE_ROW_COUNTS, max(8, MOST_ELEMENTS // length // 8 * 8)
        else:
            counts, most = ROW_COUNTS, max(ROW_COUNTS[0], MOST_ELEMENTS // length | 1)
        counts = counts[:1] if geometry == "everything" else counts
        for rows in sorted({min(count, most) for count in counts}):
            plain = inputs.moderate(run, (rows, length), dtype)
            for values, array in (("plain", plain), ("awkward", _awkward(run, plain))):
                results = program(*GEOMETRIES[geometry](run, array))
                yield Batch({f"{n} of {rows}x{length} {values}": y for n, y in results.items()})


def _cases(programs: str, dtypes: str, geometries: str, sizes: str) -> Iterator[Case]:
    """Every combination of one word from each."""
    words = (each.split() for each in (programs, dtypes, geometries, sizes))
    for program, dtype, geometry, size in itertools.product(*words):
        name = f"{program}/{dtype}/{geometry}/{size}"
        batches = partial(_batches, PROGRAMS[program], geometry, dtype, size)
        yield Case(name, batches, dtype, name in ESSENTIAL)


def _degenerate(run: Run) -> Iterator[Batch]:
    x = run.put(inputs.moderate(run, (5, 40), "float32"))
    yield Batch({"no terms": frit.sum(x[:, :0], axis=1), "no rows": frit.max(x[:0], axis=1)})
    yield Batch(_reduce(x[:, :1], (1,)))
    yield Batch(_reduce(frit.broadcast_to(x[:, :1], (5, 700)), (1,)))
    yield Batch({"no input": frit.sum(frit.arange(10_000, device=run.device))})


def _ragged(run: Run) -> Iterator[Batch]:
    """Aligned rows that end within a wide load, before elements that would spoil their results."""
    for dtype, length in (("bfloat16", BLOCK + 3), ("float32", 2 * BLOCK + 1)):
        padded = np.full((2, length + -length % 8), np.nan, dtype)
        padded[:, :length] = inputs.moderate(run, (2, length), dtype)
        x = run.put(padded)[:, :length]
        yield Batch(_one_pass(x, (1,)))
        yield Batch(_softmax(x[0], (0,)))


def reduction_cases() -> Iterator[Case]:
    yield from _cases("reduce", "float32", "rows columns everything scattered", " ".join(LENGTHS))
    yield from _cases("one-pass", "float32", "rows columns everything", " ".join(LENGTHS))
    # The dtype changes what fills a lane, and how threads hand values over in each size of team.
    others = " ".join(dtype for dtype in DTYPES if dtype != "float32")
    yield from _cases("reduce", others, "rows", "128 block")
    yield from _cases("reduce", others, "columns", "32")
    yield from _cases("reduce", others, "everything", "blocks")
    wide = " ".join(WIDE_LENGTHS)
    yield from _cases("one-pass", "int8 bfloat16 float32 float64", "rows columns", wide)
    yield from _cases("one-pass", "bfloat16", "planes", "wide-warps wide-blocks")
    yield Case("reduce/ragged", _ragged, essential=True)
    yield Case("reduce/degenerate", _degenerate)


def pass_cases() -> Iterator[Case]:
    yield from _cases("passes", "float32", "rows columns", " ".join(LENGTHS))
    yield from _cases("passes", "float32", "everything scattered", "128 blocks")
    yield from _cases("softmax layer-norm", "float32", "rows", "512 1024 block")
    yield from _cases("softmax layer-norm", "float32", "columns", "8 block")
    yield from _cases("softmax", "float16 bfloat16 float64", "rows", "512 block")
    wide = " ".join(WIDE_LENGTHS)
    yield from _cases("layer-norm passes", "bfloat16 float32", "rows columns", wide)


def _brief(geometry: str, run: Run) -> Iterator[Batch]:
    for length in (7, 30, 100, 501, 504, 1001, 2000, 2001, BLOCK + 50, 2 * BLOCK + 4):
        array = inputs.moderate(run, (3 if length % 4 else 4, length), "float32")
        for program in (_reduce, _passes):
            results = program(*GEOMETRIES[geometry](run, array))
            yield Batch({f"{name} of {length}": y for name, y in results.items()})


def brief_cases() -> Iterator[Case]:
    """Each class of length on little data, for a simulator."""
    for geometry in ("rows", "columns", "everything"):
        yield Case(f"brief/{geometry}", partial(_brief, geometry))
