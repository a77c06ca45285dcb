"""The functions that read and write at given positions, and those that join tensors."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pytest
import torch

import frit
from support import (
    DTYPES,
    HALVES,
    INTEGERS,
    NUMPY_DTYPES,
    Array,
    assert_same,
    assigned,
    dtype_named,
    gpus,
    run_python,
    sample,
    to_numpy,
)
from support.against_torch import Generator, axis, compare, laid_out, normal, seeds, shape

Shape = tuple[int, ...]
DEVICES = [frit.Device("cpu"), *{device.kind: device for device in gpus()}.values()]


def with_extent(extents: Shape, along: int, extent: int) -> Shape:
    return tuple(extent if i == along % len(extents) else own for i, own in enumerate(extents))


def count_for(generator: Generator, extent: int) -> int:
    """How many indices to draw for an axis. They often repeat."""
    return int(generator.integers(8)) if extent > 0 else 0


def indices(generator: Generator, extents: Shape, extent: int, *, negative: bool = False) -> Array:
    return np.asarray(generator.integers(-extent * negative, max(extent, 1), extents))


def lines(generator: Generator, x: Array, along: int) -> Array:
    """An index for `gather` or `scatter`, which need not reach the ends of the other axes."""
    extents = tuple(n - int(n > 1 and generator.random() < 0.3) for n in x.shape)
    extent = x.shape[along]
    return indices(generator, with_extent(extents, along, count_for(generator, extent)), extent)


def inexact(generator: Generator, min_rank: int = 1) -> tuple[Array, int]:
    """A tensor that can have a gradient, and one of its axes."""
    dtype = generator.choice(["float64", "float32", "complex128"])
    x = normal(generator, shape(generator, min_rank), dtype)
    return x, axis(generator, max(x.ndim, 1))


def test_gather_matches_pytorch() -> None:
    for generator in seeds(40):
        x, along = inexact(generator)
        ours = partial(frit.gather, axis=along)
        theirs = partial(lambda along, x, index: torch.gather(x, along, index), along)
        compare(generator, ours, theirs, x, lines(generator, x, along), note=along)


def test_index_select_matches_pytorch() -> None:
    for generator in seeds(40):
        x, along = inexact(generator)
        index = indices(generator, (count_for(generator, x.shape[along]),), x.shape[along])
        theirs = partial(lambda along, x, index: torch.index_select(x, along, index), along)
        compare(generator, partial(frit.index_select, axis=along), theirs, x, index, note=along)


def test_take_along_axis_broadcasts_as_in_pytorch() -> None:
    for generator in seeds(40):
        whole, along = inexact(generator)
        extent = whole.shape[along]
        some = [tuple(1 if generator.random() < 0.3 else n for n in whole.shape) for _ in range(2)]
        x = normal(generator, with_extent(some[0], along, extent))
        index = indices(
            generator, with_extent(some[1], along, count_for(generator, extent)), extent
        )
        ours, theirs = frit.take_along_axis, torch.take_along_dim
        compare(generator, partial(ours, axis=along), partial(theirs, dim=along), x, index)


def test_scatter_add_matches_pytorch() -> None:
    for generator in seeds(40):
        x, along = inexact(generator)
        index = lines(generator, x, along)
        source = normal(generator, index.shape, x.dtype.name)
        theirs = partial(lambda along, x, *rest: torch.scatter_add(x, along, *rest), along)
        ours = partial(frit.scatter_add, axis=along)
        compare(generator, ours, theirs, x, index, source, note=along)


def test_scatter_without_repeats_matches_pytorch() -> None:
    for generator in seeds(40):
        x, along = inexact(generator)
        count = generator.integers(x.shape[along] + 1)
        index = np.take(np.argsort(generator.random(x.shape), along), np.arange(count), along)
        source = normal(generator, index.shape, x.dtype.name)
        theirs = partial(lambda along, x, *rest: torch.scatter(x, along, *rest), along)
        compare(generator, partial(frit.scatter, axis=along), theirs, x, index, source, note=along)


def test_index_add_matches_pytorch() -> None:
    for generator in seeds(40):
        x, along = inexact(generator)
        index = indices(generator, (count_for(generator, x.shape[along]),), x.shape[along])
        source = normal(generator, with_extent(x.shape, along, index.size), x.dtype.name)
        theirs = partial(lambda along, x, *rest: torch.index_add(x, along, *rest), along)
        compare(
            generator, partial(frit.index_add, axis=along), theirs, x, index, source, note=along
        )


def test_slice_scatter_matches_pytorch() -> None:
    for generator in seeds(40):
        x = normal(generator, shape(generator, 1))
        along = axis(generator, x.ndim)
        start, end = sorted(generator.integers(x.shape[along] + 1, size=2).tolist())
        source = normal(generator, with_extent(x.shape, along, end - start), x.dtype.name)
        ours = partial(frit.slice_scatter, axis=along, start=start)
        theirs = partial(torch.slice_scatter, dim=along, start=start, end=end)
        compare(generator, ours, theirs, x.copy(), source, note=(along, start))


def listed(join: Callable[..., Any], options: dict[str, int], *parts: object) -> Any:
    return join(parts, **options)


def test_concat_and_stack_match_pytorch() -> None:
    for generator in seeds(40):
        x, along = inexact(generator)
        extents = generator.integers(5, size=generator.integers(1, 6)).tolist()
        parts = [normal(generator, with_extent(x.shape, along, extent)) for extent in extents]
        ours = partial(listed, frit.concat, {"axis": along})
        compare(generator, ours, partial(listed, torch.cat, {"dim": along}), *parts, note=along)

        x, _ = inexact(generator, 0)
        along, parts = axis(generator, x.ndim + 1), [normal(generator, x.shape) for _ in extents]
        ours = partial(listed, frit.stack, {"axis": along})
        compare(generator, ours, partial(listed, torch.stack, {"dim": along}), *parts, note=along)


def test_joining_promotes_flattens_and_takes_many() -> None:
    mixed = [frit.asarray([[1, 2]]), np.array([[0.5, 1]], np.float32), [[True, False]]]
    assert_same(frit.concat(mixed, axis=None), np.array([1, 2, 0.5, 1, 1, 0], np.float32))
    assert_same(frit.stack([frit.asarray(i) + 1 for i in range(3000)]), np.arange(1, 3001))
    x = frit.arange(3)
    assert_same(frit.concat([x, x, x]), [0, 1, 2] * 3)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_reading_matches_numpy_in_every_dtype(dtype: str) -> None:
    for generator in seeds(6):
        array = sample(generator, shape(generator, 1, empty=False), dtype)
        x, along = laid_out(generator, array), axis(generator, array.ndim)
        extent = array.shape[along]
        index = indices(generator, shape(generator, 0, 2), extent, negative=True)
        assert_same(frit.take(x, laid_out(generator, index), axis=along), array.take(index, along))
        assert_same(frit.take(x, index), array.take(index))
        index = indices(generator, with_extent(array.shape, along, 3), extent, negative=True)
        expected = np.take_along_axis(array, index, along)
        assert_same(frit.take_along_axis(x, index, axis=along), expected)
        assert_same(frit.concat([x, expected], axis=along), np.concat([array, expected], along))
        array = sample(generator, shape(generator, 1), dtype)
        found = frit.nonzero(laid_out(generator, array))
        for ours, theirs in zip(found, np.nonzero(array), strict=True):
            assert_same(ours, theirs)


@pytest.mark.parametrize("dtype", DTYPES)
def test_repeated_indices_take_effect_in_their_order(dtype: str) -> None:
    """Each addition rounds or wraps, as in NumPy's `add.at`. Half types add up in float32."""
    generator = np.random.default_rng(0)

    def draw(*extents: int) -> tuple[Array, frit.Tensor]:
        wide = 30 * normal(generator, extents, "complex128" if "complex" in dtype else "float64")
        x = frit.astype(frit.asarray(wide > 0 if dtype == "bool" else wide), dtype_named(dtype))
        return to_numpy(x), x

    for rows, count, columns in ((3, 40, 1), (5, 300, 37), (200, 3000, 3)):
        (base, x), (values, source) = draw(rows, columns), draw(count, columns)
        index = indices(generator, (count, columns), rows, negative=True)
        last = base.copy()
        for line, row in zip(index, values, strict=True):
            last[line, np.arange(columns)] = row
        assert_same(frit.scatter(x, index, source), last)
        assert_same(frit.scatter(x.T, index.T, source.T, axis=1), last.T)
        if dtype == "bool":
            continue
        wide = "float32" if dtype in HALVES else dtype
        added, by_rows = base.astype(wide), base.astype(wide)
        np.add.at(added, (index, np.arange(columns)), values.astype(wide))
        np.add.at(by_rows, index[:, 0], values.astype(wide))
        added, by_rows = added.astype(dtype), by_rows.astype(dtype)
        assert_same(frit.scatter_add(x, index, source), added)
        assert_same(frit.scatter_add(x.T, index.T, source.T, axis=1), added.T)
        assert_same(frit.index_add(x, index[:, 0], source), by_rows)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_indices_may_have_any_integer_dtype(dtype: str) -> None:
    top = min(int(np.iinfo(dtype).max), 69999)
    index = np.array([top, 0, -1 if np.iinfo(dtype).min < 0 else 5], dtype)
    for given in (frit.asarray(index), frit.asarray(index) + 0):
        assert_same(frit.take(frit.arange(70000), given), np.arange(70000)[index])


