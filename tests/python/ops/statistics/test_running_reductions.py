"""Running sums, products, extremes and sums of exponentials."""

import numpy as np
import pytest

import frit
from support import assert_close, normal, sample, slope_at
from support.like_numpy import assert_gradients_like_torch, assert_like_numpy


@pytest.mark.parametrize("op", ["cumsum", "cumprod"])
def test_running_totals_flatten_without_an_axis(op):
    for shape in [(), (0,), (2, 3)]:
        x = np.random.default_rng(0).integers(1, 5, shape).astype("int8")
        for arguments in ("x", "x, -1", "x, 0, float64", "x > 2"):
            assert_like_numpy(f"{op}({arguments})", {"x": x})


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float32", "float64"])
@pytest.mark.parametrize(("op", "fold"), [("cummax", "maximum"), ("cummin", "minimum")])
def test_running_extremes_match_numpy(op, fold, dtype):
    generator = np.random.default_rng(2)
    for shape in [(0, 2), (1, 5), (7, 9), (2, 1001), (700, 3)]:
        inputs = {"x": sample(generator, shape, dtype)}
        assert_like_numpy(f"{op}(x)", inputs, numpy=f"{fold}.accumulate(x.ravel())")
        assert_like_numpy(f"{op}(x, 1)", inputs, numpy=f"{fold}.accumulate(x, 1)")
        backwards = f"{fold}.accumulate(x[::-1])[::-1]"
        assert_like_numpy(f"{op}(x, 0, reverse=True)", inputs, numpy=backwards)


def test_logcumsumexp_neither_overflows_nor_underflows():
    special = np.array([-np.inf, -np.inf, -2000, -2001, 0, 3000, np.inf, np.inf, 1, np.nan, 1])
    for x in special, 500 * normal(1500, dtype="float64"), normal(1500, dtype="float64"):
        assert_like_numpy("logcumsumexp(x)", {"x": x}, 1e-14, numpy="logaddexp.accumulate(x)")


@pytest.mark.parametrize(
    ("call", "torch_call"),
    [
        ("cumsum(x)", "cumsum(x.flatten(), 0)"),
        ("cumprod(x[:, :9], 1)", "cumprod(x[:, :9], 1)"),
        ("cummax(x, 1)", "cummax(x, 1)"),
        ("cummin(x, 0)", "cummin(x, 0)"),
        ("logcumsumexp(x, 1)", "logcumsumexp(x, 1)"),
        ("logcumsumexp(300 * x[0])", "logcumsumexp(300 * x[0], 0)"),
    ],
)
def test_gradients_match_torch_with_ties(call, torch_call):
    assert_gradients_like_torch(call, torch_call, {"x": normal(3, 500, dtype="float64").round(1)})


def test_a_masked_term_of_logcumsumexp_gets_no_gradient():
    x = np.array([-np.inf, -np.inf, 0, -np.inf, 0])
    assert_close(slope_at(frit.logcumsumexp, x), [0, 0, 2.5, 0, 0.5])
