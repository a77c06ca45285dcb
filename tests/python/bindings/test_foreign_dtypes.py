"""NumPy's dtypes and Python's classes of numbers serve as frit's."""

import ml_dtypes
import numpy as np
import pytest

import frit
from support import DTYPES, NUMPY_DTYPES, assert_same, dtype_named, run_python

CLASSES = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}
FOREIGN = [
    *((np.dtype(name), name) for name in DTYPES),
    *((np.dtype(name).type, name) for name in DTYPES),
    *CLASSES.items(),
    (np.longlong, "int64"),
    (np.dtype("Q"), "uint64"),
]


@pytest.mark.parametrize(("foreign", "name"), FOREIGN, ids=repr)
def test_it_is_taken_as_a_dtype_and_equals_only_its_own(foreign, name):
    own = dtype_named(name)
    assert frit.zeros(2, dtype=foreign).dtype is own
    assert frit.astype(frit.ones(2), foreign).dtype is own
    assert frit.result_type(foreign, frit.bool) is own
    assert frit.isdtype(own, foreign)
    assert frit.can_cast(foreign, own)
    for each in frit.DType:
        assert (each == foreign, foreign == each) == (each is own,) * 2
        assert (each != foreign, foreign != each) == (each is not own,) * 2


def test_layers_draws_and_limits_take_them():
    assert frit.nn.Linear(2, 2, dtype=float).weight.dtype is frit.float64
    assert frit.nn.Linear(2, 2).to(np.float16).weight.dtype is frit.float16
    assert frit.random.normal(2, dtype=np.dtype("f8")).dtype is frit.float64
    assert (frit.finfo(float).eps, frit.iinfo(np.int8).max) == (2.0**-52, 127)


@pytest.mark.parametrize(
    "other",
    [
        *(np.floating, np.generic, np.longdouble, np.datetime64, np.str_, np.dtype(">f4")),
        *(np.dtype("f4, i4"), np.dtype(("f4", 2)), ml_dtypes.float8_e5m2, ml_dtypes.int4),
        *(str, object, "float31", 4, np.float32(1)),
    ],
    ids=repr,
)
def test_anything_else_is_refused_and_equals_none(other):
    with pytest.raises(frit.errors.TypeError, match="not one of frit's dtypes"):
        frit.zeros(2, dtype=other)
    assert not any(each == other for each in frit.DType)


def test_a_dtypes_name_is_answered_with_frits_spelling():
    with pytest.raises(TypeError, match=r"such as frit\.int16"):
        frit.zeros(2).astype("int16")
    assert [each for each in frit.DType if each == "int16"] == [frit.int16]
    assert (frit.int16 != "int16") is False


def test_frits_dtypes_are_still_keys_and_unequal_to_none():
    assert {each: str(each) for each in frit.DType}[frit.int8] == "int8"
    assert frit.float64 not in (None, frit.float32)


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.4.0", reason="it has no such protocol")
def test_numpy_takes_frits_dtypes():
    for name in NUMPY_DTYPES:
        assert np.zeros(1, dtype_named(name)).dtype.name == name


def test_none_of_this_imports_numpy():
    program = """
import sys, frit
x = frit.zeros(2, float)
print(x.dtype == float, x.dtype == str, x.astype(int).sum().item(), "numpy" in sys.modules)
"""
    assert run_python(program) == "True False 0 False\n"


def test_masks_multiply_and_add_as_in_numpy():
    a, b = np.array([False, False, True, True]), np.array([False, True, False, True])
    x, y = frit.asarray(a), frit.asarray(b)
    for call in ("x * y", "x + y", "x * True", "False + y", "(x + y) * 3", "x + y + x"):
        assert_same(eval(call, {"x": x, "y": y}), eval(call, {"x": a, "y": b}))
    x *= y
    assert_same(x, a & b)
    with pytest.raises(TypeError, match="bool"):
        x - y