READS: dict[str, Callable[[frit.Tensor, Any], frit.Tensor]] = {
    "index": lambda x, index: x[index],
    "take": frit.take,
    "take_along_axis": frit.take_along_axis,
    "gather": frit.gather,
    "index_select": frit.index_select,
}


WRITES: dict[str, Callable[[frit.Tensor, Any, frit.Tensor], frit.Tensor]] = {
    "index": assigned,
    "scatter": frit.scatter,
    "scatter_add": frit.scatter_add,
    "index_add": frit.index_add,
}


@pytest.mark.parametrize("name", READS)
def test_the_gradients_of_a_repeated_read_add_up(name: str) -> None:
    derivative = frit.grad(lambda x: frit.sum(READS[name](x, [0, 0, 2])))
    assert derivative(frit.ones(3)).tolist() == [2, 0, 1]


@pytest.mark.parametrize("name", WRITES)
def test_only_a_write_that_lasts_gets_a_gradient(name: str) -> None:
    def loss(x: frit.Tensor, source: frit.Tensor) -> frit.Tensor:
        return frit.sum(WRITES[name](x, [0, 2, -3], source) * [10, 20, 30])

    derivatives = [each.tolist() for each in frit.grad(loss, (0, 1))(frit.ones(3), frit.ones(3))]
    assert derivatives == (
        [[10, 20, 30], [10, 30, 10]] if "add" in name else [[0, 20, 0], [0, 30, 10]]
    )


