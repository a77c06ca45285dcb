"""Counts, weighted means and covariances."""

import numpy as np
import pytest

import frit
from support import normal
from support.like_numpy import assert_gradients_like_torch, assert_like_numpy

INPUTS = {
    "x": normal(3, 40, dtype="float64"),
    "v": normal(40, seed=1, dtype="float64"),
    "w": abs(normal(40, seed=2, dtype="float64")),
    "i": np.random.default_rng(0).integers(0, 9, 40),
}


@pytest.mark.parametrize(
    "call",
    [
        *("bincount(i)", "bincount(i, v)", "bincount(i, i)", "bincount(i > 3, minlength=4)"),
        *("bincount(i[:0])", "bincount(i[:0], minlength=2)", "bincount(i.astype(uint8), None, 3)"),
        *("histogram(x)", "histogram(v, 7, (-1, 2), True, w)", "histogram(i, 8)"),
        *("histogram(v, [-1, 0, 0, 0.3, 5])", "histogram(i, [0, 4, 8], weights=i)"),
        *("histogram(v[:0])", "histogram(0 * v, 3)", "histogram(v, v[:1])"),
        *("histogram(log(v), 4, (-2, 0))", "histogram(log(v), [-inf, 0, inf])"),
        *("histogram(v, 3, weights=v + 1j * w)", "histogram(v, [-1, 0, 3], density=True)"),
        *("average(x)", "average(x, 1, w)", "average(x, weights=x * x)", "average(i, weights=i)"),
        *("average(x, (1, 0), exp(x.T), keepdims=True)", "average(x, 0, [1, 2, 3])"),
        *("cov(x)", "cov(v)", "cov(v, w)", "cov(x.T, v, False)", "cov(x, bias=True)", "cov(i, -i)"),
        *("cov(x, ddof=3, fweights=i)", "cov(x, aweights=w)", "cov(x, fweights=i, aweights=w)"),
        *("cov(x + 1j * v)", "cov(x[:, :1])", "cov(x[:0])", "cov(x[:1], rowvar=False)"),
        *("corrcoef(x)", "corrcoef(v)", "corrcoef(v, w)", "corrcoef(x.T, rowvar=False)"),
        *("corrcoef(x + 1j * v)", "corrcoef(v, 0 * v)"),
    ],
)
def test_it_matches_numpy(call):
    assert_like_numpy(call, INPUTS, 1e-13)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("bins", [3, 10, 49, 1000])
def test_edges_are_numpys_bits_and_elements_beside_them_go_to_its_bins(dtype, bins):
    for low, high in [(0.0, 1.0), (-0.3, 7.1), (1000.1, 1003.3)]:
        edges = np.linspace(low, high, bins + 1).astype(dtype)
        x = np.concatenate([edges, np.nextafter(edges, -np.inf), np.nextafter(edges, np.inf)])
        assert_like_numpy(f"histogram(x, {bins})", {"x": x})
        assert_like_numpy(f"histogram(x, {bins}, ({low}, {high}))", {"x": x})


def test_many_small_weights_are_not_lost():
    weights = np.full(100_000, 0.1, "float32")
    total = frit.bincount(frit.zeros(len(weights), frit.int32), weights)
    assert total.tolist() == [np.float32(weights.sum(dtype="float64"))]


def test_the_covariance_of_large_integers_is_that_of_their_differences():
    assert frit.cov(frit.asarray([1_700_000_001, 1_700_000_003, 1_700_000_005])).item() == 4


def test_with_a_length_bincount_maps_over_a_batch():
    batch = frit.asarray([[0, 0, 2], [1, 2, 2]])
    counts = frit.vmap(lambda row: frit.bincount(row, length=3))(batch)
    assert counts.tolist() == [[2, 0, 1], [0, 1, 2]]
    with pytest.raises(frit.errors.ValueError, match="Give a length"):
        frit.vmap(frit.bincount)(batch)


@pytest.mark.parametrize(
    ("call", "torch_call"),
    [
        ("cov(x)", "cov(x)"),
        ("cov(x, aweights=w)", "cov(x, aweights=w)"),
        ("corrcoef(x)", "corrcoef(x)"),
        ("average(x, 1, w)", "x @ w / w.sum()"),
    ],
)
def test_gradients_match_torch(call, torch_call):
    assert_gradients_like_torch(call, torch_call, INPUTS)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("bincount([1, -2])", "-2 is negative"),
        ("bincount([1.5])", "bincount: .*float32"),
        ("bincount([3], length=3)", "bincount: .*3"),
        ("bincount([1], [1, 2])", "the weights have shape"),
        ("histogram([1, nan])", "give a range"),
        ("histogram([1, 1 + 1e-7], 100)", "too narrow"),
        ("histogram([1], 0)", "bins must be positive"),
        ("histogram([1], [2, 1])", "must be ascending"),
        ("histogram([1], [1, 2], (0, 1))", "the edges fix the range"),
        ("histogram([1], 3, (2, 1))", "finite and ascending"),
        ("histogram([1], 'auto')", "no name of a rule"),
        ("average([1, 2], weights=[1, -1])", "add up to 0"),
        ("cov([1, 2], fweights=[1, 0.5])", "fweights must be whole"),
        ("cov([1, 2], aweights=[2, -1])", "aweights must be"),
        ("cov([1, 2], [1, 2, 3])", "2 observations"),
    ],
)
def test_bad_arguments_are_errors(call, message):
    with pytest.raises(frit.Error, match=message):
        frit.eval(eval(call, vars(frit).copy()))


@pytest.mark.parametrize("scale", [1e-30, 1e-22, 1e30])
def test_a_correlation_does_not_depend_on_the_scale(scale):
    found = frit.corrcoef(frit.array([1, 2, 3]) * scale, [1, 5, 2])
    np.testing.assert_allclose(found, np.corrcoef([1, 2, 3], [1, 5, 2]), rtol=1e-6)


def test_a_histograms_range_may_be_wider_than_the_dtypes():
    counts, _ = frit.histogram(frit.array([-3e38, 1, 3e38]), 4, (-3e38, 3e38))
    assert counts.tolist() == [1, 0, 1, 1]
