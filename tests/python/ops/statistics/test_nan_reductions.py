"""Reductions that skip NaN."""

import numpy as np
import pytest

import frit
from support import assert_close, normal, slope_at
from support.like_numpy import assert_gradients_like_torch, assert_like_numpy


def with_gaps(dtype):
    x = normal(4, 5, 6, dtype="float64")
    x = (x + 1j * x[::-1] if dtype == "complex128" else 3 * x).astype(dtype)
    if x.dtype.kind in "fc":
        x[normal(4, 5, 6, seed=1) > 0.5] = x[1, 2] = np.nan
    return x


@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "float64", "complex128"])
@pytest.mark.parametrize("op", ["sum", "prod", "mean", "var", "std", "max", "min", "median"])
def test_it_matches_numpy(op, dtype):
    if dtype == "complex128" and op in ("max", "min", "median"):
        with pytest.raises(frit.errors.TypeError, match=f"nan{op}"):
            getattr(frit, f"nan{op}")(with_gaps(dtype))
        return
    for arguments in ("x[0]", "x, -1", "x, (0, 1), keepdims=True", "x[:0], 1"):
        tolerance = 1e-5 if dtype == "float32" else 1e-13
        assert_like_numpy(f"nan{op}({arguments})", {"x": with_gaps(dtype)}, tolerance)


@pytest.mark.parametrize(
    "call",
    [
        *("nancumsum(x)", "nancumprod(x, 1)", "nanvar(x, 2, ddof=3)", "nanstd(x, 0, correction=1)"),
        *("nanargmax(x)", "nanargmin(x[2], keepdims=True)", "nanargmin(x[0], 1)"),
        *("nanmean(x[:0], 0)", "nanvar(x[:0], 0)", "nanmean(x.astype(float32), 1, float64)"),
        *("nanquantile(x, [0, 0.3, 1], 2)", "nanpercentile(x, 40, (0, 2), method='nearest')"),
    ],
)
def test_its_options_match_numpy(call):
    assert_like_numpy(call, {"x": with_gaps("float64")}, 1e-13)


def test_an_infinity_is_not_taken_for_a_gap():
    x = frit.asarray([[np.nan, np.inf], [np.nan, -np.inf]])
    assert frit.nanmin(x, 1).tolist() == frit.nanmax(x, 1).tolist() == [np.inf, -np.inf]
    assert frit.nanargmin(x, 1).tolist() == frit.nanargmax(x, 1).tolist() == [1, 1]


def test_a_row_of_only_nan_has_no_position():
    position = frit.nanargmax(with_gaps("float32"), 2)
    with pytest.raises(frit.errors.ValueError, match="nanargmax: a row holds only NaN"):
        frit.eval(position)


def test_the_spread_is_accurate_far_from_zero():
    x = frit.asarray([54321.9] * 700 + [np.nan])
    assert frit.nanvar(x).item() == frit.nanstd(x).item() == 0


@pytest.mark.parametrize("call", ["nansum(x, 1)", "nanmean(x, 1)", "nanquantile(x, 0.3, 1)"])
def test_gradients_match_torch(call):
    assert_gradients_like_torch(call, call, {"x": with_gaps("float64")[0]})


@pytest.mark.parametrize("op", ["var", "std", "max", "median", "prod"])
def test_the_gradient_is_that_of_the_elements_that_count(op):
    x = np.array([[1, np.nan, 4, 2], [np.nan] * 4])
    expected = np.zeros_like(x)
    expected[0, [0, 2, 3]] = slope_at(getattr(frit, op), x[0, [0, 2, 3]])
    assert_close(slope_at(lambda y: getattr(frit, f"nan{op}")(y, 1), x), expected, 1e-14)
