"""Reductions, running sums and products, and the functions along rows."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np
import pytest
import torch

import frit
from support import (
    COMPLEX,
    DTYPES,
    FLOATS,
    HALVES,
    INTEGERS,
    assert_close,
    assert_same,
    dtype_named,
    launches,
    sample,
    slope_at,
    to_numpy,
)
from support.against_torch import Generator, axes, axis, compare, normal, seeds, shape

EXTREMES = ("max", "min", "argmax", "argmin")
TRUTHS = ("any", "all", "count_nonzero")
SCANS = ("cumulative_sum", "cumulative_prod")
EXPONENTIALS = ("softmax", "log_softmax", "logsumexp")
ALONG_ROWS = (*EXPONENTIALS, "magnitude", "normalize")
REDUCTIONS = ("sum", "prod", "mean", "var", "std", *EXTREMES, *TRUTHS, "logsumexp", "magnitude")
REAL_ONLY = (*EXTREMES, *EXPONENTIALS)
ALL = tuple(dict.fromkeys((*REDUCTIONS, *SCANS, *ALONG_ROWS)))

# PyTorch's, along the last axis.
THEIRS: dict[str, Callable[[Any], Any]] = {
    "max": lambda x: x.amax(-1),
    "min": lambda x: x.amin(-1),
    "var": lambda x: x.var(-1, correction=0),
    "std": lambda x: x.std(-1, correction=0),
    "magnitude": lambda x: torch.linalg.vector_norm(x, dim=-1),
    "normalize": lambda x: torch.nn.functional.normalize(x, dim=-1),
    "cumulative_sum": lambda x: x.cumsum(-1),
    "cumulative_prod": lambda x: x.cumprod(-1),
}


def along_last(name: str, x: Any) -> Any:
    return THEIRS[name](x) if name in THEIRS else getattr(torch, name)(x, -1)


def along_axes(name: str, given: int | tuple[int, ...] | None, keepdims: bool, x: Any) -> Any:
    """Few of PyTorch's ops take several axes, so these become one at the end."""
    reduced = sorted(np.atleast_1d(range(x.ndim) if given is None else given) % max(x.ndim, 1))
    kept = [each for each in range(x.ndim) if each not in reduced]
    order = [int(each) for each in (*kept, *reduced)]
    moved = x.permute(order)
    y = along_last(
        name, moved.reshape(*moved.shape[: len(kept)], math.prod(moved.shape[len(kept) :]))
    )
    if name not in REDUCTIONS:
        return y.reshape(moved.shape).permute(np.argsort(order).tolist())
    return y.reshape([n if i in kept else 1 for i, n in enumerate(x.shape)]) if keepdims else y


def any_dtype(generator: Generator, name: str) -> str:
    reals = ["float64", "float64", "float32"]
    return str(generator.choice(reals if name in REAL_ONLY else [*reals, "complex128"]))


def takes(name: str, dtype: str) -> bool:
    return dtype not in COMPLEX or name not in REAL_ONLY


@pytest.mark.filterwarnings("ignore:.*degrees of freedom")
@pytest.mark.parametrize("name", [name for name in ALL if name not in SCANS])
def test_values_and_gradients_are_pytorchs_over_any_axes(name: str) -> None:
    for generator in seeds(25):
        x = normal(
            generator, shape(generator, empty=name not in EXTREMES), any_dtype(generator, name)
        )
        if name in TRUTHS:
            x = np.asarray(x * (generator.random(x.shape) < generator.choice([0.1, 0.9])))
        if name == "std":  # Its derivative at a constant row is rounding noise.
            x = np.asarray(x + generator.random(x.shape), x.dtype)
        given, keepdims = axes(generator, x.ndim), bool(generator.integers(2))
        options = {"axis": given} | ({"keepdims": keepdims} if name in REDUCTIONS else {})
        ours = partial(getattr(frit, name), **options)
        compare(generator, ours, partial(along_axes, name, given, keepdims), x, note=options)


@pytest.mark.parametrize("name", SCANS)
def test_running_totals_and_their_gradients_are_pytorchs(name: str) -> None:
    def theirs(dim: int, include_initial: bool, x: Any) -> Any:
        y = along_last(name, x.transpose(dim, -1))
        if include_initial:
            y = torch.cat([y.new_full((*y.shape[:-1], 1), SCANS.index(name)), y], -1)
        return y.transpose(dim, -1)

    for generator in seeds(40):
        x = normal(generator, shape(generator, 1), any_dtype(generator, name))
        if generator.random() < 0.4 and x.dtype.kind == "f":
            x = x * (generator.random(x.shape) < 0.8)
        dim, initial = axis(generator, x.ndim), generator.random() < 0.3
        ours = partial(getattr(frit, name), axis=dim, include_initial=initial)
        compare(generator, ours, partial(theirs, dim, initial), x, note=(dim, initial))


