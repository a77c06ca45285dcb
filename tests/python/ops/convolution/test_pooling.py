"""Pooling and upsampling."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pytest
import torch

import frit
from support import HALVES, assert_same, launches, slope_at
from support.against_torch import Generator, compare, normal, seeds

F = torch.nn.functional
POOLS = ("max_pool2d", "avg_pool2d")


def leading_axes(generator: Generator) -> tuple[int, ...]:
    return [(3,), (0, 2), (1, 1), (2, 3), (2, 3), (3, 1)][generator.integers(6)]


@pytest.mark.parametrize("name", POOLS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_pooling_agrees_with_pytorch(name: str, dtype: str) -> None:
    for generator in seeds(25):
        kernel = generator.choice([1, 2, 2, 3, 3, 4, 9], 2)
        padding = generator.integers(kernel // 2 + 1)
        options = {"kernel_size": kernel.tolist(), "padding": padding.tolist()}
        if generator.random() < 0.7:
            options["stride"] = generator.integers(1, 5, 2).tolist()
        extents = np.maximum(kernel - 2 * padding, 1) + generator.choice([0, 1, 4, 9], 2)
        x = normal(generator, (*leading_axes(generator), *extents.tolist()), dtype)
        if generator.random() < 0.5:
            x = np.rint(x)  # For ties.
        ours, theirs = (partial(getattr(each, name), **options) for each in (frit, F))
        compare(generator, ours, theirs, x, note=options)


@pytest.mark.parametrize("rank", [1, 2])
def test_upsampling_agrees_with_pytorch(rank: int) -> None:
    for generator in seeds(25):
        extents = generator.integers(1, 15, rank)
        is_multiple = generator.random() < 0.4
        size = (
            extents * generator.integers(1, 4) if is_multiple else generator.integers(1, 50, rank)
        )
        x = normal(generator, (generator.choice([0, 1, 2, 2]), 3, *extents.tolist()), "float32")
        ours = partial(getattr(frit, f"upsample_nearest{rank}d"), size=size.tolist())
        compare(generator, ours, partial(F.interpolate, size=size.tolist()), x, note=size)


def test_upsampling_rounds_as_pytorch_does() -> None:
    for length, size in ((2, 82), (14, 46), (26, 22)):
        x = np.arange(length, dtype=np.float32)[None]
        expected = F.interpolate(torch.tensor(x[None]), size)[0]
        assert_same(frit.upsample_nearest1d(x, size), expected)


def test_upsampling_skips_nothing_of_a_long_axis() -> None:
    length = 2**25 + 3
    result = frit.upsample_nearest1d(frit.arange(length, dtype=frit.int32)[None], 2 * length)
    assert result[0, -4:].tolist() == [length - 2, length - 2, length - 1, length - 1]


def test_the_first_of_tied_maxima_takes_the_gradient() -> None:
    x = np.array([[[0, 5], [5, 5]]], np.float32)
    assert slope_at(partial(frit.max_pool2d, kernel_size=2), x).tolist() == [[[0, 1], [0, 0]]]


@pytest.mark.parametrize("kernel", [2, 9])
def test_a_nan_wins_its_window_and_takes_the_gradient(kernel: int) -> None:
    x = np.ones((1, kernel, 2 * kernel), np.float32)
    x[0, 1, 1] = np.nan
    for name in POOLS:
        assert_same(getattr(frit, name)(x, kernel), np.array([[[np.nan, 1]]], np.float32))
    chosen = np.asarray(slope_at(partial(frit.max_pool2d, kernel_size=kernel), x))
    assert np.argwhere(chosen[0]).tolist() == [[0, kernel], [1, 1]]


def test_padding_is_never_the_maximum() -> None:
    pool = partial(frit.max_pool2d, kernel_size=2, padding=1)
    x = np.full((1, 2, 2), -np.inf, np.float32)
    assert_same(pool(x), x)
    assert_same(slope_at(pool, x), np.ones_like(x))
    for dtype in ("int8", "int64"):
        assert_same(pool(np.full((1, 2, 2), -7, dtype)), np.full((1, 2, 2), -7, dtype))
    assert_same(pool(np.zeros((1, 2, 2), bool)), np.zeros((1, 2, 2), bool))


@pytest.mark.parametrize("name", POOLS)
def test_what_a_stride_leaves_over_gets_no_gradient(name: str) -> None:
    found = np.asarray(slope_at(partial(getattr(frit, name), kernel_size=4), np.ones((1, 7, 7))))
    assert found[0, :4, :4].sum() == 1
    assert not found[0, 4:].any()
    assert not found[0, :, 4:].any()


@pytest.mark.parametrize("dtype", HALVES)
def test_halves_are_widened_for_sums(dtype: str) -> None:
    large = np.full((1, 4, 4), 60000, dtype)
    assert_same(frit.avg_pool2d(large, 4), large[:, :1, :1])
    # A sum of ones that is kept as a half stops growing at 2,048 or before.
    one = np.ones((1, 1), dtype)
    assert_same(
        slope_at(partial(frit.upsample_nearest1d, size=4096), one), np.full((1, 1), 4096, dtype)
    )


def test_the_mean_of_integers_is_float32() -> None:
    x = np.array([[[127, 127], [127, 126]]], np.int8)
    assert_same(frit.avg_pool2d(x, 2), np.full((1, 1, 1), 126.75, np.float32))


@pytest.mark.parametrize("name", POOLS)
def test_two_by_two_pooling_is_one_launch(name: str) -> None:
    result = getattr(frit, name)(frit.asarray(np.ones((2, 3, 8, 8), np.float32)), 2) + 1
    assert launches(result) == 1


X = frit.ones((2, 3, 6, 6))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (partial(frit.max_pool2d, X[0, 0], 2), r"max_pool2d: the input must be .* not \(6, 6\)"),
        (partial(frit.avg_pool2d, X, 0), "avg_pool2d: kernel_size must be at least 1"),
        (partial(frit.avg_pool2d, X, (1, 2, 3)), "one number or two"),
        (partial(frit.max_pool2d, X, 7), "spans 7 does not fit an axis of 6"),
        (partial(frit.max_pool2d, X, 2, 0), "stride must be at least 1"),
        (partial(frit.max_pool2d, X, 3, padding=2), "at most half of kernel_size 3"),
        (partial(frit.avg_pool2d, X, 3, padding=-1), "padding must be at least 0"),
        (partial(frit.avg_pool2d, X, 2**41, padding=2**40), "avg_pool2d: shape"),
        (partial(frit.max_pool2d, X[:, :, :0], 2, padding=1), "is empty"),
        (partial(frit.upsample_nearest1d, X, 2), "upsample_nearest1d: the input must be"),
        (partial(frit.upsample_nearest1d, X[0], (2, 2)), "size must be one number,"),
        (partial(frit.upsample_nearest2d, X, (4, 0)), "size must be at least 1"),
        (partial(frit.upsample_nearest2d, X, 2**40), "upsample_nearest2d: shape"),
        (partial(frit.upsample_nearest2d, X[..., :0], 2), "is empty"),
    ],
)
def test_impossible_parameters_throw_at_the_call(call: Callable[[], object], message: str) -> None:
    with pytest.raises(ValueError, match=message):
        call()


def test_complex_numbers_have_no_maximum() -> None:
    with pytest.raises(TypeError, match=r"max_pool2d.*complex64"):
        frit.max_pool2d(X * 1j, 2)
