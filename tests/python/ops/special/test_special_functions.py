"""The special functions' edge values and derivatives. tools/accuracy holds them to their bounds."""

import mpmath
import numpy as np
import pytest
import torch
from scipy import special

import frit
from support import assert_same, launches, slope

INF, NAN = np.inf, np.nan

EDGES = {
    "lgamma": ([0.0, -0.0, -1, -7, -1e30, INF, -INF, 1, 2], [INF] * 7 + [0, 0]),
    "digamma": ([0.0, -0.0, -1, -1e30, INF, -INF], [-INF, INF, NAN, NAN, INF, NAN]),
    "erfcx": ([0, INF, -INF, -30], [1, 0, INF, INF]),
    "ndtr": ([0, INF, -INF], [0.5, 1, 0]),
    "log_ndtr": ([INF, -INF], [-0.0, -INF]),
    "ndtri": ([0, 1, 0.5, -0.1, 1.1], [-INF, INF, 0, NAN, NAN]),
    "logit": ([0, 1, 0.5, -0.1, 1.1], [-INF, INF, 0, NAN, NAN]),
    "sinc": ([0, 1, -2, 1e30, INF], [1, 0, 0, 0, NAN]),
    "i0": ([0, 800, -INF], [1, INF, INF]),
    "i1": ([0.0, -0.0, 800, -INF], [0.0, -0.0, INF, -INF]),
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", EDGES)
def test_poles_zeros_and_ends_are_exact(name, dtype):
    x, expected = (np.array([*each, NAN], dtype) for each in EDGES[name])
    assert_same(getattr(frit, name)(x), expected)


def test_xlogy_is_zero_where_its_factor_is_unless_the_other_is_nan():
    b = np.array([0, -1, INF, NAN, 2])
    assert_same(frit.xlogy(0.0, b), special.xlogy(0.0, b))
    by_a, by_b = slope(frit.xlogy, (0, 1))(frit.zeros(2), frit.asarray([0.0, 1.0]))
    assert by_a.tolist() == by_b.tolist() == [0, 0]
    mixed = slope(slope(frit.xlogy, 1), 0)(frit.zeros(1), frit.asarray([4.0]))
    assert mixed.tolist() == [0.25]


def exact_log_ndtr(x):
    return mpmath.log(mpmath.ncdf(x)) if x < 0 else mpmath.log1p(-mpmath.ncdf(-x))


# The points lie on both sides of each change of method, and where a textbook rule cancels.
DERIVATIVES = {
    "lgamma": (mpmath.loggamma, [1e-3, 0.7, 1.9, 4.2, 55, 1e5]),
    "digamma": (mpmath.digamma, [-20.3, -2.45, -0.9, -1e-3, 0.3, 3]),
    "erfcx": (
        lambda x: mpmath.exp(x * x) * mpmath.erfc(x),
        [-5, -0.3, 0, 0.9, 1.99, 2.01, 3, 12, 1e4],
    ),
    "log_ndtr": (exact_log_ndtr, [-1e4, -40, -6, -2.9, -2.8, -1e-3, 0, 0.5, 3, 8]),
    "sinc": (mpmath.sincpi, [-1e-6, 1e-3, 0.2, 0.49, 0.51, -0.7, 1.3, 100.3]),
    "i0": (lambda x: mpmath.besseli(0, x), [-30, -1e-5, 0.5, 7.9, 8.1, 80]),
    "i1": (lambda x: mpmath.besseli(1, x), [-8.5, 1e-5, 3]),
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", DERIVATIVES)
def test_derivatives_to_the_fourth_order_do_not_cancel(name, dtype):
    exact, points = DERIVATIVES[name]
    x, f = np.array(points, dtype), getattr(frit, name)
    with mpmath.workdps(40):
        series = [list(mpmath.diffs(exact, mpmath.mpf(float(each)), 4)) for each in x]
    for order, ulps in enumerate([40, 200, 2000, 20000], 1):
        f = slope(f)
        expected = [float(each[order]) for each in series]
        np.testing.assert_allclose(f(frit.asarray(x)), expected, rtol=ulps * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    ("name", "at", "expected"),
    [
        ("sinc", 0, [0, -(np.pi**2) / 3, 0, np.pi**4 / 5]),
        ("i0", 0, [0, 1 / 2, 0, 3 / 8]),
        ("i1", 0, [1 / 2, 0, 3 / 8, 0]),
        ("i1", -1e3, [INF, -INF, INF]),
        ("erfcx", INF, [0, 0, 0]),
        ("erfcx", -1e3, [-INF, INF, -INF]),
        ("log_ndtr", INF, [0, 0, 0]),
        ("log_ndtr", -1e30, [1e30, -1, 0]),
        ("digamma", 0, [INF, -INF]),
        ("digamma", INF, [0, 0]),
    ],
)
def test_derivatives_at_zero_and_far_out_are_their_limits(name, at, expected):
    f = getattr(frit, name)
    for each in expected:
        f = slope(f)
        np.testing.assert_allclose(f(frit.asarray(float(at))), each, rtol=1e-6)


@pytest.mark.parametrize("name", EDGES)
def test_values_and_gradients_are_pytorchs(name):
    low, high = (0.001, 0.999) if name in ("logit", "ndtri") else (-4.03, 9.1)
    x = torch.linspace(low, high, 57, dtype=torch.float64, requires_grad=True)
    y = getattr(torch.special, "gammaln" if name == "lgamma" else name)(x)
    y.sum().backward()
    f, own = getattr(frit, name), frit.asarray(x.detach())
    np.testing.assert_allclose(f(own), y.detach(), rtol=1e-11)
    np.testing.assert_allclose(slope(f)(own), x.grad, rtol=1e-8)  # Its trigamma has 9 digits.


def test_they_fuse_and_differentiate_in_an_element_function():
    def f(x):
        return frit.digamma(x) + frit.log_ndtr(x) * frit.sinc(x)

    x = frit.asarray(np.array([0.3, 2.5, -1.5]))
    assert launches(f(x)) == 1
    assert_same(slope(frit.elementwise(f))(x), np.asarray(slope(f)(x)))