@pytest.mark.parametrize("name", ["var", "std"])
def test_a_correction_changes_the_divisor(name: str) -> None:
    for generator, correction in zip(seeds(4), (1, 2.5, -1, 6.5), strict=False):
        ours = partial(getattr(frit, name), axis=0, correction=correction)
        theirs = partial(getattr(torch, name), dim=0, correction=correction)
        compare(generator, ours, theirs, generator.standard_normal((7, 3)))
    for correction in (2, 3, math.nan):
        assert math.isnan(getattr(frit, name)([1.0, 2.0], correction=correction).item())


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS])
def test_integer_totals_widen_and_wrap_as_numpys(dtype: str) -> None:
    for generator, name in itertools.product(seeds(3), ("sum", "prod", *SCANS)):
        x = sample(generator, (3, 70), dtype) | np.ones((), dtype)
        assert_same(getattr(frit, name)(x, axis=1), getattr(np, name)(x, axis=1))
        narrow = getattr(frit, name)(x, axis=0, dtype=frit.int8)
        assert_same(narrow, getattr(np, name)(x, axis=0, dtype=np.int8))


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS])
def test_integers_are_taken_as_float32_where_results_are_not_whole(dtype: str) -> None:
    x = sample(np.random.default_rng(0), (3, 20), dtype)
    for name in ("mean", "var", "std", *ALONG_ROWS):
        op = partial(getattr(frit, name), axis=1)
        assert_same(op(x), to_numpy(op(x.astype(np.float32))))


@pytest.mark.parametrize("dtype", DTYPES)
def test_truth_is_being_other_than_zero(dtype: str) -> None:
    values = [[0, 0, 0], [0, 1, 0], [2, 1, 3]]
    more = [[-0.0, 0, 0], [math.nan] * 3, [0, 0, math.inf]] if dtype in FLOATS else []
    x = np.array(values + ([[1j, 0, 0], [1j, 1, 1j]] if dtype in COMPLEX else more)).astype(dtype)
    for name in TRUTHS:
        assert_same(getattr(frit, name)(x, axis=1), getattr(np, name)(x != 0, axis=1))


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("name", ["sum", "prod", "mean", "var", "std", *SCANS, *ALONG_ROWS])
def test_half_types_widen_once_and_round_once(name: str, dtype: str) -> None:
    x = np.asarray(1 + np.random.default_rng(0).standard_normal((3, 5000)) / 64, dtype)
    op, wide = partial(getattr(frit, name), axis=1), x.astype(np.float32)
    assert_same(op(x), to_numpy(op(wide)).astype(dtype))
    weights = np.asarray(np.random.default_rng(1).random(op(x).shape), dtype)
    expected = slope_at(lambda y: op(y) * weights.astype(np.float32), wide)
    assert_same(slope_at(lambda y: op(y) * weights, x), to_numpy(expected).astype(dtype))


@pytest.mark.parametrize("dtype", DTYPES)
def test_no_accumulator_is_narrow(dtype: str) -> None:
    x = frit.asarray(np.ones((4096, 2), dtype))
    expected = {"sum": 4096, "count_nonzero": 4096, "mean": 1, "prod": 1, "var": 0, "magnitude": 64}
    for name, value in expected.items():
        assert getattr(frit, name)(x, axis=0).tolist() == [value] * 2, name
    assert frit.cumulative_sum(x, axis=0)[-1].tolist() == [4096] * 2
    if dtype not in COMPLEX:
        assert frit.softmax(x, axis=0)[-1].tolist() == [2**-12] * 2


def test_long_columns_lose_nothing() -> None:
    x = frit.broadcast_to(frit.asarray(np.ones(2, np.float32)), (2**25, 2))
    signs = frit.broadcast_to(frit.asarray([[[1.0]], [[-1.0]]]), (2, 2**24, 2))
    assert frit.sum(x, axis=0).tolist() == frit.count_nonzero(x, axis=0).tolist() == [2**25] * 2
    assert frit.mean(x, axis=0).tolist() == frit.var(signs, axis=(0, 1)).tolist() == [1, 1]
    assert_close(frit.magnitude(x, axis=0), [2**12.5] * 2, 1e-7)
    assert_close(frit.logsumexp(x, axis=0), [1 + 25 * math.log(2)] * 2, 1e-7)
    assert frit.cumulative_sum(x[:, 0])[-1].item() == 2**25


