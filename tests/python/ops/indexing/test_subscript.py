"""`x[index]` and `x[index] = value` on seeded index expressions, against NumPy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pytest

import frit
from support import NUMPY_DTYPES, Array, assert_close, assert_same, assigned, sample
from support.against_torch import Generator, laid_out, normal, seeds, shape

Index = tuple[Any, ...]


def random_slice(generator: Generator, extent: int) -> slice:
    def bound() -> int | None:
        return (
            int(generator.integers(-extent - 1, extent + 2)) if generator.random() < 0.4 else None
        )

    return slice(bound(), bound(), [None, 1, 2, -1, -3][generator.integers(5)])


def random_entries(generator: Generator, extents: tuple[int, ...], common: Index) -> list[Any]:
    """Entries for all these axes. Their integer arrays broadcast to `common`."""
    entries: list[Any] = []
    while extents:
        kind, used = generator.integers(9), 1
        if kind < 3 or (extents[0] == 0 and kind < 7):
            entries.append(random_slice(generator, extents[0]))
        elif kind == 3:
            entries.append(int(generator.integers(-extents[0], extents[0])))
        elif kind < 7:
            own = [1 if generator.random() < 0.3 else n for n in common[generator.integers(2) :]]
            entries.append(np.asarray(generator.integers(-extents[0], extents[0], own)))
        elif kind == 7:
            used = int(generator.integers(1, len(extents) + 1))
            entries.append(generator.random(extents[:used]) < 0.6)
        else:
            used = 0
            entries.append([None, None, True, False][generator.integers(4)])
        extents = extents[used:]
    return entries


def random_index(generator: Generator, extents: tuple[int, ...]) -> Index:
    """One that NumPy accepts."""
    while True:
        common = shape(generator, 0, 2)
        first, last = sorted(generator.integers(len(extents) + 1, size=2))
        index = random_entries(generator, extents, common)
        if generator.random() < 0.5:
            index = random_entries(generator, extents[:first], common)
            if generator.random() < 0.7:
                index += [..., *random_entries(generator, extents[last:], common)]
        try:
            np.empty(extents)[tuple(index)]
        except IndexError:  # A mask chose a number of elements that does not broadcast.
            continue
        return tuple(index)


def respelled(generator: Generator, index: Index) -> Any:
    """The same index, with some arrays as tensors or as lists."""

    def respell(entry: Any) -> Any:
        if not isinstance(entry, np.ndarray) or (kind := generator.integers(3)) == 0:
            return entry
        return entry.tolist() if kind == 1 and entry.size > 0 else laid_out(generator, entry)

    entries = tuple(respell(entry) for entry in index)
    return entries[0] if len(entries) == 1 else entries


def value_shape(generator: Generator, target: tuple[int, ...]) -> tuple[int, ...]:
    dropped = generator.integers(len(target) + 1) if generator.random() < 0.4 else 0
    return tuple(1 if generator.random() < 0.2 else n for n in target[dropped:])


def places(x: Array, index: Index) -> Array:
    """The row-major positions that the index names."""
    return np.asarray(np.arange(x.size).reshape(x.shape)[index])


def after_assignment(x: Array, index: Index, value: Array) -> Array:
    """One element at a time, since NumPy promises nothing about repeated indices."""
    result, named = x.flatten(), places(x, index)
    for place, each in zip(named.flat, np.broadcast_to(value, named.shape).flat, strict=True):
        result[place] = each
    return result.reshape(x.shape)


def test_a_few_indices_beside_an_empty_slice_give_nothing() -> None:
    x, index = np.ones((9, 3, 9)), (np.array([1]), slice(0, 0), np.array([2]))
    assert_same(frit.asarray(x)[index], x[index])


def test_reads_match_numpy() -> None:
    for generator in seeds(600):
        x = sample(generator, shape(generator), generator.choice(NUMPY_DTYPES))
        index = random_index(generator, x.shape)
        assert_same(laid_out(generator, x)[respelled(generator, index)], x[index])


def test_assignments_match_numpy() -> None:
    for generator in seeds(600):
        dtype = generator.choice(NUMPY_DTYPES)
        x = sample(generator, shape(generator), dtype)
        index = random_index(generator, x.shape)
        value = sample(generator, value_shape(generator, places(x, index).shape), dtype)
        given: Any = laid_out(generator, value)
        if value.size > 0 and generator.random() < 0.4:
            given = value if generator.random() < 0.5 else value.tolist()
        ours = laid_out(generator, x)
        ours[respelled(generator, index)] = given
        assert_same(ours, after_assignment(x, index, value))


def derivatives(f: Callable[..., frit.Tensor], weights: Array, *inputs: frit.Tensor) -> Any:
    return frit.grad(lambda inputs: frit.sum(f(*inputs) * weights))(inputs)


def test_gradients_go_to_the_places_that_values_came_from() -> None:
    for generator in seeds(200):
        x = normal(generator, shape(generator))
        index = random_index(generator, x.shape)
        named, ours = places(x, index), respelled(generator, index)
        weights = normal(generator, named.shape)
        read = partial(lambda index, x: x[index], ours)
        expected = np.bincount(named.ravel(), weights.ravel(), x.size).reshape(x.shape)
        assert_close(derivatives(read, weights, laid_out(generator, x))[0], expected, 1e-12)

        value = normal(generator, value_shape(generator, named.shape))
        numbers = np.arange(x.size + value.size)
        own, given = numbers[: x.size].reshape(x.shape), numbers[x.size :].reshape(value.shape)
        weights = normal(generator, x.shape)
        origins = after_assignment(own, index, given).ravel()
        expected = np.bincount(origins, weights.ravel(), numbers.size)
        write = partial(lambda index, x, value: assigned(x, index, value), ours)
        inputs = laid_out(generator, x), laid_out(generator, value)
        by_x, by_value = derivatives(write, weights, *inputs)
        assert_close(by_x, expected[own], 1e-12)
        assert_close(by_value, expected[given], 1e-12)


@pytest.mark.parametrize(
    "statement",
    [
        "x[1:] = x[:-1]",
        "x[:-1] = x[1:]",
        "x[::-1] = x",
        "x[...] = x.T",
        "x[:, 1:] += x[:, :-1]",
        "x[1:] = x[:-1] * 2 + x[1:]",
        "x[0] = x[:, 1]",
        "x[:, 3] = x[1] - x[:, 3][::-1]",
        "x[:] = x[2]",
        "x[0], x[1] = x[1] + 0, x[0] + 0",
        "x[[1, 2, 3]] = x[:3]",
        "x[:3] = x[[2, 0, 1]]",
        "x[[2, 0, 1]] = x[[0, 1, 2]]",
        "x[[0, 0, 2]] += 1",
        "x[x[0] + 0] = x",
        "x[0, x[0, ::-1] + 0] = x[0] + 0",
        "x[x > 5] = x.T[x > 5]",
        "x[x % 2 == 0] *= -1",
    ],
)
@pytest.mark.parametrize("side", [4, 700])
def test_an_assignment_reads_all_of_its_value_first(statement: str, side: int) -> None:
    expected = np.arange(side * side).reshape(side, side)
    computed, pending = {"x": frit.asarray(expected)}, {"x": frit.asarray(expected - 1) + 1}
    for names in (computed, pending):
        exec(statement, names)
    # NumPy itself overlooks some of these overlaps, so it gets the value as a copy.
    target, sign, value = statement.partition(" = ")
    exec(
        f"{target} = copy({value})" if sign and "], " not in target else statement,
        {"x": expected, "copy": np.copy},
    )
    assert_same(computed["x"], expected)
    assert_same(pending["x"], expected)


def test_an_index_may_be_the_tensor_that_is_assigned_to() -> None:
    x = frit.asarray([1, 2, 3, 0])
    x[x] = frit.arange(4) * 10
    assert x.tolist() == [30, 0, 10, 20]


def test_a_value_takes_the_tensors_dtype() -> None:
    x = frit.zeros(4, dtype=frit.float64)
    x[0], x[1:2], x[2], x[[3]] = 0.1, [0.2], frit.asarray(3), np.float16(0.5)
    assert_same(x, [0.1, 0.2, 3, 0.5])
    whole = frit.zeros(3, dtype=frit.int8)
    whole[0], whole[1], whole[2:] = 2.7, frit.asarray(-2.7), frit.asarray([[[True]]])
    assert_same(whole, np.array([2, -2, 1], np.int8))
    half = frit.zeros(3, dtype=frit.bfloat16)
    half[[2, 0]] = 1.001
    assert (half.dtype, half[[0, 1]].tolist()) == (frit.bfloat16, [1, 0])


CUBE = np.arange(24).reshape(2, 3, 4)


@pytest.mark.parametrize(
    "index",
    [
        *([], [[]], ((0, 1), (2, 0)), range(2), np.True_, np.array(False), [True, False]),
        *((0, slice(None), [1, 2]), ([0], ..., [1]), ([0], None, [1]), ([0], [1], ..., [2])),
        *(np.array([1, 0], np.uint8), [np.int64(1), np.array(0)], (True, ..., True)),
    ],
    ids=str,
)
def test_rare_spellings_match_numpy(index: Any) -> None:
    assert_same(frit.asarray(CUBE)[index], CUBE[index])


def test_an_empty_mask_matches_any_axis():
    x, nothing = frit.ones((2, 3, 4)), frit.zeros((2, 0), dtype=frit.bool)
    x[nothing] = 5
    assert (x[nothing].shape, frit.sum(x).item()) == ((0, 4), 24)


def test_an_integer_tensor_as_an_index_is_not_evaluated() -> None:
    x, before = frit.asarray(CUBE), frit.stats().launches
    row = x[frit.argmax(x[:, 0, 0]), 2]
    assert frit.stats().launches == before
    assert_same(row, CUBE[1, 2])


@pytest.mark.parametrize(
    ("statement", "error", "text"),
    [
        ("x[[0.5]]", IndexError, "float32"),
        ("x[x]", IndexError, "float32"),
        ("x['a']", IndexError, "str"),
        ("x[[True, False, True]]", IndexError, r"\(3,\)"),
        ("x[[0, 1], [0, 1, 2]]", IndexError, r"\(2,\).*\(3,\)"),
        ("x[x > 0, 0]", IndexError, r"\(2, 3\)"),
        ("x[0, [3]] = 1", IndexError, "3"),
        ("x[2] = 1", IndexError, "2"),
        ("x[0] = [1, 2]", ValueError, r"\(2,\).*\(3,\)"),
        ("x[[0, 1]] = x.T", ValueError, r"\(3, 2\).*\(2, 3\)"),
        ("x[0] = 1j", TypeError, "complex"),
        ("x[0] = x[1] * 1j", TypeError, "complex"),
        ("x[0] = None", TypeError, "NoneType"),
        ("frit.astype(x, frit.int8)[0] = 300", ValueError, "300"),
    ],
)
def test_a_bad_statement_fails_and_changes_nothing(
    statement: str, error: type[Exception], text: str
) -> None:
    x = frit.ones((2, 3))
    with pytest.raises(error, match=text):
        exec(statement, {"frit": frit, "x": x})
    assert_same(x, np.ones((2, 3), np.float32))
