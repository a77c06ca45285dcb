"""Sorting, searching, membership and distinct elements, against NumPy and PyTorch."""

from functools import partial
from typing import Any

import numpy as np
import pytest
import torch

import frit
from support import NUMPY_DTYPES, REAL, Array, assert_same, notable, sample
from support.against_torch import Generator, axis, compare, laid_out, normal, seeds, shape


def stable_order(x: Array, along: int = -1, descending: bool = False) -> Array:
    """By NumPy, which has neither bfloat16 nor an order that is both stable and descending."""
    x = x.astype(np.float32) if x.dtype.name == "bfloat16" else x
    if not descending:
        return np.argsort(x, along, kind="stable")
    backward = np.argsort(np.flip(x, along), along, kind="stable")
    return x.shape[along] - 1 - np.flip(backward, along)


def mixture(generator: Generator, extents: tuple[int, ...], dtype: str) -> Array:
    """Notable values, many ties and arbitrary bits."""
    values = np.where(
        generator.random(extents) < 0.3,
        generator.choice(notable(dtype), extents),
        sample(generator, extents, dtype),
    )
    if dtype == "bool":
        return values
    arbitrary = np.frombuffer(generator.bytes(values.nbytes), dtype).reshape(extents)
    return np.where(generator.random(extents) < 0.4, arbitrary, values)


@pytest.fixture(autouse=True)
def _signalling_nans_are_welcome() -> Any:
    with np.errstate(invalid="ignore"):
        yield


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", REAL)
def test_sorts_are_stable_at_every_length(dtype: str, descending: bool) -> None:
    generator = np.random.default_rng(0)
    for length in (0, 1, 2, 8, 9, 64, 65, 257, 3000):
        x = mixture(generator, (5, length), dtype)
        order = stable_order(x, descending=descending)
        assert_same(frit.argsort(x, descending=descending), order)
        assert_same(frit.sort(x, descending=descending), np.take_along_axis(x, order, -1))


def test_nan_is_above_infinity_and_zeros_keep_their_order_and_signs() -> None:
    x = frit.asarray([0.0, -np.nan, -0.0, np.inf, 0.0, np.nan, -1.0])
    assert frit.argsort(x).tolist() == [6, 0, 2, 4, 3, 1, 5]
    assert frit.argsort(x, descending=True).tolist() == [1, 5, 3, 0, 2, 4, 6]
    assert frit.signbit(frit.sort(x))[:4].tolist() == [True, False, True, False]


def test_sort_and_its_gradient_match_pytorch() -> None:
    for generator in seeds(40):
        x = normal(generator, shape(generator, 1))
        along, descending = axis(generator, x.ndim), bool(generator.integers(2))
        options: dict[str, Any] = {"axis": along, "descending": descending}
        compare(
            generator,
            lambda x, options=options: (frit.sort(x, **options), frit.argsort(x, **options)),
            partial(torch.sort, dim=along, descending=descending, stable=True),
            x,
            note=options,
        )


def test_topk_and_its_gradient_match_pytorch() -> None:
    for generator in seeds(40):
        extents = list(shape(generator, 1, 3))
        along, largest = axis(generator, len(extents)), bool(generator.integers(2))
        extents[along] *= int(generator.choice([1, 131, 1031]))
        k = int(generator.integers(min(extents[along], 6) + 1))
        compare(
            generator,
            partial(frit.topk, k=k, axis=along, largest=largest),
            partial(torch.topk, k=k, dim=along, largest=largest),
            generator.standard_normal(extents),
            note=(k, along, largest),
        )


@pytest.mark.parametrize("dtype", REAL)
def test_topk_is_the_start_of_the_stable_order(dtype: str) -> None:
    generator = np.random.default_rng(1)
    for length, k in ((7, 7), (64, 1), (255, 3), (1024, 1), (5003, 40), (5003, 2), (4096, 4)):
        for largest in (False, True):
            x = mixture(generator, (3, length), dtype)
            x[1] = x[1][stable_order(x[1], descending=not largest)]  # The best are at the very end.
            order = stable_order(x, descending=largest)[:, :k]
            found = frit.topk(x, k, largest=largest)
            assert_same(found.indices, order)
            assert_same(found.values, np.take_along_axis(x, order, -1))


def test_topk_of_a_long_row_needs_no_memory_for_a_sort() -> None:
    x = frit.asarray(np.random.default_rng(0).random(1 << 20, np.float32))
    frit.reset_peak_bytes()
    before = frit.stats().peak_bytes
    frit.eval(frit.topk(x, 10))
    assert frit.stats().peak_bytes - before < x.size