@pytest.mark.parametrize("dtype", [*FLOATS, *COMPLEX])
def test_nan_reaches_the_results_of_its_own_row(dtype: str) -> None:
    for length, place in ((3, 1), (70, 0), (5000, 4999)):
        x = np.ones((2, length), dtype)
        x[0, place] = np.nan
        for name in (name for name in ALL if name not in TRUTHS and takes(name, dtype)):
            y = to_numpy(getattr(frit, name)(x, axis=1))
            if name.startswith("arg"):
                assert y.tolist() == [place, 0], name
                continue
            expected = np.arange(length) >= place if name in SCANS else True
            assert (np.isnan(y[0]) == expected).all(), name
            assert not np.isnan(y[1]).any(), name


@pytest.mark.parametrize("dtype", DTYPES)
def test_empty_and_zero_dimensional_tensors(dtype: str) -> None:
    of_nothing = {"prod": 1, "all": 1, "logsumexp": -math.inf}
    of_nothing |= dict.fromkeys(("mean", "var", "std"), math.nan)
    of_one = {"var": 0, "std": 0, "argmax": 0, "argmin": 0, "log_softmax": 0}
    empty = frit.zeros((0, 10), dtype=dtype_named(dtype))
    one = frit.ones((), dtype=dtype_named(dtype))
    for name in (name for name in ALL if takes(name, dtype)):
        op = getattr(frit, name)
        lone = op(one, axis=None)
        assert (lone.shape, lone.item()) == ((1,) if name in SCANS else (), of_one.get(name, 1))
        if name not in REDUCTIONS:
            for each in (0, 1):
                assert_same(op(empty, axis=each), np.zeros((0, 10), str(lone.dtype)))
            continue
        assert_same(op(empty, axis=1), np.zeros(0, str(lone.dtype)))
        if name in EXTREMES:
            with pytest.raises(ValueError, match=rf"^{name}: .*\(0, 10\) is empty"):
                op(empty, axis=0)
        else:
            assert_same(op(empty, axis=0), np.full(10, of_nothing.get(name, 0), str(lone.dtype)))
    assert frit.cumulative_prod(empty, axis=0, include_initial=True).tolist() == [[1] * 10]


def test_an_empty_tuple_of_axes_reduces_nothing() -> None:
    x = np.array([[-2.0, 0.0]])
    for name in ("sum", "prod", "mean", "var", "std", "max", "min", *TRUTHS):
        assert_same(getattr(frit, name)(x, axis=()), getattr(np, name)(x, axis=()))


@pytest.mark.parametrize("dtype", [*FLOATS, *COMPLEX])
def test_no_square_overflows_or_underflows(dtype: str) -> None:
    limits = ml_dtypes.finfo(dtype)
    row = np.array([3, -4j if dtype in COMPLEX else -4, 0])
    unit = partial(np.testing.assert_allclose, desired=row / 5, rtol=float(limits.eps))
    for scale in (2.0 ** (limits.maxexp - 3), float(limits.smallest_subnormal)):
        x = np.asarray(row * scale, dtype)
        assert frit.magnitude(x).item() == 5 * scale
        assert frit.std(np.asarray([4 * scale, -4 * scale], dtype)).item() == 4 * scale
        unit(np.array(frit.normalize(x).tolist()))
        unit(np.array(slope_at(frit.magnitude, x).tolist()))
    assert frit.magnitude(np.array([1, math.inf], dtype)).item() == math.inf
    zeros = np.zeros(3, dtype)
    assert_same(frit.normalize(zeros), zeros)
    for op in (frit.magnitude, frit.std):
        assert_same(slope_at(op, zeros), zeros)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_norms_and_their_derivatives_only_scale_with_the_row(dtype: str) -> None:
    limits, row = np.finfo(dtype), np.array([3, -4, 0, 12], dtype)
    powers = np.arange(limits.minexp - limits.nmant, limits.maxexp - 3)
    x = np.ldexp(row, powers[:, None])
    assert_same(frit.magnitude(x), np.ldexp(np.asarray(13, dtype), powers))
    for found in (frit.normalize(x), slope_at(frit.magnitude, x)):
        assert_same(found, np.broadcast_to(row / 13, x.shape))
    inner = slice(limits.nmant, -20)  # Where the derivative is a normal number too.
    derivative = np.ldexp(to_numpy(slope_at(frit.normalize, x[inner])), powers[inner, None])
    exact = np.broadcast_to((1 - row * row.sum() / 169) / 13, derivative.shape)
    np.testing.assert_allclose(derivative, exact, rtol=16 * limits.eps)


