"""Matrices of up to 4 x 4, whose linear algebra is done by generated kernels."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import frit
from conformance import inputs
from conformance.case import Batch, Case, Run
from frit import linalg


def _small(dtype: str, n: int, run: Run) -> Iterator[Batch]:
    a, b = (inputs.moderate(run, (301, n, columns), dtype) for columns in (n, 2))
    positive = run.put((a + np.conj(a.mT)) / 8 + 4 * np.eye(n, dtype=dtype))
    general, sides = run.put(a), run.put(b)
    yield Batch({"solve": linalg.solve(general, sides), "det": linalg.det(general)})
    yield Batch({"inv": linalg.inv(general.mT), "slogdet": linalg.slogdet(general).logabsdet})
    factor = linalg.cholesky(positive)
    yield Batch({"cholesky": factor, "lower": linalg.solve_triangular(factor, sides, lower=True)})


def _composed(run: Run) -> Iterator[Batch]:
    a = run.put(inputs.moderate(run, (37, 3, 3), "float32"))
    yield Batch({"cross": linalg.cross(a, a[0], axis=-2)})
    yield Batch({"det's gradient": frit.grad(lambda x: frit.sum(linalg.det(x)))(a)})


def matrix_cases() -> Iterator[Case]:
    for dtype in ("float32", "float64", "complex64"):
        for n in (1, 2, 3, 4):
            yield Case(f"matrices/{dtype}/{n}", partial(_small, dtype, n), dtype)
    yield Case("matrices/composed", _composed)
