"""Gathers, scatters, assignments, scans, transposes and sorts."""

import hashlib
from collections.abc import Iterator
from functools import partial

import numpy as np

import frit
from conformance import inputs
from conformance.case import Batch, Case, Run
from support import COMPLEX, DTYPES, to_numpy


def _indices(run: Run, extent: int, *shape: int) -> frit.Tensor:
    return run.put(run.random.integers(-extent, extent, shape))


def _reads(dtype: str, run: Run) -> Iterator[Batch]:
    x = inputs.transposed(run, inputs.moderate(run, (37, 70), dtype))
    rows = _indices(run, 37, 50)
    yield Batch({"rows": x[rows]})
    yield Batch({"lines": frit.take_along_axis(x, _indices(run, 70, 37, 9))})
    yield Batch({"joined": frit.concat([x[:5], x[::-1], x[rows]])})


def _writes(dtype: str, rows: int, count: int, columns: int, run: Run) -> Iterator[Batch]:
    """Each place is named many times, so any other order of writing shows."""
    x, source = (run.put(inputs.moderate(run, (n, columns), dtype)) for n in (rows, count))
    lines = _indices(run, rows, count, columns)
    yield Batch({"last wins": frit.scatter(x, lines, source)})
    if dtype != "bool":
        yield Batch({"rows added": frit.index_add(x, _indices(run, rows, count), source)})
        yield Batch({"lines added": frit.scatter_add(x.T, lines.T, source.T, axis=1)})


def _assignments(run: Run) -> Iterator[Batch]:
    x = run.put(inputs.moderate(run, (9, 130), "float32"))
    x[1:] = x[:-1]
    x[_indices(run, 9, 20), _indices(run, 130, 20)] += 1
    yield Batch({"overlap and points": x})
    x[x > 1] = 0
    yield Batch({"masked": x[x < 0], "nonzero": frit.nonzero(x)[1]})


def _sorts(dtype: str, run: Run) -> Iterator[Batch]:
    for rows, length in ((40, 2), (3, 64), (2, 201)):
        x = run.put(inputs.operands(run, rows * length, dtype)[0].reshape(rows, length))
        yield Batch({f"order of {length}": frit.argsort(x)})
    yield Batch({"descending columns": frit.sort(x.T, axis=0, descending=True)})


def _long_sorts(dtype: str, run: Run) -> Iterator[Batch]:
    """Many rows to a tile of a GPU's sort, a whole tile, and several; with many ties."""
    for rows, length in ((700, 7), (2, 4096), (2, 4097), (1, 9001)):
        x = run.put(run.random.choice(inputs.varied(run, 900, dtype), (rows, length)))
        yield Batch({f"order of {rows}x{length}": frit.argsort(x)})
    yield Batch({f"top {k}": frit.topk(x, k).indices for k in (50, 1000, 3000)})


def _scans(dtype: str, run: Run) -> Iterator[Batch]:
    """Rows that fill neither a workgroup nor its columns; then blocks, with and without a rest."""
    for shape in ((3, 5), (261, 37), (2, 720), (3, 1001)):
        x = run.put(inputs.moderate(run, shape, dtype))
        yield Batch({f"sums of {shape}": frit.cumulative_sum(x, axis=1)})
    yield Batch({"of columns": frit.cumulative_sum(x.T * x[:, 0], axis=0)})
    yield Batch({"of products": frit.cumulative_sum(x * x[0], axis=1)})


def _transposes(dtype: str, run: Run) -> Iterator[Batch]:
    x, y = (run.put(inputs.moderate(run, shape, dtype)) for shape in ((2, 70, 131), (2, 131, 70)))
    yield Batch({"copy": frit.copy(x.mT)})
    yield Batch({"beside others": frit.where(x.mT == y, y[0], x.mT[::-1, ::-1])})
    yield Batch({"outer axes": frit.copy(frit.permute_dims(x, (2, 0, 1)))})


def _searches(run: Run) -> Iterator[Batch]:
    x = run.put(np.rint(inputs.moderate(run, (300,), "float32") * 8))
    yield Batch(frit.topk(x, 3)._asdict())
    yield Batch({"searchsorted": frit.searchsorted(frit.sort(x), x, side="right")})
    yield Batch(frit.unique_all(x)._asdict())


def position_cases() -> Iterator[Case]:
    for dtype in DTYPES:
        essential = dtype == "float32"
        yield Case(f"gather/{dtype}", partial(_reads, dtype), dtype, essential)
        yield Case(f"scatter/{dtype}", partial(_writes, dtype, 7, 300, 33), dtype, essential)
        if dtype not in COMPLEX:
            yield Case(
                f"sort/{dtype}", partial(_sorts, dtype), dtype, essential or dtype == "int64"
            )
    for dtype in ("uint8", "bfloat16", "float32", "float64"):
        essential = dtype == "float32"
        for name, program in (("long-sort", _long_sorts), ("scan", _scans), ("tiles", _transposes)):
            yield Case(f"{name}/{dtype}", partial(program, dtype), dtype, essential)
    yield Case("scatter/few", partial(_writes, "float32", 7, 31, 33))
    yield Case("scatter/one-long-line", partial(_writes, "float32", 500, 20000, 1))
    yield Case("scatter/assignments", _assignments, essential=True)
    yield Case("sort/searches", _searches)


def _brief_sort(run: Run) -> Iterator[Batch]:
    yield Batch({"order": frit.argsort(run.put(inputs.moderate(run, (4100,), "uint8")))})


def brief_cases() -> Iterator[Case]:
    """Each kernel that uses workgroup memory, on little data, for a simulator."""
    yield Case("brief/scatter", partial(_writes, "float32", 3, 40, 5))
    yield Case("brief/sort", _brief_sort)
    yield Case("brief/scan", partial(_scans, "float32"))
    yield Case("brief/tiles", partial(_transposes, "float32"))


def print_digests() -> None:
    """A line for each result of some cases on the CPU."""
    for case in position_cases():
        if case.dtype in ("float32", "float16", "int64", "complex64"):
            for batch in case.evaluate(frit.Device("cpu"), DTYPES):
                for label, x in batch.results.items():
                    print(case.name, label, hashlib.sha256(to_numpy(x).tobytes()).hexdigest())
