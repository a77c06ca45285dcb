"""Matmuls, at sizes around the generated kernel's tile of 64 x 64 x 16."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import frit
from conformance import inputs
from conformance.case import Batch, Case, Run
from conformance.inputs import LAYOUTS, Shape
from support import DTYPES, Array

# Rows, K and columns.
SIZES = ((2, 2, 2), (63, 15, 65), (64, 16, 64), (65, 17, 63), (129, 33, 9), (5, 130, 131))


class Matmul(NamedTuple):
    left: Shape
    right: Shape
    layouts: tuple[str, str] = ("contiguous", "contiguous")

    def arrays(self, run: Run, dtype: str) -> list[Array]:
        return [inputs.moderate(run, shape, dtype) for shape in (self.left, self.right)]

    def of(self, run: Run, arrays: Sequence[Array]) -> frit.Tensor:
        a, b = (LAYOUTS[name](run, x) for name, x in zip(self.layouts, arrays, strict=True))
        return a @ b


def _matrices(left: str, right: str) -> list[Matmul]:
    return [Matmul((m, k), (k, n), (left, right)) for m, k, n in SIZES]


FORMS = {
    "matrix": _matrices("contiguous", "contiguous"),
    "transposed-left": _matrices("transposed", "contiguous"),
    "transposed-right": _matrices("contiguous", "transposed"),
    "transposed-both": _matrices("transposed", "transposed"),
    "offset": _matrices("misaligned", "padded"),
    "strided": _matrices("reversed", "stepped"),
    "matrix-vector": [Matmul((m, k), (k,)) for m, k, _ in SIZES],
    "vector-matrix": [Matmul((k,), (k, n)) for _, k, n in SIZES],
    "dot": [Matmul((k,), (k,)) for k in (2, 17, 5000)],
    "batched": [Matmul((3, m, k), (3, k, n)) for m, k, n in SIZES],
    "broadcast": [
        *(Matmul((2, 1, m, k), (3, k, n)) for m, k, n in SIZES),
        Matmul((3, 65, 17), (17, 63)),
    ],
    "degenerate": [Matmul((5, 0), (0, 70)), Matmul((0, 5), (5, 7)), Matmul((70, 1), (1, 66))],
}


def _matmuls(matmuls: Sequence[Matmul], dtype: str, run: Run) -> Iterator[Batch]:
    for matmul in matmuls:
        yield Batch({str(matmul): matmul.of(run, matmul.arrays(run, dtype))})


def _special_values(run: Run) -> Iterator[Batch]:
    """What pads a partial tile must not turn an infinity into NaN, nor -0 into +0."""
    a, b = (inputs.moderate(run, shape, "float32") for shape in ((65, 17), (17, 63)))
    a[0], a[1, -1], a[2, 0], a[3], b[:, 0], b[-1, 1] = -0.0, "inf", "nan", -1e-30, 1e-30, "-inf"
    yield Batch({"product": run.put(a) @ run.put(b)})


def _with_neighbours(matmuls: Sequence[Matmul], dtype: str, run: Run) -> Iterator[Batch]:
    """Work on the operands and on the result, which a GPU does in the matmul's kernel."""
    for matmul in matmuls:
        a, b = map(run.put, matmul.arrays(run, dtype))
        product = (a * 2) @ -b
        bias, skip = (run.put(inputs.moderate(run, s, dtype)) for s in ((1,), product.shape))
        yield Batch({f"layer of {matmul}": frit.gelu(product + bias) + skip})
        product = frit.exp(a) @ frit.ones_like(b)
        picked = frit.reshape(skip, (-1,))[frit.astype(product > 40, frit.int32)]
        results = {"product": product, "picked": picked, "turned": product.mT + 1}
        yield Batch({**results, "total": frit.sum(product, axis=-1), "twice": product * (a @ b)})


NEIGHBOURED = [
    Matmul((65, 17), (17, 63)),
    Matmul((2, 9, 20), (20, 20)),
    Matmul((2, 1, 5, 9), (3, 9, 70)),
    Matmul((1, 33), (33, 20)),
    Matmul((20, 33), (33, 1)),
    Matmul((9, 1), (1, 7)),
]


def matmul_cases() -> Iterator[Case]:
    for dtype in DTYPES[1:]:
        for form in FORMS if dtype == "float32" else ("matrix", "matrix-vector"):
            essential = (dtype, form) == ("float32", "matrix")
            program = partial(_matmuls, FORMS[form], dtype)
            yield Case(f"matmul/{dtype}/{form}", program, dtype, essential)
    for dtype in ("float32", "bfloat16"):
        program = partial(_with_neighbours, NEIGHBOURED, dtype)
        yield Case(f"matmul/{dtype}/neighbours", program, dtype, dtype == "float32")
    yield Case("matmul/special-values", _special_values, essential=True)


def brief_cases() -> Iterator[Case]:
    """Partial tiles on little data, for a simulator."""
    matmuls = [Matmul((65, 33), (33, 20)), Matmul((2, 20, 17), (17, 20)), Matmul((9, 9), (9,))]
    yield Case("brief/matmul", partial(_matmuls, matmuls, "float32"))