@pytest.mark.parametrize("dtype", [dtype for dtype in REAL if dtype in NUMPY_DTYPES])
def test_searchsorted_matches_numpy(dtype: str) -> None:
    generator = np.random.default_rng(2)
    side: Any
    for length in (0, 1, 2, 3, 8, 100):
        table = mixture(generator, (length,), dtype)
        order = stable_order(table)
        values = mixture(generator, shape(generator), dtype)
        for side in ("left", "right"):
            for each in (values, table):
                expected = np.searchsorted(table[order], each, side)
                ours = laid_out(generator, table[order]), laid_out(generator, each)
                assert_same(frit.searchsorted(*ours, side=side), expected)
                assert_same(frit.searchsorted(table, each, side=side, sorter=order), expected)


def test_searchsorted_takes_numbers_and_other_dtypes() -> None:
    table = frit.asarray([1, 3, 3, 2**40 + 1])
    assert_same(frit.searchsorted(table, 3, side="right"), np.int64(3))
    assert_same(frit.searchsorted(table, 2**40 + 2), np.int64(4))
    assert_same(frit.searchsorted(table, [[2.5, 3.5]]), [[1, 3]])


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_isin_of_many_floats(dtype):
    x = np.array([*range(100), np.nan, np.inf, -0.0], dtype)
    assert_same(frit.isin(x, x[::2]), np.isin(x, x[::2]))
    assert_same(frit.isin(x, x[::2], invert=True), np.isin(x, x[::2], invert=True))


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_unique_matches_numpy(dtype: str) -> None:
    for generator in seeds(8):
        x = sample(generator, shape(generator), dtype)
        x = np.where(np.isnan(x), x.dtype.type(1), x)
        expected = np.unique_all(x)
        found = frit.unique_all(laid_out(generator, x))
        assert found._fields == expected._fields
        for ours, theirs in zip(found, expected, strict=True):
            assert_same(ours, theirs)
        assert_same(frit.unique_values(x), expected.values)
        for part in (frit.unique_counts(x), frit.unique_inverse(x)):
            for name, member in part._asdict().items():
                assert_same(member, getattr(expected, name))


def test_every_nan_is_unique_and_the_first_zero_stands_for_both() -> None:
    found = frit.unique_all([np.nan, -0.0, 0.0, np.nan])
    assert [each.tolist() for each in found[1:]] == [[1, 0, 3], [1, 0, 0, 2], [2, 1, 1]]
    assert frit.signbit(found.values[0]).item()
    halves = frit.asarray([2, 1, 2], dtype=frit.bfloat16)
    assert frit.unique_counts(halves).counts.tolist() == [1, 2]


def test_the_gradient_of_a_unique_value_goes_to_its_first_occurrence() -> None:
    derivative = frit.grad(lambda x: frit.sum(frit.unique_values(x) * [10, 20]))
    assert derivative(frit.asarray([5.0, 3.0, 5.0, 3.0])).tolist() == [20, 10, 0, 0]


def test_sorts_and_searches_work_under_vmap() -> None:
    x = np.random.default_rng(3).standard_normal((3, 2100)).round(1)
    ordered = np.sort(x)
    assert_same(frit.vmap(frit.argsort, in_axes=1)(frit.asarray(x.T)), stable_order(x))
    assert_same(frit.vmap(lambda row: frit.topk(row, 2).values)(x), ordered[:, :-3:-1])
    expected = np.stack([np.searchsorted(a, b) for a, b in zip(ordered, x, strict=True)])
    assert_same(frit.vmap(frit.searchsorted)(ordered, x), expected)
    assert frit.vmap(frit.argsort)(frit.zeros((0, 5))).shape == (0, 5)
    with pytest.raises(ValueError, match="vmap"):
        frit.vmap(frit.unique_values)(x)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        ("frit.sort(z)", TypeError, "sort: .*complex64"),
        ("frit.topk(z, 1)", TypeError, "topk: .*complex64"),
        ("frit.searchsorted(x[0], 1j)", TypeError, "searchsorted: .*complex64"),
        ("frit.argsort(x, axis=2)", ValueError, r"argsort: .*\(2, 3\)"),
        ("frit.sort(x[0, 0])", ValueError, r"sort: .*\(\)"),
        ("frit.topk(x, 4)", ValueError, "topk: k is 4, .* 0 to 3"),
        ("frit.topk(x, -1)", ValueError, "topk: k is -1"),
        ("frit.searchsorted(x, 1)", ValueError, r"searchsorted: .*\(2, 3\)"),
        ("frit.searchsorted(x[0], 1, side='up')", ValueError, "'up'"),
        ("frit.searchsorted(x[0], 1, sorter=[0, 1])", ValueError, r"\(2,\).*\(3,\)"),
        ("frit.searchsorted(x[0], 1, sorter=[0, 1, 7])", IndexError, "searchsorted: .*7.*3"),
    ],
)
def test_bad_arguments_fail_at_the_call(call: str, error: type[Exception], text: str) -> None:
    names = {"x": frit.ones((2, 3)), "z": frit.ones(3, dtype=frit.complex64)}
    with pytest.raises(error, match=text):
        eval(call, {"frit": frit, **names})
