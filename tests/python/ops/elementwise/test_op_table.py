"""Every element-wise op on every dtype."""

import re

import numpy as np
import pytest

import frit
from frit import _core
from support import COMPLEX, DTYPES, FULL, Array, notable, oracle, to_numpy
from support.formats import Undefined, kind
from support.formulas import FORMULAS

MOST_CASES = 200_000 if FULL else 8_000


def operands_for(name: str, dtype: str) -> list[Array]:
    """Every combination of notable values, or a seeded sample where those are too many."""
    columns = [notable(dtype)] * FORMULAS[name].arity
    if name == "where":
        columns[0] = notable("bool")
    extents = [len(column) for column in columns]
    count = int(np.prod(extents))
    cases = np.random.default_rng(0).choice(count, min(count, MOST_CASES), replace=False)
    rows = np.unravel_index(np.sort(cases), extents)
    return [column[row] for column, row in zip(columns, rows, strict=True)]


def test_every_op_has_an_expectation() -> None:
    assert sorted(_core._elementwise_ops) == sorted(FORMULAS)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", FORMULAS)
def test_op_agrees_with_numpy_or_lists_the_dtypes_it_takes(name: str, dtype: str) -> None:
    op, operands = getattr(frit, name), operands_for(name, dtype)
    taken = [each for each in DTYPES if kind(np.zeros((), each)) in FORMULAS[name].kinds]
    if dtype in taken:
        expected = oracle.expect(name, *operands)
        oracle.assert_as_expected(to_numpy(op(*operands)), expected, name, *operands)
    else:
        with pytest.raises(TypeError, match=rf"^{name}: .*\b{dtype}\b.* takes") as caught:
            op(*operands)
        words = re.findall(r"\w+", str(caught.value).partition(" takes ")[2])
        assert [word for word in words if word in DTYPES] == taken


@pytest.mark.parametrize("dtype", ["int8", "uint32", "float16", "bfloat16", "float32", *COMPLEX])
@pytest.mark.parametrize("name", [name for name in FORMULAS if FORMULAS[name].arity == 2])
def test_op_takes_a_plain_number_on_either_side(name: str, dtype: str) -> None:
    op, x = getattr(frit, name), notable(dtype)
    for number in (True, 0, 2, 3, -1, 0.1, 0.5, -0.0, 70_000.0, 0.5 - 2j):
        for operands in ((x, number), (number, x)):
            try:
                expected = oracle.expect(name, *operands)
            except Undefined:
                with pytest.raises(frit.Error):
                    op(*operands)
            else:
                oracle.assert_as_expected(to_numpy(op(*operands)), expected, name, *operands)