def test_a_large_mean_does_not_cancel_the_variance() -> None:
    assert frit.var(np.array([1, 3, 1, 3], np.float32) + 1e6).item() == 1


@pytest.mark.parametrize("dtype", FLOATS)
def test_no_exponential_overflows_or_underflows(dtype: str) -> None:
    top, inf = float(ml_dtypes.finfo(dtype).max), math.inf
    x = np.array([[top, top, -top], [-top, -top, -inf], [-1024, 0, -inf]], dtype)
    shares = np.array([[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 1, 0]], dtype)
    assert_same(frit.softmax(x), shares)
    assert_same(slope_at(frit.logsumexp, x), shares)
    assert frit.logsumexp(x).tolist() == [top, -top, 0]
    assert frit.log_softmax(x)[2].tolist() == [-1024, 0, -inf]
    assert slope_at(lambda y: frit.log_softmax(y)[0], x[2]).tolist() == [1, -1, 0]


@pytest.mark.parametrize("name", EXPONENTIALS)
def test_infinite_rows_are_as_in_pytorch(name: str) -> None:
    x = np.array([[math.inf, 1], [math.inf, math.inf], [-math.inf, -math.inf], [-math.inf, 1]])
    assert_same(getattr(frit, name)(x), along_last(name, torch.tensor(x)).numpy())


@pytest.mark.parametrize("dtype", [*FLOATS, *COMPLEX])
def test_the_gradient_of_a_product_is_right_at_zeros(dtype: str) -> None:
    x = np.array([[2, 0, 3], [0, 5, 0], [2, 4, 3]], dtype)
    derivative = slope_at(lambda y: frit.real(frit.prod(y, axis=1)), x)
    assert derivative.tolist() == [[0, 6, 0], [0, 0, 0], [12, 6, 8]]
    derivative = slope_at(lambda y: frit.real(frit.cumulative_prod(y, axis=1)), x)
    assert derivative.tolist() == [[1, 8, 0], [6, 0, 0], [17, 8, 8]]


@pytest.mark.parametrize("name", ["prod", "cumulative_prod"])
def test_higher_derivatives_of_a_product_are_right_at_zeros(name: str) -> None:
    """A derivative by distinct factors is the product of the others."""
    x = np.array([2.0, 0.0, 3.0, 0.0, 5.0])
    lengths = [5] if name == "prod" else range(1, 6)

    def derivative(by: tuple[int, ...], y: frit.Tensor) -> Any:
        if not by:
            return frit.sum(getattr(frit, name)(y))
        return frit.grad(partial(derivative, by[1:]))(y)[by[0]]

    for by in ((1, 3), (3, 1), (0, 1), (1, 1), (1, 3, 4), (2, 1, 0)):
        terms = [np.delete(x[:n], by).prod() for n in lengths if n > max(by)]
        expected = sum(terms) if len(set(by)) == len(by) else 0
        assert derivative(by, frit.asarray(x)).item() == expected, by


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("name", [name for name in ALL if name not in SCANS])
def test_each_is_one_launch_with_the_work_around_it(name: str, dtype: str) -> None:
    x = frit.asarray(np.ones((40, 300), dtype))
    for given in (0, 1, None):
        assert launches(getattr(frit, name)(x + 1, axis=given) * 2) == 1


@pytest.mark.parametrize("name", ["var", "std", *ALONG_ROWS])
def test_a_gradient_along_rows_is_one_launch(name: str) -> None:
    x, op = np.ones((40, 300), np.float32), partial(getattr(frit, name), axis=1)
    weights = frit.asarray(np.ones(op(x).shape, np.float32))
    assert launches(slope_at(lambda y: op(y) * weights, x)) == 1


@pytest.mark.parametrize("dtype", ["float32", "complex128", "int16"])
@pytest.mark.parametrize("rows", [(1,), (3,), (4,), (11,), (3, 6)])
def test_each_rows_running_sum_is_a_loops_however_many_rows_there_are(
    rows: Any, dtype: str
) -> None:
    x = (np.random.default_rng(0).standard_normal((*rows, 50)) * 100).astype(dtype)
    x = x + 1j * x[..., ::-1] if dtype == "complex128" else x
    assert_same(frit.cumulative_sum(frit.flip(x, axis=0), axis=-1), np.cumsum(x[::-1], axis=-1))
