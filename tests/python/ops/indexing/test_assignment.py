"""An assignment reuses memory that nothing else can see, and never any other."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pytest

import frit
from support import Array, assert_same, gpus

ROWS, COLUMNS = 512, 1024
ROW_BYTES = 4 * COLUMNS
DEVICES = [frit.Device("cpu"), *gpus()[:1]]


def matrix() -> Array:
    return np.arange(ROWS * COLUMNS, dtype=np.float32).reshape(ROWS, COLUMNS)


def computed(device: frit.Device | None = None) -> frit.Tensor:
    x = frit.asarray(matrix(), device=device)
    frit.eval(x)
    return x


@contextlib.contextmanager
def allocating_at_most(rows: int) -> Iterator[None]:
    frit.reset_peak_bytes()
    before = frit.stats().peak_bytes
    yield
    assert frit.stats().peak_bytes - before <= rows * ROW_BYTES


STATEMENTS = [
    "x[i] = i",
    "x[i] = row",
    "x[i] = x[i - 1]",
    "x[i] = x[i - 1] + 1",
    "x[i] += row",
    "x[:, i] = x[:, i - 1] * 2",
    "x[[i, 0]] = row",
    "x[[i]] += 1",
    "x[i, [5, 3]] = 7",
    "x[[i], :9] = 7",
]


@pytest.mark.parametrize("device", DEVICES, ids=str)
@pytest.mark.parametrize("eager", [True, False], ids=["each step", "at the end"])
@pytest.mark.parametrize("statement", STATEMENTS)
def test_assigning_a_row_allocates_about_a_row(
    statement: str, eager: bool, device: frit.Device
) -> None:
    x, expected, row = computed(device), matrix(), np.ones(COLUMNS, np.float32)
    ours = frit.asarray(row, device=device)
    frit.eval(ours)
    with allocating_at_most(8):
        for i in range(1, 30):
            exec(statement, {"x": x, "i": i, "row": ours})
            exec(statement, {"x": expected, "i": i, "row": row})
            if eager:
                frit.eval(x)
        frit.eval(x)
    assert_same(x, expected)


@pytest.mark.parametrize(
    ("update", "adds"),
    [
        (lambda x, rows: frit.slice_scatter(x, rows, start=7), False),
        (lambda x, rows: frit.index_add(x, [7], rows), True),
        (lambda x, rows: frit.scatter(x, frit.full(rows.shape, 7), rows), False),
    ],
    ids=["slice_scatter", "index_add", "scatter"],
)
def test_functions_reuse_a_tensor_that_is_let_go(
    update: Callable[..., frit.Tensor], adds: bool
) -> None:
    x, expected = computed(), matrix()
    with allocating_at_most(8):
        x = update(x, frit.ones((1, COLUMNS)))
        frit.eval(x)
    expected[7] = expected[7] + 1 if adds else 1
    assert_same(x, expected)


def test_a_cache_that_is_read_after_every_write_is_never_copied() -> None:
    cache, totals = frit.zeros((ROWS, COLUMNS)), []
    frit.eval(cache)
    with allocating_at_most(8):
        for i in range(20):
            cache[i] = i
            totals.append(frit.sum(cache[: i + 1] @ frit.ones(COLUMNS)).item())
    assert totals == [COLUMNS * i * (i + 1) / 2 for i in range(20)]


def test_other_names_for_the_object_see_an_assignment() -> None:
    x = frit.zeros(3)
    same, held, before = x, [x], x[...]
    x[0] = 1
    x[1:] += 2
    assert same.tolist() == held[0].tolist() == [1, 2, 2]
    assert before.tolist() == [0, 0, 0]


# Each keeps sight of a tensor's value, and gives a way to read it later.
WITNESSES: dict[str, Callable[[frit.Tensor], Any]] = {
    "copy": lambda x: frit.astype(x, x.dtype),
    "slice": lambda x: x[3:5],
    "transpose": lambda x: x.T,
    "pending view": lambda x: frit.reshape(x.T, (-1,)),
    "pending reader": lambda x: x + 1,
    "pending reduction": lambda x: frit.max(x[3]),
    "pending gather": lambda x: x[[3, 4]],
    "export": np.asarray,
    "export of a slice": lambda x: np.asarray(x[3]),
    "memoryview": memoryview,
}


@pytest.mark.parametrize("index", [3, [3, 4]], ids=["row", "rows"])
@pytest.mark.parametrize("name", WITNESSES)
def test_what_can_see_a_tensor_never_sees_it_change(name: str, index: Any) -> None:
    expected = np.array(WITNESSES[name](computed()))
    for x, together in ((computed(), False), (computed(), True), (computed() * 1, True)):
        witness = WITNESSES[name](x)
        x[index] = -1
        frit.eval(x, witness if together else None)
        assert frit.max(x[index]).item() == -1
        np.testing.assert_array_equal(np.asarray(witness), expected)


@pytest.mark.parametrize("index", [3, [3, 4]], ids=["row", "rows"])
def test_shared_memory_is_never_written(index: Any) -> None:
    array = matrix()
    x = frit.asarray(array, copy=False)
    x[index] = -1
    assert frit.max(x[index]).item() == -1
    frit.eval(x)
    np.testing.assert_array_equal(array, matrix())


@pytest.mark.parametrize("index", [3, [3, 4]], ids=["row", "rows"])
def test_history_keeps_the_value_that_it_saw(index: Any) -> None:
    x, w = computed(), frit.track(frit.ones((ROWS, COLUMNS)))
    loss = frit.sum(w * x)
    frit.eval(loss)
    x[index] = -1
    frit.eval(x)
    assert_same(frit.backward(loss)[w], matrix())


@pytest.mark.parametrize("index", [3, [3]], ids=["row", "rows"])
def test_assigning_to_a_broadcast_changes_one_row(index: Any) -> None:
    x = frit.broadcast_to(frit.asarray(np.zeros(4)), (5, 4))
    x[index] = 1
    assert frit.sum(x, axis=1).tolist() == [0, 0, 0, 4, 0]


def test_two_updates_of_one_value_do_not_see_each_other() -> None:
    a = computed()
    b = a[...]
    a[0], b[[1]] = -1, -2
    frit.eval(a, b)
    assert (a[:2, 0].tolist(), b[:2, 0].tolist()) == ([-1, COLUMNS], [0, -2])


def test_a_bad_index_leaves_an_earlier_update_to_be_done_once() -> None:
    good = frit.index_add(computed(), [0], frit.ones((1, COLUMNS)))
    bad = frit.index_add(good, frit.asarray([ROWS - 1]) + 1, frit.ones((1, COLUMNS)))
    with pytest.raises(IndexError):
        frit.eval(good, bad)
    assert good[0, :2].tolist() == [1, 2]


def test_threads_may_read_an_object_while_another_assigns_to_it() -> None:
    x = frit.zeros((64, 256))

    def read() -> None:
        for _ in range(200):
            frit.eval(x)
            assert np.ptp(np.asarray(x)[:-1]) == 0

    with ThreadPoolExecutor(2) as pool:
        readers = [pool.submit(read) for _ in range(2)]
        steps = 0
        while not all(reader.done() for reader in readers):
            x[:-1] += 1
            frit.eval(x)
            steps += 1
        for reader in readers:
            reader.result()
    assert x[0, 0].item() == steps


def test_a_function_may_assign_to_the_argument_that_it_is_differentiated_by() -> None:
    def loss(x: frit.Tensor) -> frit.Tensor:
        x[0] = x[1] * x[2]
        return frit.sum(x)

    x = frit.asarray([2.0, 3.0, 5.0])
    assert frit.grad(loss)(x).tolist() == [0, 6, 4]
    assert x.tolist() == [2, 3, 5]


def test_filling_more_rows_than_may_be_pending_allocates_no_second_tensor() -> None:
    x = frit.asarray(np.zeros((6000, COLUMNS), np.float32))
    with allocating_at_most(8):
        for i in range(1, len(x)):
            x[i] = x[i - 1] + 1
        frit.eval(x)
    assert_same(x[:, -1], np.arange(6000, dtype=np.float32))


@pytest.mark.parametrize("keep", ["results.append(total)", "results[0] = results[0] + total"])
def test_reading_between_assignments_keeps_no_old_versions(keep: str) -> None:
    rows, columns = 512, 4096
    frit.reset_peak_bytes()
    before = frit.stats().peak_bytes
    x, results = frit.zeros((rows, columns)), [frit.zeros(())]
    for i in range(60):
        x[i] = i
        exec(keep, {"results": results, "total": frit.sum(x[i])})
    frit.eval(x)  # By itself, so what the results have yet to read must be kept.
    assert frit.stats().peak_bytes - before <= 2**28
    assert sum(each.item() for each in results) == columns * sum(range(60))


def test_reading_between_assignments_copies_nothing() -> None:
    x, total = computed(), frit.zeros(())
    with allocating_at_most(8):
        for i in range(5):
            x[i] = i
            total = total + frit.sum(x[i])
        frit.eval(x, total)
    assert total.item() == COLUMNS * 10


@pytest.mark.parametrize("index", [([0, 1], slice(None), [3, -4]), (1, slice(1, 3), [[7], [7]])])
def test_a_few_positions_of_a_cache_cost_only_themselves(index: tuple[object, ...]) -> None:
    expected = np.arange(2 * 4 * 512 * 8, dtype=np.float32).reshape(2, 4, 512, 8)
    cache = frit.asarray(expected)
    frit.reset_peak_bytes()
    before = frit.stats().peak_bytes
    cache[index] = -cache[index]
    frit.eval(cache)
    assert frit.stats().peak_bytes - before < expected.nbytes / 16
    expected[index] = -expected[index]
    assert_same(cache, expected)
