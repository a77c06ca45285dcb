"""Selection, running extremes, counts and the calculus of samples."""

from collections.abc import Iterator
from functools import partial

import frit
from conformance import inputs
from conformance.case import Batch, Case, Run


def _selections(dtype: str, run: Run) -> Iterator[Batch]:
    """With ties, zeros of both signs, and in some rows NaN."""
    x = run.put(run.random.choice(inputs.varied(run, 300, dtype), (4, 2100)))
    results = {
        "median": frit.median(x[:, :6], 1),
        "nanquantile": frit.nanquantile(x, [0.1, 0.33], 1),
        "partition": frit.partition(x, 700),
        "argpartition": frit.argpartition(x, (5, 6, -1)),
    }
    yield Batch(results)


def _running(dtype: str, run: Run) -> Iterator[Batch]:
    x = run.put(inputs.moderate(run, (3, 1001), dtype))
    for axis in (0, 1):
        ops = (frit.cummax, frit.cummin, frit.logcumsumexp)
        yield Batch({f"{op.__name__} along {axis}": op(x, axis) for op in ops})


def _counts(run: Run) -> Iterator[Batch]:
    x, weights = (run.put(inputs.moderate(run, (500,), "float32")) for _ in range(2))
    labels = run.put(run.random.integers(0, 20, 500))
    yield Batch({"bincount": frit.bincount(labels, weights)})
    for name, (counts, edges) in {
        "equal": frit.histogram(x, 17),
        "in a range": frit.histogram(x, 7, (-0.3, 1.1), True, weights),
        "of integers": frit.histogram(labels, 6),
        "given": frit.histogram(x, [-1, 0, 0.5]),
    }.items():
        yield Batch({f"counts {name}": counts, f"edges {name}": edges})


def _samples(run: Run) -> Iterator[Batch]:
    x, y = (run.put(inputs.moderate(run, (300,), "float32")) for _ in range(2))
    results = {
        "interp": frit.interp(y, frit.sort(x), y),
        "gradient": frit.gradient(y, x, edge_order=2),
        "convolve": frit.convolve(x, y[:5]),
        "nanstd": frit.nanstd(frit.log(x)),
        "corrcoef": frit.corrcoef(x, y),
        "isclose": frit.isclose(x, 0.5, atol=0.5),
        "diag": frit.diag(x[:9], 1),
        "hessian": frit.hessian(lambda v: frit.dot(v, frit.sin(v)))(x[:4]),
    }
    # Whole numbers, whose sums are the same in a library's order.
    results["long convolve"] = frit.convolve(frit.round(4 * x), frit.round(4 * y[:40]))
    yield Batch(results)


def everyday_cases() -> Iterator[Case]:
    for dtype in ("bool", "int8", "uint64", "bfloat16", "float32", "float64"):
        essential = dtype == "float32"
        yield Case(f"selection/{dtype}", partial(_selections, dtype), dtype, essential)
        yield Case(f"running-extremes/{dtype}", partial(_running, dtype), dtype)
    yield Case("everyday/counts", _counts)
    yield Case("everyday/samples", _samples)
