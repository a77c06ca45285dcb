"""Operators, and the operands that element-wise ops take. test_op_table.py has their values."""

import operator
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
import pytest

import frit
from support import assert_close, assert_same, dtype_named

Operator = Callable[[Any, Any], Any]

COMPARISONS = [operator.lt, operator.le, operator.eq, operator.ne, operator.gt, operator.ge]
RING = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod]
BITWISE = [operator.and_, operator.or_, operator.xor]


@pytest.mark.parametrize("op", [*RING, *BITWISE, *COMPARISONS])
def test_operator_takes_tensors_arrays_and_numbers_on_either_side(op: Operator) -> None:
    a, b = np.array([[-7], [3], [12]], np.int32), np.array([3, -5], np.int32)
    x = frit.asarray(a)
    assert_same(op(x, frit.asarray(b)), op(a, b))
    for other in (b, 3, np.int16(3), np.int64(3), [3, -5]):
        assert_same(op(x, other), op(a, other))
        assert_same(op(other, x), op(other, a))


@pytest.mark.parametrize("op", [operator.pow, operator.lshift, operator.rshift])
def test_powers_and_shifts_are_reflected(op: Operator) -> None:
    a, b = np.array([[1], [3], [12]], np.int32), np.array([0, 5], np.int32)
    for other in (b, 2, np.int16(3)):
        assert_same(op(frit.asarray(a), other), op(a, other))
        assert_same(op(other, frit.asarray(a)), op(other, a))


def test_pow_takes_no_modulus() -> None:
    x: Any = frit.asarray([2])
    with pytest.raises(TypeError, match="unsupported operand"):
        pow(x, 2, 3)


def test_divmod_is_floor_divide_and_remainder() -> None:
    x = frit.asarray([-7, 7])
    assert [part.tolist() for part in divmod(x, 3)] == [[-3, 2], [2, 1]]
    assert [part.tolist() for part in divmod(10, x)] == [[-2, 1], [-4, 3]]


def test_floor_division_with_an_infinity_is_the_plain_quotient():
    a, b = frit.asarray([np.inf, -np.inf, 1, -1]), frit.asarray([2, 2, -np.inf, np.inf])
    assert_same(a // b, np.float32([np.inf, -np.inf, -0.0, -0.0]))
    assert frit.signbit(a // b).tolist() == [False, True, True, True]


def test_named_operands_have_keywords_and_fallbacks() -> None:
    x = frit.asarray([-2.0, 4.0])
    assert_close(frit.leaky_relu(x), [-0.02, 4])
    assert_close(frit.leaky_relu(x, negative_slope=0.5), [-1, 4])
    assert_close(frit.elu(x), [np.expm1(-2), 4])
    assert_close(frit.elu(x, None), [np.expm1(-2), 4])
    assert_close(frit.elu(x, alpha=x * x), [4 * np.expm1(-2), 4])
    assert_close(frit.affine(x, add=1, mul=[2, 3]), [-3, 13])
    assert "leaky_relu(x: _TensorLike, /, negative_slope: _TensorLike | None = 0.01)" in str(
        frit.leaky_relu.__doc__
    )


@pytest.mark.parametrize("dtype", ["int8", "uint64", "float16", "float32"])
def test_clip_leaves_a_side_without_a_bound_open(dtype: str) -> None:
    a = np.array([0, 3, 100], dtype)
    assert_same(frit.clip(a), a)
    assert_same(frit.clip(a, min=2), np.array([2, 3, 100], dtype))
    assert_same(frit.clip(a, max=4), np.array([0, 3, 4], dtype))
    assert_same(frit.clip(a, None, 4), np.array([0, 3, 4], dtype))
    assert_same(frit.clip(a, 2, max=None), np.array([2, 3, 100], dtype))


def test_true_division_and_matmul_are_reflected() -> None:
    a, b = np.array([[1, 2], [4, 8]], np.float32), np.array([[2, 1], [16, 4]], np.float32)
    x = frit.asarray(a)
    for op in (operator.truediv, operator.matmul):
        assert_same(op(x, b), op(a, b))
        assert_same(op(b, x), op(b, a))
    assert_same(2 / x, 2 / a)


def test_unary_operators() -> None:
    a = np.array([-3, 0, 5], np.int8)
    x = frit.asarray(a)
    for actual, expected in ((-x, -a), (+x, a), (abs(x), abs(a)), (~x, ~a), (~(x > 0), a <= 0)):
        assert_same(actual, expected)


@pytest.mark.parametrize(
    ("dtype", "other", "result"),
    [
        ("int8", 1, "int8"),
        ("int8", True, "int8"),
        ("int8", 0.5, "float32"),
        ("bool", 1, "int64"),
        ("float32", 0.1, "float32"),
        ("float32", 10**30, "float32"),
        ("float64", 0.1, "float64"),
        ("uint64", 2**63, "uint64"),
        ("float32", np.float64(0.1), "float64"),
        ("int64", np.float32(0.5), "float32"),
        ("uint8", np.int8(1), "int16"),
        ("float16", 0.1, "float16"),
        ("bfloat16", 10**30, "bfloat16"),
        ("float16", ml_dtypes.bfloat16(0.5), "float32"),
        ("int8", np.float16(0.5), "float16"),
        ("int64", 2j, "complex64"),
        ("float16", 2j, "complex64"),
        ("float64", 0.1j, "complex128"),
        ("complex64", 10**30, "complex64"),
        ("complex64", np.complex128(0.1j), "complex128"),
    ],
)
def test_plain_numbers_adapt_and_numpy_scalars_keep_their_dtype(
    dtype: str, other: Any, result: str
) -> None:
    x = frit.ones(2, dtype=dtype_named(dtype))
    expected = np.full(2, float(other) if result == "bfloat16" else other, result)
    for product in (x * other, other * x, frit.multiply(other, x)):
        assert_same(product, expected)
    assert frit.result_type(x, other) == frit.result_type(other, x.dtype) == dtype_named(result)


def test_a_list_beside_float64_keeps_its_digits() -> None:
    tenths = [0.1, 0.2, 0.3]
    x = frit.asarray(np.array(tenths))
    assert frit.searchsorted(x, tenths).tolist() == [0, 1, 2]
    assert (x - tenths).tolist() == [0, 0, 0]
    assert frit.concat([x, tenths]).tolist() == tenths * 2
    assert (frit.eye(3, dtype=frit.float64) @ tenths).tolist() == tenths


def test_an_array_operand_is_copied_at_the_call() -> None:
    a = np.ones(3, np.float32)
    y = frit.zeros(3) + a
    a[:] = 7
    assert y.tolist() == [1, 1, 1]


def test_unknown_operands_get_their_turn() -> None:
    class Other:
        def __radd__(self, left: object) -> str:
            return "mine"

    x: Any = frit.ones(2)
    assert x + Other() == "mine"
    assert (x == "text") is False
    with pytest.raises(TypeError, match="unsupported operand"):
        x + None
