"""Medians, quantiles and partitions."""

import numpy as np
import pytest

import frit
from support import REAL, assert_same, normal, sample, to_numpy
from support.like_numpy import assert_gradients_like_torch, assert_like_numpy

METHODS = [
    *("inverted_cdf", "averaged_inverted_cdf", "closest_observation", "interpolated_inverted_cdf"),
    *("hazen", "weibull", "linear", "median_unbiased", "normal_unbiased"),
    *("lower", "higher", "midpoint", "nearest"),
]


def awkward_rows(length):
    """Orders and ties that make a careless selection slow, or mislead a sample."""
    ramp, noise = np.arange(length, dtype="float64"), normal(length, dtype="float64")
    rows = [noise, ramp, -ramp, abs(ramp - length / 2), 0 * ramp, ramp % 2, noise.round()]
    rows += [ramp % period for period in (25, 34, 35)]
    rows += [np.where(noise > share, odd, noise) for share in (-1, 1) for odd in (np.inf, np.nan)]
    return np.stack(rows)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "uint32", "float16", "float64"])
def test_median_matches_numpy(dtype):
    for shape in [(1, 1, 1), (4, 5, 6), (2, 0, 3)]:
        x = abs(9 * normal(*shape)).astype(dtype)
        for arguments in ("x", "x, 1", "x, (2, 0), keepdims=True", "x, ()"):
            if x.size or ("(2" not in arguments and "()" not in arguments):
                assert_like_numpy(f"median({arguments})", {"x": x})


@pytest.mark.parametrize("method", METHODS)
def test_each_method_gives_numpys_bits(method):
    shares = np.concatenate([np.linspace(0, 1, 41), np.random.default_rng(0).random(9)])
    for length in (1, 2, 5, 10, 21):
        inputs = {"x": normal(3, length, dtype="float64"), "q": shares}
        assert_like_numpy(f"quantile(x, q, 1, method='{method}')", inputs)
    assert_like_numpy(f"percentile(x, 35, method='{method}')", {"x": np.arange(20) ** 2})


@pytest.mark.parametrize(
    "call",
    [
        *("quantile(x, 1)", "quantile(x, [[0.1], [0.7]], (0, 2), keepdims=True)"),
        *("percentile(x, (25, 75), axis=1)", "quantile(x, [], 0)", "quantile(log(x + 2), 0.5, 2)"),
    ],
)
def test_shapes_and_nan_match_numpy(call):
    assert_like_numpy(call, {"x": normal(4, 5, 6, dtype="float64")}, 1e-15)


@pytest.mark.parametrize("length", [9, 100, 2001, 5000])
def test_selection_agrees_with_a_sort_on_awkward_rows(length):
    x = awkward_rows(length)
    ordered, tensor = np.sort(x), frit.asarray(x)
    for kth in ([0], [-1], [length // 2], [length // 7], [1, 3, length - 2], range(9)):
        values, positions = frit.partition(tensor, kth), to_numpy(frit.argpartition(tensor, kth))
        assert_same(values, np.take_along_axis(x, positions, 1))
        assert (np.sort(positions) == np.arange(length)).all()
        for k in kth:
            assert_same(values[:, k], ordered[:, k])
            np.testing.assert_array_equal(np.sort(to_numpy(values)[:, :k]), ordered[:, :k])
    assert_like_numpy("median(x, 1), nanmedian(x, 1)", {"x": x})


def test_a_sample_that_misleads_costs_only_time():
    """The selector looks at one element in each stride, so here it sees only outliers."""
    x, stride = normal(8000, dtype="float64"), 40
    i = np.arange(len(x) // stride)
    for outlier in (-1e9, 1e9):
        x[i * stride + ((i * 0x9E3779B9 % 2**32) * stride >> 32)] = outlier
        assert_like_numpy("median(x)", {"x": x})


@pytest.mark.parametrize("dtype", REAL)
def test_partition_keeps_every_dtype(dtype):
    x = sample(np.random.default_rng(3), (30, 4), dtype)
    tensor = frit.asarray(x)
    assert_same(frit.partition(tensor, 11, 0)[11], to_numpy(frit.sort(tensor, axis=0)[11]))
    assert_same(frit.partition(tensor, -1, None)[-1], to_numpy(frit.sort(tensor.ravel())[-1]))


def test_an_infinity_or_a_huge_span_spoils_no_quantile():
    x = frit.asarray([[1, 2, np.inf], [-3e38, 3e38, 3e38]])
    expected = np.array([[1.5, 0], [2, 3e38], [np.inf, 3e38], [np.inf, 3e38]], "float32")
    assert_same(frit.quantile(x, [0.25, 0.5, 0.75, 1], 1), expected)
    assert_same(frit.median(x[1, 1:]), np.float32(3e38))


@pytest.mark.parametrize(
    ("call", "torch_call"),
    [("median(x, 1)", "quantile(x, 0.5, 1)"), ("quantile(x, q, 0)", "quantile(x, q, 0)")],
)
def test_gradients_match_torch(call, torch_call):
    inputs = {"x": normal(7, 10, dtype="float64"), "q": np.array([0.1, 0.15, 0.8])}
    assert_gradients_like_torch(call, torch_call, inputs)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: frit.quantile(x, 1.5), "quantile: q must be from 0 to 1"),
        (lambda x: frit.percentile(x, [50, np.nan]), "percentile: each q must be from 0 to 100"),
        (lambda x: frit.quantile(x, 0.5, method="cubic"), "method must be one of"),
        (lambda x: frit.partition(x, -4), "partition: kth is -4, but the axis has 3"),
    ],
)
def test_bad_arguments_are_errors(call, message):
    with pytest.raises(frit.errors.ValueError, match=message):
        frit.eval(call(frit.ones(3)))


@pytest.mark.parametrize("method", ["lower", "higher", "midpoint"])
def test_rounding_q_to_single_precision_picks_no_other_element(method):
    found = frit.quantile(frit.arange(11), frit.linspace(0, 1, 11), method=method)
    assert found.tolist() == list(range(11))
