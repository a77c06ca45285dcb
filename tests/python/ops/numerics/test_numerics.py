"""Comparing floats, and the calculus of samples."""

import itertools

import numpy as np
import pytest

import frit
from support import normal, notable
from support.like_numpy import assert_gradients_like_torch, assert_like_numpy

INPUTS = {
    "x": normal(5, 6, dtype="float64"),
    "v": normal(6, seed=1, dtype="float64"),
    "long": normal(150, seed=3, dtype="float64"),
    "t": np.sort(normal(6, seed=2, dtype="float64")),
    "i": np.array([9, 200, 3, 3, 250, 1], "uint8"),
}


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float32", "float64", "complex128"])
def test_closeness_matches_numpy_at_notable_values(dtype):
    inputs = {"a": notable(dtype)[:, None], "b": notable(dtype)[:30]}
    tolerances = ("", "0.6, 0", "atol=2, rtol=0, equal_nan=True")
    for options in tolerances[:: 2 if dtype == "uint64" else 1]:
        assert_like_numpy(f"isclose(a, b, {options}), allclose(b, b, {options})", inputs)
    assert_like_numpy("array_equal(a, a), array_equal(a, a, True), array_equal(a, a.T)", inputs)
    assert_like_numpy("nan_to_num(a), nan_to_num(a, nan=1, posinf=2, neginf=3)", inputs)


def test_closeness_rounds_neither_numbers_nor_integers_nor_tolerances():
    assert frit.isclose(0.1 + 0.2, 0.3, rtol=1e-15, atol=0)
    assert not frit.isclose(1 + 1e-10, 1, rtol=1e-12, atol=0)
    assert not frit.isclose(frit.asarray(2**40 + 2), 2**40, rtol=0, atol=1)
    assert not frit.isclose(frit.asarray(3, frit.uint8), -1)
    assert frit.isclose(frit.asarray(3, frit.uint8), 300, atol=297)
    assert frit.isclose(frit.zeros((), frit.float16), 1e-9)
    assert frit.isclose(frit.asarray(0.1, frit.float16), 0.1)
    for near in (2.0**31 + 60, frit.asarray(2.0**31), frit.asarray(2**31 + 9, frit.uint64)):
        assert not frit.isclose(frit.asarray(2**31 + 2), near, rtol=0, atol=1)
        assert frit.isclose(frit.asarray(2**31 + 2), near, rtol=0, atol=58)
    assert frit.allclose(frit.array([0.1, 0.2], frit.float64), [0.1, 0.2], rtol=1e-15, atol=0)


@pytest.mark.parametrize(
    "call",
    [
        *("interp(x, t, v)", "interp(t, t, v)", "interp(x, t, v, -7, 9)", "interp(0.1, t, v)"),
        *("interp(x, t[:1], v[:1])", "interp(x, t[:2], v[:2])", "interp(x[:0], t, v)"),
        *("interp(x, [-1, 0, 0, 1, 1], [1, 2, 5, 7, 9])", "interp(i, [0, 3, 3, 250], v[:4])"),
        *("interp(log(x), t, v)", "interp(x / 0, t, v)", "interp(4 * x, v, t, period=-2.5)"),
        *("interp(x, t, v + 1j * t)", "interp(x, t, [1, inf, inf, 2, -inf, inf])"),
        *("interp(t, t, [1, inf, nan, 2, -inf, inf])", "interp(i, [0, 7], [0, 1])"),
        *("gradient(v)", "gradient(x)", "gradient(x, 0.1)", "gradient(x, 2, t)", "gradient(i)"),
        *("gradient(x, t, axis=1, edge_order=2)", "gradient(x, 3, 2, axis=(1, 0), edge_order=2)"),
        *("gradient(v[:2])", "gradient(v[:2], t[:2])", "gradient(v[:3], edge_order=2)"),
        *("gradient(v, [0, 1, 3, 4, 8, 9], edge_order=2)", "gradient(v + 1j * t, t)"),
        *("trapezoid(v)", "trapezoid(x, t)", "trapezoid(x, dx=0.1, axis=0)", "trapezoid(x, x)"),
        *("trapezoid(v[:1])", "trapezoid(v[:0])", "trapezoid(x.T, t, axis=0)", "trapezoid(v, x)"),
    ],
)
def test_it_matches_numpy(call):
    assert_like_numpy(call, INPUTS, 1e-13)


