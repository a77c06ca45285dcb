"""split, unstack, narrow, flip, roll, tile, repeat, tril, triu, pad and copy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pytest
import torch

import frit
from support import DTYPES, Array, assert_same, launches, notable
from support.against_torch import Generator, axes, axis, compare, normal, seeds, shape

MODES = ("constant", "edge", "reflect", "symmetric", "wrap")

# A function on PyTorch's tensors, and then the same on frit's.
Pair = tuple[Callable[..., Any], Callable[..., Any]]


def by_position(move: Callable[[Array], Array], x: Any) -> Any:
    """One of NumPy's ops that only moves elements, on a tensor of PyTorch's. It fills with 0."""
    positions = move(np.arange(1, x.numel() + 1).reshape(x.shape))
    return torch.cat([x.new_zeros(1), x.flatten()])[torch.tensor(np.array(positions))]


def numpys(name: str, *arguments: Any, **options: Any) -> Pair:
    theirs = partial(by_position, lambda x: getattr(np, name)(x, *arguments, **options))
    return theirs, lambda x: getattr(frit, name)(x, *arguments, **options)


def splitting(generator: Generator, x: Array) -> Pair:
    dim = axis(generator, x.ndim)
    where: Any = generator.integers(-6, 11, generator.integers(4)).tolist()
    if generator.random() < 0.4:
        where = int(generator.choice([n for n in range(1, 10) if x.shape[dim] % n == 0]))
    elif generator.random() < 0.6:
        where = sorted(map(abs, where))
    step = int(generator.integers(1, 3))  # So that some parts have no cotangent.
    return lambda x: x.tensor_split(where, dim)[::step], lambda x: frit.split(x, where, dim)[::step]


def unstacking(generator: Generator, x: Array) -> Pair:
    dim = axis(generator, x.ndim)
    return lambda x: x.unbind(dim), lambda x: frit.unstack(x, axis=dim)


def narrowing(generator: Generator, x: Array) -> Pair:
    dim = axis(generator, x.ndim)
    start, stop = sorted(generator.integers(x.shape[dim] + 1, size=2).tolist())
    return lambda x: x.narrow(dim, start, stop - start), lambda x: frit.narrow(
        x, dim, start, stop - start
    )


def flipping(generator: Generator, x: Array) -> Pair:
    return numpys("flip", axis=axes(generator, x.ndim))


def rolling(generator: Generator, x: Array) -> Pair:
    given = axes(generator, x.ndim)
    size = len(given) if isinstance(given, tuple) and generator.random() < 0.7 else ()
    shift = generator.integers(-20, 20, size).tolist()
    return numpys("roll", shift, axis=given)


def tiling(generator: Generator, x: Array) -> Pair:
    return numpys("tile", tuple(min(n, 3) for n in shape(generator)))


def repeating(generator: Generator, x: Array) -> Pair:
    dim = axis(generator, x.ndim) if x.ndim > 0 and generator.random() < 0.8 else None
    size = [(), (1,), (x.size if dim is None else x.shape[dim],)][
        min(int(generator.integers(4)), 2)
    ]
    counts = generator.integers(4, size=size)
    return numpys("repeat", counts if generator.random() < 0.5 else counts.tolist(), axis=dim)


def masking(generator: Generator, x: Array) -> Pair:
    return numpys(str(generator.choice(["tril", "triu"])), k=int(generator.integers(-5, 6)))


def padding(generator: Generator, x: Array) -> Pair:
    form = [(), (1,), (2,), (1, 2), (x.ndim, 1), (x.ndim, 2)][generator.integers(6)]
    mode = str(generator.choice(MODES)) if x.size > 0 else "constant"
    return numpys("pad", generator.integers(8 if x.ndim < 3 else 3, size=form).tolist(), mode)


def copying(generator: Generator, x: Array) -> Pair:
    return torch.clone, frit.copy


# Each, and the fewest axes that it takes.
CHOICES: dict[Callable[[Generator, Array], Pair], int] = {
    splitting: 1,
    unstacking: 1,
    narrowing: 1,
    flipping: 0,
    rolling: 0,
    tiling: 0,
    repeating: 0,
    masking: 2,
    padding: 1,
    copying: 0,
}


@pytest.mark.parametrize("choose", CHOICES)
def test_values_and_gradients(choose: Callable[[Generator, Array], Pair]) -> None:
    for number, generator in enumerate(seeds(60 if choose is padding else 30)):
        dtype = str(generator.choice(["float64", "float32", "complex64"]))
        x = normal(generator, shape(generator, CHOICES[choose]), dtype)
        theirs, ours = choose(generator, x)
        compare(generator, ours, theirs, x, note=f"seed {number}")


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_is_moved_unchanged(dtype: str) -> None:
    x = np.resize(notable(dtype), (6, 7))
    calls: list[Callable[[Any], Any]] = [
        lambda xp: xp.split(x, [2, 3], 1)[2],
        lambda xp: xp.unstack(x)[3],
        lambda xp: xp.flip(x),
        lambda xp: xp.roll(x, (1, -2), axis=(0, 1)),
        lambda xp: xp.tile(x, (2, 1, 2)),
        lambda xp: xp.repeat(x, 2),
        lambda xp: xp.repeat(x, [1, 0, 2, 1, 3, 0], axis=0),
        lambda xp: xp.tril(x, k=1),
        lambda xp: xp.triu(x),
        lambda xp: xp.pad(x, 2, constant_values=1),
        lambda xp: xp.pad(x, 2, "reflect"),
        lambda xp: xp.copy(x),
    ]
    for call in calls:
        assert_same(call(frit), call(np))


@pytest.mark.parametrize(
    "constants", [7, (7, 8), [[7], [8]], [(1, 1), (1, 2)], [(1, 2), (3, 4)], -0.5]
)
def test_each_side_may_have_its_own_constant(constants: Any) -> None:
    for x in (np.zeros((2, 3)), np.zeros((0, 1), np.int8)):
        widths = [(1, 2), (2, 1)]
        assert_same(
            frit.pad(x, widths, constant_values=constants),
            np.pad(x, widths, constant_values=constants),
        )


def test_extreme_shifts_and_diagonals_do_not_overflow() -> None:
    x = np.arange(6).reshape(2, 3)
    for n in (2**63 - 1, -(2**63)):
        assert_same(frit.roll(x, n), np.roll(x, n % 6))
        assert_same(frit.tril(x, k=n), x * (n > 0))
        assert_same(frit.triu(x, k=n), x * (n < 0))
        assert_same(frit.split(x, [n])[n < 0], x)


def test_a_diagonal_may_be_any_integer():
    x = frit.ones((2, 2))
    for k in (2**70, -(2**70)):
        sums = [
            frit.sum(y).item() for y in (frit.eye(2, k=k), frit.tril(x, k=k), frit.triu(x, k=k))
        ]
        assert sums == [0, 4 * (k > 0), 4 * (k < 0)]


def test_views_cost_no_launch() -> None:
    x = frit.asarray(np.ones((4, 6)))
    assert launches(frit.flip(x), *frit.split(x, 2), *frit.unstack(x), frit.narrow(x, 1, 2, 3)) == 0
    assert launches(frit.softmax(frit.tril(frit.flip(x)))) == 1
    assert launches(frit.tile(x, (2, 3))) == launches(frit.repeat(x, 3, axis=1)) == 1


def test_the_gradient_of_many_parts_is_not_a_sum_of_wholes() -> None:
    def loss(x: frit.Tensor) -> frit.Tensor:
        return frit.sum(frit.stack([row * row for row in frit.unstack(x)]))

    x = np.arange(60.0).reshape(20, 3)
    derivative = frit.grad(loss)(frit.asarray(x))
    assert launches(derivative) <= 20
    assert_same(derivative, 2 * x)


def test_parts_are_differentiated_under_every_transform() -> None:
    def by_split(w: frit.Tensor, x: frit.Tensor) -> frit.Tensor:
        (a, _, b), (c, d) = frit.split(w, 3), frit.unstack(x)
        return frit.sum(a * a * c + b * c * d)

    def by_slices(w: frit.Tensor, x: frit.Tensor) -> frit.Tensor:
        return frit.sum(w[:2] * w[:2] * x[0] + w[4:] * x[0] * x[1])

    def results(f: Callable[..., frit.Tensor]) -> list[frit.Tensor]:
        w, xs = frit.arange(6.0), frit.reshape(frit.arange(20.0), (5, 2, 2))
        both = partial(frit.grad, argnums=(0, 1))
        return [
            *both(lambda w, xs: frit.sum(frit.vmap(partial(f, w))(xs)))(w, xs),
            *frit.vmap(partial(both(f), w))(xs),
            *both(frit.checkpoint(f))(w, xs[1]),
            *frit.jvp(both(f), (w, xs[1]), (w + 1, xs[2]))[1],
        ]

    assert [y.tolist() for y in results(by_split)] == [y.tolist() for y in results(by_slices)]


def test_a_copy_of_a_slice_lets_go_of_the_whole() -> None:
    before = frit.stats().bytes_in_use
    part = frit.copy(frit.asarray(np.ones((1000, 1000), np.float32))[::-1, 5])
    assert np.asarray(part).flags.c_contiguous
    assert frit.stats().bytes_in_use - before < 100_000


@pytest.mark.parametrize("mode", MODES[1:])
@pytest.mark.parametrize(
    "widths", [[(0, 0), (0, 0), (1, 0)], [(0, 0), (2, 3), (4, 1)], [(1, 2), (39, 1), (2, 239)], 5]
)
@pytest.mark.parametrize("size", [(3, 40, 240), (9, 5, 7)], ids=["long rows", "many images"])
def test_a_large_tensor_is_padded_with_its_own_elements(mode: str, widths: Any, size: Any) -> None:
    x = np.arange(np.prod(size), dtype=float).reshape(size)
    expected = np.pad(x, widths, mode)
    padded, pull_back = frit.vjp(lambda x: frit.pad(x, widths, mode), frit.asarray(x))
    assert_same(padded, expected)
    cotangent = np.random.default_rng(0).integers(100, size=expected.shape).astype(float)
    totals = np.bincount(expected.astype(int).ravel(), cotangent.ravel())
    assert_same(pull_back(frit.asarray(cotangent))[0], totals.reshape(x.shape))
    both = frit.vmap(lambda x: frit.pad(x, widths, mode))(frit.asarray(np.stack([x, x + 1])))
    assert_same(both, np.stack([expected, expected + 1]))
