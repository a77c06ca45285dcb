"""asarray on numbers and lists, filled tensors and ranges."""

from typing import Any

import ml_dtypes
import numpy as np
import pytest

import frit
from support import DTYPES, HALVES, assert_close, assert_same, dtype_named


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        (True, "bool"),
        (3, "int64"),
        (0.1, "float32"),
        ([], "float32"),
        ([[], []], "float32"),
        ([True, False], "bool"),
        ([True, 2], "int64"),
        ([(1, 2), [3, 4.5]], "float32"),
        ([2**63 - 1, -(2**63)], "int64"),
        ([range(3), range(3)], "int64"),
        ([np.float64(0.1), 2], "float64"),
        ([np.int8(1), np.uint8(200)], "int16"),
        ([np.ones(2, np.int8), [2, 3]], "int8"),
        ([np.ones((0, 3), np.int8)], "int8"),
        (1j, "complex64"),
        ([True, 2, 0.5, 1 - 2j], "complex64"),
        ([0.1j, np.float64(0.1)], "complex128"),
        ([np.complex64(1j), 0.5], "complex64"),
        ([np.float16(0.5), 0.1], "float16"),
        ([ml_dtypes.bfloat16(0.5), 3], "bfloat16"),
    ],
    ids=str,
)
def test_asarray_infers_the_dtype_of_numbers_and_lists(values: Any, dtype: str) -> None:
    assert_same(frit.asarray(values), np.array(values, dtype))


@pytest.mark.parametrize("dtype", DTYPES)
def test_lists_are_written_in_the_dtype_asked_for_with_no_launch(dtype: str) -> None:
    values: list[list[float]] = [[0, 1.75], [True, 100]]
    before = frit.stats().launches
    assert_same(frit.asarray(values, dtype=dtype_named(dtype)), np.array(values, dtype))
    if dtype not in HALVES:  # Those are rounded by a kernel.
        assert frit.stats().launches == before


def test_numbers_lose_no_precision_on_the_way() -> None:
    assert frit.asarray([0.1j, 10**30], dtype=frit.complex128).tolist() == [0.1j, 1e30]
    assert frit.asarray([0.1, 10**30], dtype=frit.float64).tolist() == [0.1, 1e30]
    assert frit.asarray([2**64 - 1], dtype=frit.uint64).tolist() == [2**64 - 1]
    assert frit.asarray([2**53 + 1, 1.0], dtype=frit.int64).tolist() == [2**53 + 1, 1]


def test_lists_may_hold_tensors_whose_gradients_flow():
    x = frit.asarray([1, 2], dtype=frit.int8)
    assert_same(frit.asarray([[x[1], 3], x, (True, 0)]), np.int8([[2, 3], [1, 2], [1, 0]]))
    assert_same(frit.asarray([x[0], 0.5]), np.float32([1, 0.5]))
    assert_same(frit.asarray([frit.asarray(1, dtype=frit.float64), 0.1]), np.array([1, 0.1]))
    assert x[[x[0], x[0] - 1]].tolist() == [2, 1]
    assert frit.grad(lambda v: frit.sum(frit.asarray([v, 2 * v, 7])))(frit.asarray(1.0)).item() == 3


@pytest.mark.parametrize(
    "values", [[[1], [2, 3]], [1, [2]], [[1], 2], [[], [1]], [[], 1], [[[]], []], [np.ones(2), 1]]
)
def test_ragged_lists_are_refused(values: Any) -> None:
    with pytest.raises(ValueError, match="ragged"):
        frit.asarray(values)


@pytest.mark.parametrize("first", [[], [frit.ones(())]])
@pytest.mark.parametrize("times", [1, 2])
def test_a_list_that_holds_itself_is_refused(first, times) -> None:
    values: list[Any] = list(first)
    values += [values] * times
    with pytest.raises(ValueError, match="deep"):
        frit.asarray(values)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(128, "int8"), (-1, "uint64"), (2**63, "int64"), (2**64, "uint64"), (np.nan, "int32")],
)
def test_a_number_that_does_not_fit_is_refused(value: float, dtype: str) -> None:
    for values in (value, [0, value]):
        with pytest.raises(ValueError, match="fit"):
            frit.asarray(values, dtype=dtype_named(dtype))


def test_a_tensor_is_returned_itself_unless_a_copy_or_conversion_is_asked_for() -> None:
    x = frit.asarray([1, 2])
    assert frit.asarray(x) is x
    assert frit.asarray(x, dtype=frit.int64, copy=False) is x
    assert frit.asarray(x, copy=True) is not x
    assert_same(frit.asarray(x, dtype=frit.float32), np.array([1, 2], np.float32))
    with pytest.raises(ValueError, match="copy"):
        frit.asarray(x, dtype=frit.float32, copy=False)


def test_filled_tensors() -> None:
    example = frit.asarray(np.ones((2, 1), np.int16))
    assert_same(frit.zeros(3), np.zeros(3, np.float32))
    assert_same(frit.ones((2, 0), dtype=frit.bool), np.ones((2, 0), bool))
    assert_same(frit.full((), 7), np.int64(7))
    assert_same(frit.full([2], fill_value=np.float32(0.5)), np.full(2, 0.5, np.float32))
    assert_same(frit.full(2, 1 - 2j), np.full(2, 1 - 2j, np.complex64))
    assert_same(frit.zeros_like(example), np.zeros((2, 1), np.int16))
    assert_same(frit.ones_like(example, dtype=frit.float64), np.ones((2, 1)))
    assert_same(frit.full_like(example, -4), np.full((2, 1), -4, np.int16))
    assert (frit.empty((4, 2)).shape, frit.empty_like(example).dtype) == ((4, 2), frit.int16)


def test_ranges_and_diagonals() -> None:
    assert_same(frit.arange(4), np.arange(4))
    assert_same(frit.arange(7, step=3), np.arange(0, 7, 3))
    assert_same(frit.arange(5, -3, -2, dtype=frit.int8), np.arange(5, -3, -2, dtype=np.int8))
    assert_same(frit.arange(0, 1, 0.25), np.arange(0, 1, 0.25, dtype=np.float32))
    assert_same(frit.arange(3, 3), np.arange(3, 3))
    assert_same(frit.linspace(0, 1, 5), np.linspace(0, 1, 5, dtype=np.float32))
    open_ended = frit.linspace(-1, 2, num=7, endpoint=False, dtype=frit.float64)
    assert_close(open_ended, np.linspace(-1, 2, 7, endpoint=False), 1e-15)
    assert_same(frit.eye(3), np.eye(3, dtype=np.float32))
    assert_same(frit.eye(2, 4, k=1, dtype=frit.int32), np.eye(2, 4, k=1, dtype=np.int32))
