"""Conversions and promotions between all dtypes."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import frit
from support import DTYPES, HALVES, assert_same, dtype_named, notable, oracle, to_numpy
from support.formats import Undefined, cast, promote

# Just past a tie of the half type, by less than float32 or even float64 can hold.
NEAR_TIES = [
    ("float64", 1 + 2**-11 + 2**-40, "float16", 1 + 2**-10),
    ("float64", 1 + 3 * 2**-11 - 2**-40, "float16", 1 + 2**-10),
    ("float64", 2**-25 + 2**-70, "float16", 2**-24),
    ("float64", 65520 - 2**-30, "float16", 65504),
    ("float64", 1 + 2**-8 + 2**-40, "bfloat16", 1 + 2**-7),
    ("float64", 2**-134 + 2**-170, "bfloat16", 2**-133),
    ("int32", 2**30 + 2**22 + 1, "bfloat16", 2**30 + 2**23),
    ("uint32", 2**31 + 3 * 2**23 - 1, "bfloat16", 2**31 + 2**24),
    ("int64", 2**60 + 2**52 + 1, "bfloat16", 2**60 + 2**53),
    ("int64", -(2**60 + 3 * 2**52 - 1), "bfloat16", -(2**60 + 2**53)),
    ("uint64", 2**63 + 2**55 + 1, "bfloat16", 2**63 + 2**56),
]


def test_these_are_all_the_dtypes() -> None:
    assert tuple(map(str, frit.DType)) == DTYPES


def test_finfo_and_iinfo_give_each_dtypes_limits():
    for dtype in set(frit.DType) - {frit.bool}:
        is_integer = frit.isdtype(dtype, "integral")
        ask, other = ("iinfo", "finfo") if is_integer else ("finfo", "iinfo")
        own, theirs = (
            getattr(frit, ask)(frit.ones(1, dtype=dtype)),
            getattr(ml_dtypes, ask)(str(dtype)),
        )
        assert str(own.dtype) == str(theirs.dtype)
        for field in ("bits", "min", "max") + (() if is_integer else ("eps", "smallest_normal")):
            assert getattr(own, field) == (int if is_integer else float)(getattr(theirs, field))
        with pytest.raises(TypeError, match=f"Use {ask}"):
            getattr(frit, other)(dtype)


@pytest.mark.parametrize("source", DTYPES)
def test_astype_to_every_dtype(source: str) -> None:
    values = notable(source)
    for target in DTYPES:
        try:
            expected = oracle.expect("astype", values, dtype=target)
        except Undefined:
            with pytest.raises(TypeError, match="imaginary"):
                frit.astype(values, dtype_named(target))
        else:
            actual = to_numpy(frit.astype(values, dtype_named(target)))
            oracle.assert_as_expected(actual, expected, target, values)


@pytest.mark.parametrize("half", HALVES)
def test_every_half_value_and_every_tie_between_two_converts(half: str) -> None:
    values = np.arange(2**16, dtype=np.uint16).view(half)
    wide = cast(values, "float32")
    assert_same(frit.astype(values, frit.float32), wide)
    finite = np.sort(wide[np.isfinite(wide)]).astype(np.float64)
    for source in ("float32", "float64"):
        ties = ((finite[1:] + finite[:-1]) / 2).astype(source)
        near = np.stack([np.nextafter(ties, -np.inf), ties, np.nextafter(ties, np.inf)])
        actual = to_numpy(frit.astype(near, dtype_named(half)))
        oracle.assert_as_expected(actual, oracle.expect("astype", near, dtype=half), source, near)


@pytest.mark.parametrize(("source", "value", "half", "rounded"), NEAR_TIES)
def test_conversion_to_a_half_type_rounds_once(
    source: str, value: float, half: str, rounded: float
) -> None:
    dtype = dtype_named(half)
    assert frit.astype(np.array(value, source), dtype).item() == rounded
    assert frit.asarray([value], dtype=dtype).item() == rounded
    assert frit.asarray(value, dtype=dtype).item() == rounded


def test_promotion_of_every_pair() -> None:
    for a, b in itertools.product(DTYPES, DTYPES):
        x, y = notable(a)[:, None], notable(b)[::5]
        try:
            common = promote(x.dtype, y.dtype)
        except Undefined:
            with pytest.raises(TypeError, match="uint64"):
                frit.result_type(dtype_named(a), dtype_named(b))
            with pytest.raises(TypeError, match="uint64"):
                frit.equal(x, y)
        else:
            assert str(frit.result_type(dtype_named(a), dtype_named(b))) == common.name
            assert_same(frit.where(True, x, y), np.broadcast_to(cast(x, common), (x.size, y.size)))
            assert_same(frit.equal(x, y), oracle.expect("equal", x, y).values)


@pytest.mark.parametrize(
    "rule",
    [
        "bool float16 float16",
        "int64 float16 float16",
        "uint64 bfloat16 bfloat16",
        "float16 bfloat16 float32",
        "uint32 int8 int64",
        "int64 complex64 complex64",
        "bfloat16 complex64 complex64",
        "float64 complex64 complex128",
    ],
)
def test_promotion_rules_by_example(rule: str) -> None:
    a, b, result = map(dtype_named, rule.split())
    assert frit.result_type(a, b) == frit.result_type(b, a) == result


def test_a_number_beside_a_half_stays_float32() -> None:
    x = frit.asarray(2**-10, dtype=frit.float16)
    assert (x * 2**20).item() == 1024
    assert (frit.asarray(1024, dtype=frit.float16) * 2**-30).item() == 2**-20


@pytest.mark.parametrize("half", HALVES)
def test_sums_of_halves_accumulate_in_float32(half: str) -> None:
    ones = np.ones(4096, half)
    assert_same(frit.sum(ones), np.array(4096, half))
    assert_same(frit.matmul(ones, ones), np.array(4096, half))
    assert_same(frit.mean(frit.multiply(ones, 1024)), np.array(1024, half))
