"""Plain numbers beside tensors, and integers beside floats."""

import itertools
import math
import operator

import numpy as np
import pytest

import frit
from support import HALVES, dtype_named, slope

RELATIONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
FLOATS = (0.5, -0.5, 127.00000001, 2.0**24, 1700000004.5, 2.0**31, 2.0**53, 2.0**63, -(2.0**63))
FLOATS += (2.0**64, 1e300, math.inf, -math.inf, math.nan)


def integers_of(dtype: str) -> list[int]:
    ends = np.iinfo(dtype)
    near = (0, 1, -1, 127, 2**24, 2**24 + 1, 1700000004, 1700000005, 2**53 + 1, 2**63 - 1)
    return sorted({ends.min, ends.max, *(n for n in near if ends.min <= n <= ends.max)})


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("number", [-10000.0, 0.1, 2049])
def test_a_half_equals_the_number_that_it_was_made_from(dtype: str, number: float) -> None:
    x = frit.full(1, number, dtype=dtype_named(dtype))
    for relation in RELATIONS:
        assert relation(x, number).item() == relation(number, number)
    assert frit.isin(x, number).item()
    assert [frit.searchsorted(x, number, side=side).item() for side in ("left", "right")] == [0, 1]
    assert slope(lambda y: frit.clip(y, number, number))(x).item() == 1
    assert slope(lambda y: frit.maximum(y, number))(x).item() == 0.5


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "uint64"])
def test_integers_compare_with_a_float_as_in_python(dtype: str) -> None:
    values = integers_of(dtype)
    x = frit.asarray(values, dtype=dtype_named(dtype))
    for relation, number in itertools.product(RELATIONS, FLOATS):
        assert relation(x, number).tolist() == [relation(n, number) for n in values], number
    for number in FLOATS:
        assert frit.less(number, x).tolist() == [number < n for n in values]
        assert frit.searchsorted(x, number).item() == sum(not n >= number for n in values)


@pytest.mark.parametrize("floats", ["bfloat16", "float32", "float64"])
@pytest.mark.parametrize("dtype", ["int16", "int32", "int64", "uint64"])
def test_integers_compare_with_a_tensor_of_floats_as_in_python(dtype: str, floats: str) -> None:
    values = integers_of(dtype)
    x = frit.asarray(values, dtype=dtype_named(dtype))
    y = frit.asarray(FLOATS, dtype=dtype_named(floats))
    for relation in (operator.eq, operator.lt, operator.ge):
        expected = [[relation(n, number) for number in y.tolist()] for n in values]
        assert relation(x[:, None], y).tolist() == expected


@pytest.mark.parametrize("count", [3, 100])
def test_isin_tells_integers_from_the_floats_that_they_round_to(count: int) -> None:
    x = 2**30 + frit.arange(count)
    first_alone = [True] + [False] * (count - 1)
    assert frit.isin(x, frit.full(count, 2.0**30)).tolist() == first_alone
    assert frit.isin(x + 1, [2.0**30 + 1]).tolist() == first_alone


def test_plain_numbers_compare_as_in_python() -> None:
    assert frit.greater(1700000005, 1700000004.5).item()
    assert not frit.equal(0.1, 0.1 + 1e-12).item()
    assert frit.isfinite(1e300).item()


def test_what_is_made_of_numbers_alone_has_double_precision_beside_float64() -> None:
    one = frit.ones(1, dtype=frit.float64)
    assert (one * frit.sqrt(2.0)).item() == math.sqrt(2)
    assert (one * frit.divide(1, 3)).item() == 1 / 3
    assert (one / -(2 * frit.sqrt(0.1) ** 2)).item() == 1 / -(2 * (math.sqrt(0.1) * math.sqrt(0.1)))
    assert (one * frit.multiply(0.1j, 3)).item() == 0.1j * 3
    assert slope(lambda x: x * frit.sqrt(2.0))(one).item() == math.sqrt(2)
    assert frit.full_like(one, frit.sqrt(2.0)).item() == math.sqrt(2)
    assert frit.linspace(0, frit.sqrt(2.0), 2, dtype=one.dtype).tolist() == [0, math.sqrt(2)]
    assert frit.stack([one[0], frit.sqrt(2.0), 0.1]).tolist() == [1, math.sqrt(2), 0.1]


def test_what_is_made_of_numbers_alone_is_float32_and_widens_nothing() -> None:
    root = frit.sqrt(2.0)
    assert root.dtype == frit.float32
    assert root.item() == root.tolist() == float(np.sqrt(np.float32(2)))
    assert frit.nextafter(1.0, 2.0).item() == 1 + 2**-23
    for dtype in (frit.float16, frit.bfloat16, frit.float32):
        assert (frit.ones(1, dtype=dtype) * root).dtype == dtype
    assert (frit.ones(1, dtype=frit.float16) * frit.astype(root, frit.float32)).dtype == root.dtype


def test_what_is_made_of_numbers_alone_can_be_differentiated() -> None:
    three = frit.full((), 3.0, dtype=frit.float64)
    assert frit.grad(lambda x: x * x * three)(frit.sqrt(4.0)).item() == 12