def uses(x: frit.Tensor) -> list[tuple[str, Callable[[Any], frit.Tensor]]]:
    """Each way to use three indices into the tensor."""
    source = frit.ones(3, device=x.device)
    return [(name, partial(read, x)) for name, read in READS.items()] + [
        (name, partial(lambda write, index: write(x, index, source), write))
        for name, write in WRITES.items()
    ]


@pytest.mark.parametrize("device", DEVICES, ids=str)
@pytest.mark.parametrize("bad", [13, -14, 2**40, -(2**63), np.uint64(2**64 - 1)], ids=str)
def test_a_bad_index_from_the_host_fails_at_the_call(device: frit.Device, bad: int) -> None:
    index = np.array([0, bad, 1], type(bad))
    for name, use in uses(frit.zeros(13, device=device)):
        with pytest.raises(IndexError, match=rf"^{name}: .*{bad}\b.*\b13\b"):
            use(index)


@pytest.mark.parametrize("device", DEVICES, ids=str)
@pytest.mark.parametrize("bad", [13, -(2**40)])
def test_a_bad_pending_index_fails_and_loses_nothing(device: frit.Device, bad: int) -> None:
    x = frit.asarray(np.arange(13, dtype=np.float32), device=device) * 2
    for name, use in uses(x):
        result = use(frit.asarray([0, bad - 1, 1], device=device) + 1)
        beside = x + 1
        for _ in range(2):
            with pytest.raises(IndexError, match=rf"^{name}: .*{bad}\b.*\b13\b"):
                frit.eval(beside, result), result.tolist()  # type: ignore[func-returns-value]
        assert beside.tolist() == list(range(1, 27, 2))
    assert x.tolist() == list(range(0, 26, 2))