@pytest.mark.parametrize("op", ["convolve", "correlate"])
@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_sliding_sums_match_numpy_for_every_kind_of_length(op, mode):
    generator = np.random.default_rng(0)
    for lengths in itertools.product([1, 2, 5, 9, 12, 301], repeat=2):
        a, v = (generator.integers(-9, 9, length).astype("float32") for length in lengths)
        assert_like_numpy(f"{op}(a, v, '{mode}')", {"a": a, "v": v})
    for kind in (lambda x: x.astype(int), lambda x: x + 1j * x[::-1]):
        assert_like_numpy(f"{op}(a[:20], v, '{mode}')", {"a": kind(a), "v": kind(v)})


def test_a_gap_in_a_signal_spoils_only_the_sums_that_cover_it():
    signal = np.where(np.arange(200) == 77, np.nan, 1)
    assert_like_numpy("convolve(a, ones(3)), convolve(a, ones(20))", {"a": signal})


@pytest.mark.parametrize(
    ("call", "torch_call"),
    [
        ("trapezoid(x, t)", "trapezoid(x, t)"),
        ("gradient(v, t, edge_order=2)", "gradient(v, spacing=(t,), edge_order=2)"),
        ("correlate(long, v)", "conv1d(long[None], v[None, None])[0]"),
        ("convolve(x.ravel(), long)", "conv_transpose1d(long[None], x.reshape(1, 1, -1))[0]"),
    ],
)
def test_gradients_match_torch(call, torch_call):
    assert_gradients_like_torch(call, torch_call, INPUTS)


def test_timestamps_keep_their_digits():
    t = 1_700_000_000
    inputs = {"t": t + np.array([0, 50, 100]), "f": np.array([0, 1, 4], "float32")}
    for x in (f"{t + 25.5}", f"[{t + 70.0}]", "t + 20"):
        assert_like_numpy(f"interp({x}, t, f), interp({x}, t, f, period=86400)", inputs)
    assert_like_numpy(f"interp(t, [{t}., {t + 200}.], f[:2])", inputs)
    assert_like_numpy(f"histogram(t, [{t}., {t + 40}., {t + 100}.])", inputs)
    assert frit.interp(np.uint64(2**63), np.array([0, 2**64 - 1], "uint64"), [0.0, 1]) == 0.5


def test_interp_has_the_slope_of_the_line_that_starts_at_a_point():
    slopes = frit.vmap(frit.grad(lambda x: frit.interp(x, [0, 1, 1, 3], [0, 2, 5, 6])))
    assert slopes(frit.asarray([-1, 0, 0.5, 1, 3, 4])).tolist() == [0, 2, 2, 0.5, 0, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("nan_to_num([1.0], copy=False)", "in place"),
        ("interp(1, [1, 2], [1])", "vectors of one length"),
        ("interp(1, [1], [1], period=0)", "period must be"),
        ("interp(1, [1], [1], 0, period=1)", "has no ends"),
        ("gradient([1, 2], edge_order=2)", "needs 3 samples"),
        ("gradient([1, 2], 1, 1)", "2 spacings for 1 axes"),
        ("gradient([1, 2], [1, 2, 3])", "coordinates have shape"),
        ("trapezoid([1, 2], [0, 1], 0.5)", "Leave out dx"),
        ("convolve([], [1])", "not empty"),
        ("convolve([1], [1], 'wrap')", "mode must be"),
    ],
)
def test_bad_arguments_are_errors(call, message):
    with pytest.raises(frit.Error, match=message):
        eval(call, vars(frit).copy())