def test_no_index_fits_an_empty_axis() -> None:
    for _, use in uses(frit.zeros(0)):
        for index in (frit.asarray([0, 0, 0]), frit.zeros(3, dtype=frit.int64) * 2):
            with pytest.raises(IndexError):
                use(index).tolist()


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        ("frit.take(x, [0.5])", TypeError, "take: .*float32"),
        ("frit.gather(x, [0])", ValueError, r"gather: .*\(1,\)"),
        ("frit.gather(x, [[0] * 4])", ValueError, r"gather: .*\(1, 4\)"),
        ("frit.take_along_axis(x, [[0]] * 3)", ValueError, r"take_along_axis: .*\(3, 1\)"),
        ("frit.index_select(x, [[0]])", ValueError, r"index_select: .*\(1, 1\)"),
        ("frit.index_select(x, [0], axis=2)", ValueError, r"index_select: .*\(2, 3\)"),
        ("frit.scatter(x, [[0, 0]], [[1.0]])", ValueError, r"scatter: .*\(1, 1\)"),
        ("frit.index_add(x, [0], x)", ValueError, r"index_add: .*\(2, 3\)"),
        ("frit.slice_scatter(x, x, start=1)", IndexError, "slice_scatter: "),
        ("frit.nonzero(x[0, 0])", ValueError, "nonzero: "),
        ("frit.concat([])", ValueError, "concat: "),
        ("frit.concat(3)", TypeError, "concat: .*int"),
        ("frit.concat([x, x.T])", ValueError, r"concat: .*\(3, 2\)"),
        ("frit.stack([x, x[0]])", ValueError, r"stack: .*\(3,\)"),
    ],
)
def test_bad_arguments_fail_at_the_call(call: str, error: Any, text: str) -> None:
    with pytest.raises(error, match=text):
        eval(call, {"frit": frit, "x": frit.ones((2, 3))})


def test_no_setting_changes_a_bit() -> None:
    code = "from conformance import positions; positions.print_digests()"
    expected = run_python(code, FRIT_FUSE="0", FRIT_JIT="off", OMP_NUM_THREADS="1").splitlines()
    assert len(expected) > 40
    for jit in ("off", "always"):
        assert run_python(code, FRIT_FUSE="1", FRIT_JIT=jit).splitlines() == expected


def test_a_bad_index_is_no_concern_of_other_tensors() -> None:
    bad = frit.ones((1000, 100), dtype=frit.int8)[frit.arange(2) + 5000]
    worse = frit.asarray(np.ones((1000, 100)))[frit.arange(2) + 6000]
    large = np.ones(2**20, np.float32)
    totals = [frit.sum(frit.asarray(large)) for _ in range(80)]  # frit evaluates these by itself.
    assert totals[0].item() == 2**20
    for each in (bad, worse):
        with pytest.raises(IndexError, match="size 1000"):
            frit.eval(each)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_one_index_out_of_range_is_found_among_many(dtype: str) -> None:
    limits, x = np.iinfo(dtype), frit.arange(100)
    for outside in {100, limits.max, *((-101, limits.min) if limits.min else ())}:
        for place in (0, 77, 300_000):
            index = np.full(300_001, 99, dtype)
            index[place] = outside
            with pytest.raises(IndexError, match=f"index {outside} is out of range"):
                frit.take(x, frit.asarray(index))
